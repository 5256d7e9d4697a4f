"""The OpenAPI document, and the server checked against it."""

import json
from contextlib import aclosing
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from coordinator.api.access import keyring
from coordinator.api.access.gate import Gate
from coordinator.api.http.application import path_pattern
from coordinator.api.http.endpoints import endpoints
from coordinator.api.http.openapi.document import document_json
from coordinator.api.http.page import page_files
from shardboard.limits import MAX_MESSAGE_BYTES
from tests.support.http import JSON, bearer
from tests.support.keys import add_key

DOCUMENT = json.loads(document_json())
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
SCOPES = {"read", "write", "admin"}

B, M, C = "/v1/boards/b", "/v1/matches/m", "/v1/contests/1"
P, VIEW = f"{B}/players/ann", "window=season&segment=region=eu"
IDS = {"player_ids": ["ann", "bob", "nobody"]}
EVENT = {"player_id": "ann", "delta": 1.5, "event_id": "e", "segments": {"region": "eu"}}
LATE = {"player_id": "bob", "value": 9, "event_id": "e", "time": "2020-10-10T00:00:00Z"}
BOARD = {"name": "b", "layout": "range", "shards": 2, "decimals": 2, "ties": "earliest", "max_score": 1000}
CALENDAR = {"epoch": "2020-01-01T00:00:00Z", "windows": ["monthly"], "season": "one", "rolling_days": 2}
TEAMS = [{"team_id": n, "athletes": [0, n], "captain": 0, "vice_captain": n, "owner_id": 9} for n in (1, 2)]
ENTRIES = [{"contest_id": 1, "team_id": n} for n in (1, 2)]
TIERS = [{"name": "gold", "max_rank": 1}, {"name": "silver", "max_percent": 0.5}]
PRIZES = [{"first_rank": 1, "last_rank": 1, "amount": 100}]

# In this order, each call succeeds.
TOUR = [
    ("POST", "/v1/boards", BOARD | CALENDAR | {"bounds": {"max_delta": 2.5}}),
    (
        "POST",
        "/v1/boards",
        {"name": "c", "shards": 1, "layout": "tiered", "ties": "subscore", "max_score": 9},
    ),
    ("POST", "/v1/boards/c/scores", {"player_id": "ann", "value": 1, "subscore": 2}),
    ("GET", "/v1/boards/c/top", None),
    ("GET", "/v1/boards/c/status", None),
    ("POST", f"{B}/scores", EVENT),
    ("POST", f"{B}/scores", {"events": [LATE, EVENT | {"event_id": "too much", "delta": 3}]}),
    ("POST", "/v1/scores", {"boards": {"b": [EVENT, LATE | {"value": 8}], "c": []}}),
    (
        "POST",
        "/v1/standings",
        {"player_id": "bob", "views": [{"board": "b", "window": None}, {"board": "c"}]},
    ),
    ("PUT", f"{P}/profile", {"name": "A", "avatar": None}),
    ("GET", f"{P}/profile", None),
    ("POST", f"{B}/profiles", {"profiles": {"bob": {"country": "NO"}}}),
    ("POST", f"{B}/profiles/lookup", IDS),
    ("GET", f"{B}/top?limit=1&fresh=true&profiles=true", None),
    ("GET", f"{B}/top/events?{VIEW}&limit=1&profiles=true", None),
    ("GET", f"{P}?{VIEW}&around=1&profiles=true", None),
    ("POST", f"{B}/ranks?profiles=true", IDS | {"mode": "approx"}),
    ("POST", f"{B}/friends", IDS | {"window": "rolling", "profiles": True}),
    ("GET", f"{B}/rank-for-score?score=1.25", None),
    ("GET", f"{B}/score-for-rank?top_percent=50&mode=exact", None),
    ("GET", f"{B}/distribution?buckets=5", None),
    ("GET", f"{B}/windows", None),
    ("GET", f"{B}/segments?after=a", None),
    ("GET", f"{B}/export?{VIEW}", None),
    ("PUT", f"{B}/bounds", {"min_score": -1, "max_score": None, "events_per_minute": 60}),
    ("PATCH", B, {"windows": ["weekly", "monthly"], "grace_s": 60, "window_retention_s": None}),
    (
        "PATCH",
        B,
        {"schedules": [{"name": "raid", "cron": "0 10 * * 2", "starts_at": "2020-01-01T00:00:00Z"}]},
    ),
    ("POST", f"{B}/windows/raid/end", {"grace_s": 5}),
    ("PATCH", B, {"leagues": {"window": "season", "divisions": ["low"]}, "review": {"factor": 2.5}}),
    ("POST", f"{B}/scores?standing=true", EVENT | {"event_id": "told", "metadata": {"laps": [1.5]}}),
    ("GET", f"{P}/league?profiles=true&metadata=true", None),
    ("GET", f"{B}/flags?limit=1", None),
    ("POST", f"{P}/clear-flags", {}),
    ("PATCH", B, {"leagues": None, "review": None}),
    ("POST", f"{P}/ban", {"reason": "too fast"}),
    ("GET", f"{P}/history?limit=5", None),
    ("POST", f"{P}/unban", {}),
    ("POST", f"{P}/correct", {"score": 1.25, "window": "season"}),
    ("POST", f"{B}/seasons", {"name": "two"}),
    ("POST", f"{B}/seasons", {"name": "far", "starts_at": "2900-01-01T00:00:00Z"}),
    ("DELETE", f"{B}/seasons/far", None),
    ("PATCH", B, {"rewards": [{"window": "monthly", "tiers": TIERS, "settle_after_s": 60}]}),
    ("POST", f"{B}/settlements", {"window": "season:one", "tiers": TIERS}),
    ("POST", f"{B}/settlements", {"window": "season:one", "tiers": TIERS[1:], "supersedes": 1}),
    ("GET", f"{B}/settlements?limit=1", None),
    ("GET", f"{P}/reward?window=season:one", None),
    ("GET", f"{B}/rewards?window=season:one&revision=1&tier=gold", None),
    ("GET", f"{B}/tier-changes?window=season:one", None),
    ("POST", f"{B}/verify", {}),
    ("POST", f"{B}/rebalance", {"dry_run": True}),
    ("POST", f"{B}/rebuild", {"in_place": False}),
    ("POST", f"{B}/reshard", {"shards": 3}),
    ("GET", f"{B}/status", None),
    ("DELETE", f"{P}/profile", None),
    ("DELETE", P, None),
    ("POST", f"{P}/erase", {}),
    ("GET", f"{B}/actions?limit=20", None),
    ("GET", B, None),
    ("GET", "/v1/boards", None),
    ("DELETE", B, None),
    ("POST", "/v1/matches", {"name": "m", "athletes": 3, "team_size": 2, "vice_multiplier": 1.25}),
    ("POST", f"{M}/deadline", {"deadline": "2100-01-01T00:00:00Z"}),
    ("POST", f"{M}/contests", {"contest_ids": [1, 2], "prizes": PRIZES, "capacity": 2}),
    ("GET", f"{M}/contests?limit=1", None),
    ("GET", C, None),
    ("POST", f"{M}/teams", {"teams": TEAMS}),
    ("POST", f"{M}/entries", {"entries": ENTRIES}),
    ("POST", f"{M}/withdrawals", {"entries": [{"contest_id": 2, "team_id": 1}]}),
    ("POST", f"{M}/unfreeze", {"deadline": "2100-01-01T00:00:00Z"}),
    ("POST", f"{M}/freeze", {}),
    ("POST", f"{M}/points", {"version": 1, "points": [1, 2.5, -3]}),
    ("GET", f"{M}/owners/9?limit=1", None),
    ("GET", f"{C}/leaderboard?limit=1", None),
    ("GET", f"{C}/teams/1/rank?around=1", None),
    ("POST", f"{M}/settle", {"version": 1}),
    ("GET", f"{M}/teams/1?limit=5", None),
    ("GET", f"{M}/results?offset=0", None),
    ("POST", f"{M}/reopen", {"reason": "a wrong catch"}),
    ("PATCH", f"{M}/points", {"version": 2, "points": {"2": 7.5}}),
    ("POST", f"{C}/teams/1/disqualify", {"reason": "a bot"}),
    ("POST", f"{M}/cancellations", {"contest_ids": [2]}),
    ("POST", f"{M}/settle", {}),
    ("GET", f"{M}/prize-changes?revision=2", None),
    ("GET", f"{M}/settlements", None),
    ("POST", f"{M}/reopen", {}),
    ("POST", f"{M}/cancel", {"reason": "rain"}),
    ("GET", f"{M}/refunds?contest_id=1", None),
    ("GET", f"{M}/actions?action=disqualify", None),
    ("GET", M, None),
    ("GET", "/v1/matches", None),
    ("DELETE", M, None),
    *(("GET", path, None) for path in ("/v1/status", "/v1/doctor")),
    *(("GET", path, None) for path in ("/healthz", "/readyz", "/metrics", "/openapi.json")),
]

# Answers may gain fields, so the document leaves them open. Here a field that it lacks is a failure.
CLOSED = {name: s | {"additionalProperties": False} for name, s in DOCUMENT["components"]["schemas"].items()}


@pytest.fixture
def settings(settings, keys_file, monkeypatch):
    monkeypatch.setattr(keyring, "RELOAD_S", 0)
    return settings.model_copy(update={"keys_file": keys_file})


def route_of(method, url):
    path = url.partition("?")[0]
    (route,) = (r for r in OPERATIONS if r[0] == method and path_pattern(r[1]).match(path))
    return route


def validate(value, schema):
    whole = schema | {"components": {"schemas": CLOSED}}
    Draft202012Validator(whole, format_checker=Draft202012Validator.FORMAT_CHECKER).validate(value)


def check_request(operation, request, sent):
    schemas = {p["name"]: p["schema"] for p in operation.get("parameters", ()) if p.get("in") == "query"}
    for name, text in request.url.params.items():
        validate(text if schemas[name]["type"] == "string" else json.loads(text), schemas[name])
    assert ("requestBody" in operation) == (sent is not None)
    if sent is not None:
        validate(sent, operation["requestBody"]["content"]["application/json"]["schema"])


async def checked_status(http, method, url, **options):
    """Makes a call, and fails unless the document allows its answer."""
    operation = OPERATIONS[route_of(method, url)]
    async with http.stream(method, url, **options) as response, aclosing(response.aiter_lines()) as lines:
        described = operation["responses"][str(response.status_code)]
        if "$ref" in described:
            described = DOCUMENT["components"]["responses"][described["$ref"].rpartition("/")[2]]
        media_type = response.headers["content-type"].partition(";")[0]
        content = described["content"][media_type]
        if "x-item-schema" in content:
            item = json.loads((await anext(lines)).removeprefix("data: "))
            assert "error" not in item
            validate(item, content["x-item-schema"])
        else:
            await response.aread()
            validate(
                response.json() if media_type == "application/json" else response.text, content["schema"]
            )
    if response.is_success:
        check_request(operation, response.request, options.get("json"))
    return response.status_code


def test_the_document_is_valid_openapi():
    assert list(OpenAPIV31SpecValidator(DOCUMENT).iter_errors()) == []


async def test_the_published_copy_is_what_the_server_serves(http):
    published = Path(__file__).parents[4] / "docs/openapi.json"
    assert (await http.get("/openapi.json")).json() == json.loads(published.read_text()), "run `make openapi`"


async def test_the_document_and_the_tour_have_exactly_the_routes_that_are_served(coordinator, settings):
    table = endpoints(coordinator, Gate(coordinator, settings))
    served = {(method, path) for path in table.keys() - page_files().keys() for method in table[path]}
    assert served == OPERATIONS.keys() == {route_of(method, url) for method, url, _ in TOUR}


async def test_every_route_answers_as_described_to_just_the_scope_described(http, keys_file):
    only = {scope: bearer(add_key(keys_file, scope, scope)) for scope in SCOPES}
    all_but = {scope: bearer(add_key(keys_file, f"not-{scope}", *SCOPES - {scope})) for scope in SCOPES}
    for method, url, sent in TOUR:
        security = OPERATIONS[route_of(method, url)].get("security")
        headers = only["write"] if security else {}
        for scope in security[0]["key"] if security else ():
            assert await checked_status(http, method, url, json=sent, headers=all_but[scope]) == 403, url
            headers = only[scope]
        assert await checked_status(http, method, url, json=sent, headers=headers) == 200, url


async def test_every_route_refuses_as_described(http, keys_file):
    key = bearer(add_key(keys_file, "k", *SCOPES))
    for method, url, sent in TOUR:
        route = route_of(method, url)
        if "security" not in OPERATIONS[route]:
            continue
        assert await checked_status(http, method, url, json=sent) == 401, url
        stray = {"json": sent, "params": {"colour": "red"}, "headers": key}
        assert await checked_status(http, method, url, **stray) == 400, url
        if sent is not None:
            assert await checked_status(http, method, url, headers=key) == 415, url
        if "{" in route[1]:
            assert await checked_status(http, method, url, json=sent, headers=key) == 404, url


async def test_the_rarer_errors_are_as_described(http, keys_file, coordinator):
    key, slow = (
        bearer(add_key(keys_file, "k", *SCOPES)),
        bearer(add_key(keys_file, "s", "read", rate_per_s=1)),
    )
    await coordinator.create_board("b", shards=1)
    assert await checked_status(http, "POST", "/v1/boards", json={"name": "b"}, headers=key) == 409
    oversized = b" " * (MAX_MESSAGE_BYTES + 1)
    assert await checked_status(http, "POST", f"{B}/scores", content=oversized, headers=key | JSON) == 413
    costly = {"json": {"player_ids": ["ann"] * 1_000}, "headers": slow}
    assert [await checked_status(http, "POST", f"{B}/ranks", **costly) for _ in "12"] == [200, 429]
    assert await checked_status(http, "GET", f"{B}/windows", headers=key | {"shardboard-timeout": "0"}) == 504

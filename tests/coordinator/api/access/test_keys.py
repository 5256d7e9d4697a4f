"""API keys, on gRPC and HTTP alike."""

import asyncio
import json
import re
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from inspect import signature

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from coordinator.api.access import keyring, rates
from coordinator.api.access.gate import Gate
from coordinator.api.access.keys import edit_keys
from coordinator.api.http.application import path_pattern
from coordinator.api.http.routes import BINDINGS
from shardboard import (
    AsyncClient,
    BoardView,
    Bounds,
    Event,
    Leagues,
    PermissionDeniedError,
    Profile,
    ResourceExhaustedError,
    Tier,
    UnauthenticatedError,
)
from shardboard.client import remote
from shardboard.operations import Operations
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import operations_of
from shardboard.v1 import leaderboards_pb2
from shardboard.wire.rpcs import METHODS
from tests.support.http import bearer, server_events
from tests.support.keys import add_key
from tests.support.rewards import ONE, TIERS, closed_season

B = "/v1/boards/b"
EVENT = {"player_id": "ann", "value": 9}
ONCE = EVENT | {"event_id": "once"}
VIEWS = {"player_id": "ann", "views": [{"board": "b"}]}
IDS = {"player_ids": ["ann"]}
BOB = f"{B}/players/bob"
PAID, SETTLE = "/v1/boards/paid", {"window": ONE, "tiers": [{"name": "gold", "max_rank": 3}]}


async def first(stream):
    async with aclosing(stream):
        return await anext(stream)


# Each operation's scope, and how to call it through the client and over HTTP.
OPERATIONS = [
    ("write", lambda c: c.submit("b", "ann", value=9), "POST", f"{B}/scores", EVENT),
    (
        "write",
        lambda c: c.submit_to_boards({"b": [Event(**ONCE)]}),
        "POST",
        "/v1/scores",
        {"boards": {"b": [ONCE]}},
    ),
    ("read", lambda c: c.rank_on_boards("ann", [BoardView("b")]), "POST", "/v1/standings", VIEWS),
    ("write", lambda c: c.remove("b", "nobody"), "DELETE", f"{B}/players/nobody", None),
    ("read", lambda c: c.top("b"), "GET", f"{B}/top", None),
    ("read", lambda c: c.rank("b", "ann"), "GET", f"{B}/players/ann", None),
    ("read", lambda c: c.rank("b", "ann", around=1), "GET", f"{B}/players/ann?around=1", None),
    ("read", lambda c: c.ranks("b", ["ann"]), "POST", f"{B}/ranks", IDS),
    ("read", lambda c: c.rank_for_score("b", 1), "GET", f"{B}/rank-for-score?score=1", None),
    ("read", lambda c: c.score_for_rank("b", 1), "GET", f"{B}/score-for-rank?rank=1", None),
    ("read", lambda c: c.friends("b", ["ann"]), "POST", f"{B}/friends", IDS),
    ("read", lambda c: first(c.watch("b")), "GET", f"{B}/top/events", None),
    ("read", lambda c: c.distribution("b"), "GET", f"{B}/distribution", None),
    ("read", lambda c: c.league("grouped", "ann"), "GET", "/v1/boards/grouped/players/ann/league", None),
    ("read", lambda c: c.list_windows("b"), "GET", f"{B}/windows", None),
    ("read", lambda c: c.list_segments("b"), "GET", f"{B}/segments", None),
    ("read", lambda c: c.get_profiles("b", ["ann"]), "GET", f"{B}/players/ann/profile", None),
    ("read", lambda c: c.get_profiles("b", ["ann"]), "POST", f"{B}/profiles/lookup", IDS),
    ("write", lambda c: c.set_profiles("b", {}), "POST", f"{B}/profiles", {"profiles": {}}),
    ("write", lambda c: c.set_profiles("b", {"bob": Profile(name="B")}), "PUT", f"{BOB}/profile", {}),
    ("write", lambda c: c.set_profiles("b", {"bob": Profile()}), "DELETE", f"{BOB}/profile", None),
    ("admin", lambda c: c.start_season("b", "one"), "POST", f"{B}/seasons", {"name": "two"}),
    ("admin", lambda c: c.cancel_season("b", "far"), "DELETE", f"{B}/seasons/further", None),
    ("admin", lambda c: c.update_board("b", windows=["daily"]), "PATCH", B, {"windows": []}),
    ("admin", lambda c: c.end_window("b", "season"), "POST", f"{B}/windows/season/end", {}),
    ("admin", lambda c: c.settle("paid", ONE, TIERS[:1]), "POST", f"{PAID}/settlements", SETTLE),
    ("read", lambda c: c.list_settlements("paid"), "GET", f"{PAID}/settlements", None),
    ("read", lambda c: c.reward("paid", "ann", ONE), "GET", f"{PAID}/players/ann/reward?window={ONE}", None),
    ("read", lambda c: c.list_rewards("paid", ONE), "GET", f"{PAID}/rewards?window={ONE}", None),
    ("read", lambda c: c.list_tier_changes("paid", ONE), "GET", f"{PAID}/tier-changes?window={ONE}", None),
    ("admin", lambda c: c.set_bounds("b", Bounds()), "PUT", f"{B}/bounds", {}),
    ("admin", lambda c: c.ban("b", "bob"), "POST", f"{BOB}/ban", {}),
    ("admin", lambda c: c.unban("b", "bob"), "POST", f"{BOB}/unban", {}),
    ("admin", lambda c: c.list_flags("b"), "GET", f"{B}/flags", None),
    ("admin", lambda c: c.clear_flags("b", "bob"), "POST", f"{BOB}/clear-flags", {}),
    ("admin", lambda c: c.correct("b", "ann", 5), "POST", f"{B}/players/ann/correct", {"score": 5}),
    ("admin", lambda c: c.erase("b", "bob"), "POST", f"{BOB}/erase", {}),
    ("admin", lambda c: c.history("b", "bob"), "GET", f"{BOB}/history", None),
    ("admin", lambda c: c.list_actions("b"), "GET", f"{B}/actions", None),
    ("admin", lambda c: first(c.export("b")), "GET", f"{B}/export", None),
    ("admin", lambda c: c.verify("b"), "POST", f"{B}/verify", {}),
    ("admin", lambda c: c.rebuild("b"), "POST", f"{B}/rebuild", {}),
    ("admin", lambda c: c.reshard("b", shards=3), "POST", f"{B}/reshard", {"shards": 2}),
    ("admin", lambda c: c.rebalance("b"), "POST", f"{B}/rebalance", {}),
    ("admin", lambda c: c.status(), "GET", "/v1/status", None),
    ("admin", lambda c: c.doctor(), "GET", "/v1/doctor", None),
    ("admin", lambda c: c.create_board("c"), "POST", "/v1/boards", {"name": "d"}),
    ("admin", lambda c: c.delete_board("c"), "DELETE", "/v1/boards/d", None),
]


@pytest.fixture
def settings(settings, keys_file, monkeypatch):
    monkeypatch.setattr(keyring, "RELOAD_S", 0)
    return settings.model_copy(update={"keys_file": keys_file})


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", layout="range", shards=2)
    await coordinator.submit("b", "ann", value=5)
    await coordinator.set_profiles("b", {"ann": Profile(name="A")})


def connect(server, secret):
    return AsyncClient(server.grpc_address, api_key=secret, timeout_s=60)


async def is_allowed(call):
    try:
        await call
    except PermissionDeniedError:
        return False
    return True


@pytest.mark.parametrize("scope", ["read", "write", "admin"])
async def test_a_scope_opens_its_own_operations_and_no_others(server, http, keys_file, coordinator, scope):
    await closed_season(coordinator, {"ann": 1}, board="paid")
    leagues = Leagues(window="season", divisions=("only",))
    await coordinator.create_board("grouped", shards=1, season="one", leagues=leagues)
    await coordinator.submit("grouped", "ann", value=1)
    for name, year in ("far", 2900), ("further", 2901):
        await coordinator.start_season("b", name, starts_at=datetime(year, 1, 1, tzinfo=UTC))
    for supersedes in (None, 1):
        await coordinator.settle("paid", ONE, TIERS[:1], supersedes=supersedes)
    secret = add_key(keys_file, "k", scope)
    async with connect(server, secret) as client:
        for needed, call, method, path, body in OPERATIONS:
            assert await is_allowed(call(client)) == (needed == scope), path
            async with http.stream(method, path, json=body, headers=bearer(secret)) as response:
                assert response.status_code == (200 if needed == scope else 403), path
    assert (await coordinator.rank("b", "ann")).score == (9 if scope == "write" else 5)


def test_every_route_is_tried_above_with_the_scope_that_it_declares():
    for binding in (binding for binding in BINDINGS if binding.tag != "Contest"):
        method, pattern = binding.route.method, path_pattern(binding.route.path)
        tried = {s for s, _, m, path, _ in OPERATIONS if m == method and pattern.match(path.split("?")[0])}
        assert tried == {binding.scope} - {None}, binding.name


async def test_a_backfill_needs_the_scope_admin(server, http, keys_file):
    for scope, allowed in (("write", False), ("admin", True)):
        secret = add_key(keys_file, scope, scope)
        batch = {"events": [EVENT], "backfill": True}
        response = await http.post(f"{B}/scores", json=batch, headers=bearer(secret))
        assert response.status_code == (200 if allowed else 403)
        async with connect(server, secret) as client:
            assert await is_allowed(client.submit_many("b", [Event(**EVENT)], backfill=True)) == allowed


async def test_a_writer_cannot_pass_events_off_as_lagged(server, http, keys_file):
    for scope, allowed in (("write", False), ("consume", True), ("admin", True)):
        secret = add_key(keys_file, scope, scope)
        batch = {"events": [EVENT], "lagged": True}
        response = await http.post(f"{B}/scores", json=batch, headers=bearer(secret))
        assert response.status_code == (200 if allowed else 403)
        async with connect(server, secret) as client:
            assert await is_allowed(client.submit_many("b", [Event(**EVENT)], lagged=True)) == allowed
            both = client.submit_many("b", [Event(**EVENT)], lagged=True, backfill=True)
            assert await is_allowed(both) == (scope == "admin")


async def test_revoking_a_key_ends_its_watches(server, http, keys_file, coordinator):
    secret = add_key(keys_file, "k", "read")
    async with (
        connect(server, secret) as client,
        aclosing(client.watch("b")) as pages,
        http.stream("GET", f"{B}/top/events", headers=bearer(secret)) as response,
    ):
        events = server_events(response)
        assert (await anext(pages)).total == (await anext(events))[1]["total"] == 1
        edit_keys(keys_file, lambda _: [])
        await coordinator.submit("b", "bob", value=7)
        assert [(name, data["error"]["code"]) async for name, data in events] == [
            ("error", "UNAUTHENTICATED")
        ]
        with pytest.raises(UnauthenticatedError):
            await anext(pages)


async def test_an_action_records_the_name_of_its_key(server, http, keys_file, coordinator):
    await http.post(f"{BOB}/ban", json={}, headers=bearer(add_key(keys_file, "day-shift", "admin")))
    async with connect(server, add_key(keys_file, "night-shift", "admin")) as client:
        await client.unban("b", "bob")
    recorded = [(action.action, action.actor) for action in await coordinator.list_actions("b")]
    assert recorded == [("unban", "night-shift"), ("ban", "day-shift"), ("create", None)]


async def test_a_key_for_one_board_neither_uses_nor_sees_another(server, http, keys_file, coordinator):
    await coordinator.create_board("mine", shards=1)
    secret = add_key(keys_file, "k", "read", "write", "admin", boards=("mine",))
    async with connect(server, secret) as client:
        for _, call, method, path, body in OPERATIONS:
            assert not await is_allowed(call(client)), path
            assert (await http.request(method, path, json=body, headers=bearer(secret))).status_code == 403
        for name in ("b", "absent"):
            assert not await is_allowed(client.get_board(name))
            assert not await is_allowed(client.board_status(name))
        assert [board.name for board in await client.list_boards()] == ["mine"]
        assert (await client.submit("mine", "ann", delta=1)).visible


@pytest.mark.parametrize("headers", [{}, bearer("sbk_unknown"), bearer(""), {"authorization": "Basic YTpi"}])
async def test_every_call_and_route_refuses_a_caller_with_no_valid_key(channel, http, keys_file, headers):
    add_key(keys_file, "k", "read", "write", "admin")
    headers = {name: value.strip() for name, value in headers.items()}
    for method in METHODS.values():
        request = GetMessageClass(method.input_type)().SerializeToString()
        call = channel.unary_stream(f"/{method.containing_service.full_name}/{method.name}")
        assert await call(request, metadata=tuple(headers.items())).code() == grpc.StatusCode.UNAUTHENTICATED
    for method, path, *_ in (binding.route for binding in BINDINGS):
        response = await http.request(method, re.sub(r"{\w+}", "7", path), headers=headers)
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


async def test_probes_and_metrics_need_no_key(http):
    assert [(await http.get(path)).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3


async def test_only_an_admin_learns_where_redis_is(server, keys_file):
    for scope in ("read", "admin"):
        async with connect(server, add_key(keys_file, scope, scope)) as client:
            assert {bool(shard.node) for shard in (await client.board_status("b")).shards} == {
                scope == "admin"
            }


async def test_a_stream_checks_each_request_and_stops_when_its_key_is_revoked(stub, keys_file, coordinator):
    secret = add_key(keys_file, "k", "write", boards=("b",))
    stream = stub.SubmitStream(metadata=tuple(bearer(secret).items()))

    async def error_of(board, value):
        await stream.write(
            leaderboards_pb2.SubmitRequest(board=board, event={"player_id": "ann", "value": value})
        )
        return (await stream.read()).error.code

    assert [await error_of("b", "6"), await error_of("other", "7")] == ["", "PERMISSION_DENIED"]
    edit_keys(keys_file, lambda _: [])
    assert await error_of("b", "8") == "UNAUTHENTICATED"
    stream.cancel()
    assert (await coordinator.rank("b", "ann")).score == 6


async def test_a_broken_keys_file_changes_nobodys_rights(server, keys_file):
    async with connect(server, add_key(keys_file, "k", "read")) as known, connect(server, "sbk_x") as unknown:
        await known.top("b")
        keys_file.write_text(json.dumps({"format": 1, "keys": "all"}))
        assert (await known.top("b")).total == 1
        with pytest.raises(UnauthenticatedError):
            await unknown.top("b")


async def test_a_rate_counts_items_on_both_protocols_and_spares_other_keys(server, http, keys_file):
    slow, other = add_key(keys_file, "slow", "write", rate_per_s=1), add_key(keys_file, "other", "write")
    async with connect(server, slow) as limited, connect(server, other) as free:
        await limited.submit_many("b", [Event(player_id="bob", delta=1)] * 1_000)
        with pytest.raises(ResourceExhaustedError, match="retry in"):
            await limited.submit("b", "bob", delta=1)
        assert (await http.post(f"{B}/scores", json=EVENT, headers=bearer(slow))).status_code == 429
        assert (await free.submit("b", "bob", delta=1)).score == 1_001


async def test_a_long_list_waits_for_its_rate_or_says_where_it_stopped(server, keys_file, monkeypatch):
    monkeypatch.setattr(remote, "MAX_BATCH", 100)
    events = [Event(player_id="bob", delta=1)] * 150
    async with connect(server, add_key(keys_file, "k", "write", "read", rate_per_s=80)) as client:
        assert (await client.submit_many("b", events))[-1].score == 150
    async with connect(server, add_key(keys_file, "slow", "write", rate_per_s=1)) as client:
        await client.get_board("b")
        results = await client.with_timeout(2).submit_many("b", events)
    assert [result.score for result in results[:100]] == list(range(151, 251))
    assert [type(result) for result in results[100:]] == [ResourceExhaustedError] * 50


async def test_one_key_cannot_take_every_place(coordinator, settings, keys_file):
    greedy, other = (f"Bearer {add_key(keys_file, name, 'read')}" for name in ("greedy", "other"))
    gate = Gate(coordinator, settings.model_copy(update={"max_calls": 4}))
    with gate.call(greedy), gate.call(greedy), gate.call(greedy):
        with pytest.raises(ResourceExhaustedError), gate.call(greedy):
            pass
        with gate.call(other) as operations:
            assert operations is not coordinator


async def test_a_listing_is_charged_for_the_rows_that_it_returns(
    coordinator, settings, keys_file, monkeypatch
):
    async def calls_let_through(name, call):
        secret = add_key(keys_file, name, "read", rate_per_s=256)
        with Gate(coordinator, settings).call(f"Bearer {secret}") as api, suppress(ResourceExhaustedError):
            for count in range(300):  # noqa: B007
                await call(api)
        return count

    monkeypatch.setattr(rates, "monotonic", lambda: 0)
    await closed_season(coordinator, {f"p{n}": n for n in range(64)}, board="full")
    await coordinator.settle("full", ONE, [Tier(name="gold", max_rank=32)])
    # A key may run one second ahead of its rate, and the call that takes it past that still passes.
    assert await calls_let_through("a", lambda api: api.top("full", 10_000)) == 256 // 64 + 1
    assert await calls_let_through("b", lambda api: api.list_rewards("full", ONE)) == 256 // 32 + 1
    assert await calls_let_through("c", lambda api: api.list_segments("full")) == 256 + 1


async def test_a_key_cannot_start_many_large_listings_at_once(coordinator, settings, keys_file, monkeypatch):
    monkeypatch.setattr(rates, "monotonic", lambda: 0)
    secret = add_key(keys_file, "k", "read", rate_per_s=200)
    with Gate(coordinator, settings).call(f"Bearer {secret}") as api:
        answers = await asyncio.gather(*(api.list_segments("b") for _ in range(50)), return_exceptions=True)
    assert 20 <= answers.count([]) <= 21


def test_every_call_that_costs_its_limit_says_what_it_returned():
    declared = operations_of(Operations) + operations_of(ContestOperations)
    by_limit = [each for each in declared if each.cost and "limit" in signature(each.cost).parameters]
    assert [each.name for each in by_limit if not each.returned] == ["watch"]


@pytest.mark.parametrize(("query", "accepted"), [("", 8), ("?standing=true", 4)])
async def test_a_single_event_costs_twice_as_much_with_its_standing(
    http, keys_file, monkeypatch, query, accepted
):
    monkeypatch.setattr(rates, "monotonic", lambda: 0)
    key = bearer(add_key(keys_file, "k", "write", rate_per_s=8))
    statuses = [
        (await http.post(f"{B}/scores{query}", json=EVENT, headers=key)).status_code for _ in range(10)
    ]
    assert statuses.count(200) in (accepted, accepted + 1)


async def test_a_rate_is_restored_by_waiting(server, keys_file, monkeypatch):
    now = rates.monotonic() + 1
    monkeypatch.setattr(rates, "monotonic", lambda: now)
    async with connect(server, add_key(keys_file, "k", "read", rate_per_s=4)) as client:
        for _ in range(2):
            calls = [client.rank_for_score("b", 1) for _ in range(9)]
            answers = await asyncio.gather(*calls, return_exceptions=True)
            assert sum(not isinstance(answer, ResourceExhaustedError) for answer in answers) == 5
            now += 60

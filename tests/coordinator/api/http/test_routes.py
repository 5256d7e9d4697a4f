import json
from urllib.parse import quote

import pytest
from structlog.testing import capture_logs

from coordinator.api.calls import public_error
from shardboard.limits import MAX_BATCH, MAX_MESSAGE_BYTES
from tests.support.http import JSON, body, refusal

SCORES = "/v1/boards/b/scores"


@pytest.fixture
async def filled(http):
    await http.post("/v1/boards", json={"name": "b", "shards": 2})
    await http.post(SCORES, json={"events": [{"player_id": f"p{n}", "value": -n} for n in range(1, 11)]})


async def test_boards_are_created_listed_and_deleted(http):
    fields = {"name": "b", "shards": 2, "ties": "earliest", "max_score": 500, "epoch": "2026-01-01T00:00:00Z"}
    board = body(await http.post("/v1/boards", json=fields))
    assert fields.items() <= board.items()
    assert body(await http.get("/v1/boards/b")) == board
    assert body(await http.get("/v1/boards")) == {"boards": [board]}
    assert len(body(await http.get("/v1/boards/b/status"))["shards"]) == 2
    assert [node["role"] for node in body(await http.get("/v1/status"))["nodes"]] == ["primary"] * 3
    await http.post(SCORES, json={"player_id": "p", "value": 1, "time": "2026-01-02T03:00:00+03:00"})
    assert body(await http.get("/v1/boards/b/players/p"))["time"] == "2026-01-02T00:00:00Z"
    assert refusal(await http.post("/v1/boards", json=fields)) == (409, "ALREADY_EXISTS")
    assert body(await http.delete("/v1/boards/b"))["name"] == "b"
    assert refusal(await http.get("/v1/boards/b/export")) == (404, "NOT_FOUND")


async def test_scores_never_pass_through_a_float(http):
    await http.post("/v1/boards", json={"name": "b", "shards": 1, "decimals": 6})
    sent = await http.post(SCORES, content='{"player_id": "p", "value": 9007199254.740991 }', headers=JSON)
    assert sent.text.startswith('{"player_id":"p","score":9007199254.740991,"duplicate":false,"visible":true')
    near = await http.post(
        SCORES, content='{"player_id": "p", "value": 1.00000000000000000001}', headers=JSON
    )
    assert refusal(near) == (400, "INVALID_ARGUMENT")


@pytest.mark.usefixtures("filled")
async def test_reads(http):
    page = body(await http.get("/v1/boards/b/top?limit=2&fresh=true"))
    assert page["entries"][0] == {"player_id": "p1", "score": -1, "rank": 1}
    assert (page["total"], page["prev_cursor"]) == (10, None)
    following = body(await http.get("/v1/boards/b/top", params={"cursor": page["next_cursor"]}))
    assert following["entries"] == body(await http.get("/v1/boards/b/top?from_rank=3"))["entries"]

    place = {"score": -3, "rank": 3, "total": 10, "exact": True, "rank_low": 3, "rank_high": 3}
    place |= {"top_percent": 30, "label": "Top 30%"}
    standings = body(await http.post("/v1/boards/b/ranks", json={"player_ids": ["p3", "nobody"]}))
    assert standings == {"standings": [{"player_id": "p3"} | place, None]}
    for query in ("rank-for-score?score=-3", "score-for-rank?rank=3", "score-for-rank?top_percent=30"):
        assert body(await http.get(f"/v1/boards/b/{query}&mode=exact")) == place
    around = body(await http.get("/v1/boards/b/players/p3?around=1"))
    assert [entry["rank"] for entry in around["neighbours"]] == [2, 3, 4]
    for missing in ("players/nobody", "score-for-rank?rank=11"):
        assert refusal(await http.get(f"/v1/boards/b/{missing}")) == (404, "NOT_FOUND")

    exported = (await http.get("/v1/boards/b/export")).text.splitlines()
    assert list(map(json.loads, exported)) == page["entries"] + following["entries"]


@pytest.mark.usefixtures("filled")
async def test_jobs_answer_with_their_result(http):
    assert body(await http.post("/v1/boards/b/reshard", json={"layout": "range"}))["layout"] == "range"
    assert body(await http.post("/v1/boards/b/rebalance", json={"dry_run": True}))["dry_run"]
    assert body(await http.post("/v1/boards/b/rebuild", json={}))["players"] == 10
    verified = body(await http.post("/v1/boards/b/verify", headers=JSON))
    assert verified == {"ok": True, "checked": 10, "differences": 0, "examples": []}


@pytest.mark.usefixtures("filled")
async def test_any_id_works_in_the_path(http):
    for player in ["a/b", "{}x", "%2F", "/", "..", "two\nlines", "end\n", "007", "✨Multi✨", "a b+c?d#e"]:
        await http.post(SCORES, json={"player_id": player, "value": 1})
        # httpx would resolve `..` itself.
        raw = {"target": f"/v1/boards/b/players/{quote(player, safe='')}".encode()}
        assert body(await http.request("GET", "/", extensions=raw))["player_id"] == player
        assert body(await http.request("DELETE", "/", extensions=raw)) == {"removed": True}
        assert body(await http.request("DELETE", "/", extensions=raw)) == {"removed": False}


@pytest.mark.usefixtures("filled")
async def test_a_malformed_event_spares_the_rest_of_its_batch(http):
    bad = [
        7,
        {"player_id": 7, "value": 1},
        {"player_id": "", "value": 1},
        {"player_id": "p"},
        {"player_id": "p", "delta": 1},
        {"player_id": "p", "delta": 1, "value": 1, "event_id": "e"},
        {"player_id": "p", "value": "1"},
        {"player_id": "p", "value": True},
        {"player_id": "p", "value": 1, "event_id": ""},
        {"player_id": "p", "value": 1, "time": "noon"},
        {"player_id": "p", "value": 1, "colour": "red"},
        {"player_id": "p", "value": 1, "segments": ["region=eu"]},
        {"player_id": "p", "value": 1, "segments": {"region": "eu\nclan=x"}},
    ]
    good = {"player_id": "p", "delta": 0, "value": None, "event_id": "e"}
    first, *refused, last = body(await http.post(SCORES, json={"events": [good, *bad, good]}))["results"]
    assert [result["error"]["code"] for result in refused] == ["INVALID_ARGUMENT"] * len(bad)
    assert (first["score"], first["duplicate"], last["duplicate"]) == (0, False, True)


@pytest.mark.usefixtures("filled")
async def test_bad_requests_get_a_typed_error_and_change_nothing(http):
    for content in [
        b"",
        b"{",
        b"[]",
        b'{"player_id": "\xff", "value": 1}',
        b'{"player_id": "\\ud800", "value": 1}',
        b'{"player_id": "p", "value": NaN}',
        b'{"player_id": "p", "value": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
        b'{"events": [], "player_id": "p"}',
        json.dumps({"events": [{"player_id": "p", "value": 1}] * (MAX_BATCH + 1)}),
    ]:
        assert refusal(await http.post(SCORES, content=content, headers=JSON)) == (400, "INVALID_ARGUMENT")
    for path in [
        "top?limit=many",
        "top?limit=1&limit=2",
        "top?limt=1",
        "top?from_rank=0",
        "top?cursor=forged",
        "players/p1?mode=guess",
        "players/%FF",
        "rank-for-score",
        "status?verbose=1",
    ]:
        assert refusal(await http.get(f"/v1/boards/b/{path}")) == (400, "INVALID_ARGUMENT")
    oversized = await http.post(SCORES, content=b" " * (MAX_MESSAGE_BYTES + 1), headers=JSON)
    assert refusal(oversized) == (413, "RESOURCE_EXHAUSTED")
    assert refusal(await http.post(SCORES, json={"player_id": "p", "value": 2**53})) == (400, "OUT_OF_RANGE")
    assert refusal(await http.get("/v2/boards")) == (404, "NOT_FOUND")
    wrong_method = await http.put("/v1/boards/b")
    assert (refusal(wrong_method), wrong_method.headers["allow"]) == (
        (405, "UNIMPLEMENTED"),
        "PATCH, GET, DELETE, HEAD",
    )
    assert body(await http.get("/v1/boards/b"))["players"] == 10


@pytest.mark.usefixtures("filled")
async def test_a_post_that_a_web_page_could_send_is_refused(http):
    for path in (SCORES, "/v1/boards", "/v1/boards/b/rebuild"):
        for headers in ({}, {"content-type": "text/plain; application/json"}):
            sent = await http.post(path, content='{"player_id": "p", "value": 1}', headers=headers)
            assert refusal(sent) == (415, "INVALID_ARGUMENT")
    assert refusal(await http.options(SCORES)) == (405, "UNIMPLEMENTED")


async def test_probes_and_metrics(http):
    assert body(await http.get("/healthz")) == body(await http.get("/readyz")) == {"status": "ok"}
    await http.get("/v1/boards/unknown/top")
    metrics = (await http.get("/metrics")).text
    assert 'shardboard_requests_total{code="NOT_FOUND",operation="top",protocol="http"}' in metrics
    assert "unknown" not in metrics


def test_an_unexpected_exception_is_logged_and_not_shown():
    cause = KeyError("secret")
    with capture_logs() as logs:
        error = public_error(cause, "top")
    assert (error.code, "secret" in str(error), logs[0]["exc_info"]) == ("INTERNAL", False, cause)


async def test_the_pages_files_come_with_a_strict_policy_and_are_not_sent_twice(http):
    index = await http.get("/")
    assert index.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
    again = await http.get("/", headers={"if-none-match": index.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")
    assert (await http.get("/page/..%2Fhttp_page.py")).status_code == 404

"""Bodies with very many tiny items: what refusing them costs, and that no valid body is taken for one."""

import json
import random
import tracemalloc

import pytest

from coordinator.api.http import items as http_items
from shardboard.limits import MAX_BATCH
from tests.support.http import JSON, body, refusal

B, M = "/v1/boards/b", "/v1/matches/m"
SIZE = 4 * 2**20


def repeated(item):
    return b",".join([item] * (SIZE // (len(item) + 1)))


def keyed(value):
    return b",".join(b'"%x":%b' % (n, value) for n in range(SIZE // 11))


def team(athletes):
    return b'{"team_id":1,"captain":0,"vice_captain":1,"athletes":[%b]}' % athletes


FLOODS = {
    "events": (f"{B}/scores", lambda: b'{"events":[%b]}' % repeated(b"0")),
    "segments": (f"{B}/scores", lambda: b'{"player_id":"p","segments":{%b}}' % keyed(b'""')),
    "ranks": (f"{B}/ranks", lambda: b'{"player_ids":[%b]}' % repeated(b'"ab"')),
    "friends": (f"{B}/friends", lambda: b'{"window":"\\\\\\"[\\\\","player_ids":[%b]}' % repeated(b'"ab"')),
    "lookup": (f"{B}/profiles/lookup", lambda: b'{"player_ids":[%b]}' % repeated(b'"ab"')),
    "profiles": (f"{B}/profiles", lambda: b'{"profiles":{%b}}' % keyed(b"{}")),
    "windows": ("/v1/boards", lambda: b'{"name":"c","windows":[%b]}' % repeated(b'"daily"')),
    "contests": (f"{M}/contests", lambda: b'{"contest_ids":[%b]}' % repeated(b"999")),
    "points": (f"{M}/points", lambda: b'{"version":1,"points":[%b]}' % repeated(b"0")),
    "one team": (f"{M}/teams", lambda: b'{"teams":[%b]}' % team(repeated(b"999"))),
    "many teams": (f"{M}/teams", lambda: b'{"teams":[%b]}' % repeated(team(b"999," * 999 + b"999"))),
}


@pytest.fixture
async def board(coordinator):
    await coordinator.create_board("b", shards=1)


async def post_and_measure(http, path, content):
    """The response, and the peak of memory meanwhile as a multiple of the body's size."""

    async def parts():
        for start in range(0, len(content), 2**16):
            yield content[start : start + 2**16]

    tracemalloc.start()
    try:
        response = await http.post(path, content=parts(), headers=JSON)
        return response, tracemalloc.get_traced_memory()[1] / len(content)
    finally:
        tracemalloc.stop()


@pytest.mark.usefixtures("board")
async def test_a_flood_is_refused_in_memory_near_its_own_size(http):
    for name, (path, make) in FLOODS.items():
        response, growth = await post_and_measure(http, path, make())
        assert refusal(response) == (400, "INVALID_ARGUMENT"), name
        assert growth < 2.5, name


@pytest.mark.usefixtures("board")
async def test_flooded_events_are_refused_alone_and_are_not_kept(http):
    event, segments = b'{"player_id":"p","segments":{%b}}', b",".join(b'"%x":""' % n for n in range(1_000))
    for floods in ([event % keyed(b'""')], [event % segments] * 300):
        sent = b'{"events":[%b,{"player_id":"p","value":1}]}' % b",".join(floods)
        response, growth = await post_and_measure(http, f"{B}/scores", sent)
        *refused, kept = body(response)["results"]
        assert ({r["error"]["code"] for r in refused}, kept["score"]) == ({"INVALID_ARGUMENT"}, 1)
        assert growth < 2.5


@pytest.mark.usefixtures("board")
async def test_the_fullest_valid_bodies_are_taken(http):
    ids = [f'{n}\\",[{{' + "," * 50 + "\\" for n in range(MAX_BATCH)]
    assert len(body(await http.post(f"{B}/ranks", json={"player_ids": ids}))["standings"]) == MAX_BATCH
    profiles = dict.fromkeys(ids, {"name": None, "avatar": None, "country": None})  # noqa: RUF024
    body(await http.post(f"{B}/profiles", json={"profiles": profiles}))

    body(await http.post("/v1/matches", json={"name": "m", "athletes": 32, "team_size": 32}))
    line_up = {"athletes": list(range(32)), "captain": 0, "vice_captain": 1}
    body(await http.post(f"{M}/teams", json={"teams": [{"team_id": n} | line_up for n in range(MAX_BATCH)]}))
    prizes = [{"first_rank": n, "last_rank": n, "amount": 1} for n in range(1, 1_001)]
    body(await http.post(f"{M}/contests", json={"contest_ids": list(range(MAX_BATCH)), "prizes": prizes}))


@pytest.mark.parametrize("chunk_bytes", [1, 2, 3, 7, 64])
def test_commas_are_found_at_their_level_wherever_the_chunks_are_cut(monkeypatch, chunk_bytes):
    monkeypatch.setattr(http_items, "_CHUNK_BYTES", chunk_bytes)
    rng = random.Random(chunk_bytes)

    def text():
        return "".join(rng.choices('\\\\"",[]{}\né', k=rng.randrange(6)))

    def make(level):
        """Some JSON, and the levels of its commas."""
        if level > 4 or rng.random() < 0.3:
            return json.dumps(text(), ensure_ascii=rng.random() < 0.5), []
        is_object, items, commas = rng.random() < 0.5, [], []
        for _ in range(rng.randrange(4)):
            item, inner = make(level + 1)
            commas += [level] * bool(items) + inner
            items.append(f"{json.dumps(text())}: {item}" if is_object else item)
        return ("{%s}" if is_object else "[%s]") % ", ".join(items), commas

    for _ in range(60):
        document, expected = make(1)
        found = [level for part in http_items._comma_levels(memoryview(document.encode())) for level in part]
        assert found == expected, document

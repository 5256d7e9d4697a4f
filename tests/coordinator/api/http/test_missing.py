"""Every 404 says what kind of thing is missing."""

import re

from coordinator.api.http.routes import BINDINGS
from tests.support.http import body, refusal, server_events

B, M, C = "/v1/boards/b", "/v1/matches/m", "/v1/contests/1"


def missing(response):
    assert refusal(response) == (404, "NOT_FOUND"), response.text
    return response.json()["error"].get("missing")


async def test_every_read_of_an_unknown_board_match_or_contest_names_it(http):
    queries = {"rank-for-score": "?score=1", "score-for-rank": "?rank=1"}
    queries |= dict.fromkeys(["reward", "rewards", "tier-changes"], "?window=season:one")
    for method, path, *_ in (binding.route for binding in BINDINGS):
        if method == "GET" and (owner := re.search("{(board|match|contest)", path)):
            url = re.sub(r"{\w+}", "7", path) + queries.get(path.rpartition("/")[2], "")
            assert missing(await http.get(url)) == owner[1], path
    assert missing(await http.get("/v2/boards")) == "route"


async def test_what_a_board_lacks(http):
    body(await http.post("/v1/boards", json={"name": "b", "shards": 1, "season": "one"}))
    assert missing(await http.get(f"{B}/players/ann")) == "player"
    assert missing(await http.post(f"{B}/players/ann/correct", json={"score": 1})) == "player"
    assert missing(await http.get(f"{B}/players/ann/profile")) == "profile"
    assert missing(await http.get(f"{B}/score-for-rank?rank=1")) == "rank"
    assert missing(await http.get(f"{B}/players/ann?window=season:two")) == "window"
    assert "missing" not in (await http.get(f"{B}/top?limit=0")).json()["error"]

    async with http.stream("GET", f"{B}/top/events") as response:
        await http.delete(B)
        errors = [data["error"] async for name, data in server_events(response) if name == "error"]
    assert [error.get("missing") for error in errors] == ["board"]
    assert missing(await http.post(f"{B}/scores", json={"player_id": "ann", "value": 1})) == "board"


async def test_what_a_match_lacks(http):
    team = {"team_id": 1, "athletes": [0, 1], "captain": 0, "vice_captain": 1}
    body(await http.post("/v1/matches", json={"name": "m", "athletes": 2, "team_size": 2}))
    body(await http.post(f"{M}/contests", json={"contest_ids": [1]}))
    body(await http.post(f"{M}/teams", json={"teams": [team]}))
    for contest_id, team_id, kind in [(2, 1, "contest"), (1, 2, "team")]:
        entries = [{"contest_id": contest_id, "team_id": team_id}]
        assert missing(await http.post(f"{M}/entries", json={"entries": entries})) == kind
    body(await http.post(f"{M}/freeze", json={}))
    assert missing(await http.get(f"{M}/teams/2")) == "team"
    assert missing(await http.get(f"{C}/teams/2/rank")) == "team"
    assert missing(await http.get("/v1/contests/2/teams/1/rank")) == "contest"

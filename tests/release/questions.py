"""What a release is asked about the ledger that it stored: reads, repeats, new writes, and then a new day."""

from tests.release.story import BOARDS, DAYS, LATE_EVENT, events, points

GAME = "/v1/boards/game"


async def ask(api):
    await _read_boards(api)
    await _read_players(api)
    old_pages = await _read_matches(api)
    await _use_keys(api)
    await _repeat_events(api)
    await _write_to_boards(api)
    await _finish_matches(api, old_pages)
    await _pass_a_day(api)
    for board in BOARDS:
        await api.call(f"POST /v1/boards/{board}/verify", {})


async def _page_through(api, path):
    """Returns the call for the second page."""
    second = f"GET {path}&cursor={(await api.call(f'GET {path}'))['next_cursor']}"
    await api.call(f"GET {path}&cursor={(await api.call(second))['prev_cursor']}")
    return second


async def _read_boards(api):
    await api.call("GET /v1/boards")
    await api.call("GET /v1/boards/gone", status=404)
    for board in BOARDS:
        path, player = f"/v1/boards/{board}", "p7" if board == "crowd" else "cy"
        await _page_through(api, f"{path}/top?limit=2&fresh=true")
        await api.call(f"GET {path}/players/{player}?mode=exact&around=1")
        await api.call(f"GET {path}/rank-for-score?score=60&mode=approx")
        await api.call(f"GET {path}/score-for-rank?rank=3&mode=exact")
        await api.call(f"GET {path}/segments")
        await api.call(f"GET {path}/actions")
        for window in (await api.call(f"GET {path}/windows"))["windows"]:
            if board != "crowd":
                await api.call(f"GET {path}/export?window={window['name']}")
        if board != "crowd":
            await api.call(f"GET {path}/export")
    for view in ["segment=region=eu", "window=season:spring", "window=rolling&segment=region=us"]:
        await _page_through(api, f"{GAME}/top?limit=1&fresh=true&{view}")
    await api.call(f"GET {GAME}/export?window=daily:{DAYS[0]}&segment=region=eu")

    await api.call("GET /v1/boards/crowd/players/p1000")
    await _page_through(api, "/v1/boards/crowd/top?limit=2&window=season:one")
    await api.call("GET /v1/boards/crowd/top?limit=3&window=season:one&from_rank=799")
    await api.call("GET /v1/boards/crowd/players/p1000?window=season:one")
    for view in ["window=season", "segment=club=big", "segment=club=small"]:
        await api.call(f"GET /v1/boards/crowd/top?limit=2&fresh=true&{view}")


async def _read_players(api):
    for board, player in [("game", "bob"), ("game", "eve"), ("game", "gus"), ("laps", "cy"), ("duel", "cy")]:
        await api.call(f"GET /v1/boards/{board}/players/{player}/history")
    await api.call(f"GET {GAME}/players/eve", status=404)
    await api.call(f"POST {GAME}/friends?profiles=true", {"player_ids": ["ada", "zoë 🎲", "eve"]})


async def _read_matches(api):
    pages = []
    for contest, match in [(10, "settled"), (20, "live")]:
        pages.append(await _page_through(api, f"/v1/contests/{contest}/leaderboard?limit=2"))
        await api.call(f"GET /v1/contests/{contest}/teams/106/rank?around=1")
        await api.call(f"GET /v1/matches/{match}/contests")
        team = f"GET /v1/matches/{match}/teams/104?limit=1"
        await api.call(f"{team}&cursor={(await api.call(team))['next_cursor']}")
    await api.call("GET /v1/matches/settled/results")
    await api.call("GET /v1/matches")
    return pages


async def _use_keys(api):
    await api.call(f"GET {GAME}/players/ada", key="game-reader")
    await api.call("GET /v1/boards/laps/players/ada", key="game-reader", status=403)
    await api.call(f"POST {GAME}/scores", {"player_id": "ada", "delta": 1}, key="game-reader", status=403)
    await api.call(f"GET {GAME}/players/ada", key="revoked", status=401)


async def _repeat_events(api):
    for board, field in [("game", "delta"), ("laps", "value"), ("duel", "value")]:
        scores, event = f"POST /v1/boards/{board}/scores", next(events(board, 0))
        assert (await api.call(scores, event))["duplicate"]
        await api.call(scores, event | {field: 1}, status=409)
    assert (await api.call(f"POST {GAME}/scores", LATE_EVENT))["missed"]


async def _write_to_boards(api):
    await api.submit(
        "game",
        {"player_id": "ada", "delta": 5, "event_id": "new"},
        {"player_id": "new", "delta": 70, "event_id": "new"},
    )
    await api.call(f"POST {GAME}/scores", {"player_id": "ada", "delta": 501, "event_id": "big"}, status=400)
    await api.call(f"POST {GAME}/scores", {"events": [LATE_EVENT], "backfill": True})
    await api.call(f"POST {GAME}/players/eve/unban", {})
    await api.call(f"POST {GAME}/seasons", {"name": "autumn"})
    await api.submit("laps", {"player_id": "ada", "value": 99}, {"player_id": "bob", "value": 58.01})
    await api.submit("duel", {"player_id": "ada", "value": 200, "subscore": 0})
    await api.submit("crowd", {"player_id": "p1000", "delta": 2_000, "event_id": "new"})
    await api.call("POST /v1/boards/crowd/players/p1000/correct", {"score": 901, "window": "season:one"})
    await api.call("POST /v1/boards", {"name": "gone"})
    await api.call("GET /v1/boards/gone/export")
    for view in [
        "",
        "segment=region=eu",
        "window=rolling",
        "window=season:summer",
        f"window=daily:{DAYS[0]}",
    ]:
        await api.call(f"GET {GAME}/export?{view}")
    await api.call(f"GET {GAME}/actions?limit=4")
    for board in ("laps", "duel"):
        await api.call(f"GET /v1/boards/{board}/top?fresh=true")
    for view in ["", "window=season:one", "window=season&segment=club=big"]:
        await api.call(f"GET /v1/boards/crowd/top?limit=2&fresh=true&{view}")


async def _finish_matches(api, old_pages):
    await api.call("POST /v1/matches/live/points", {"version": 2, "points": points(2)})
    await api.call("POST /v1/matches/open/entries", {"entries": [{"contest_id": 31, "team_id": 100}]})
    await api.call("POST /v1/matches/open/freeze", {})
    for match in ("live", "open"):
        await api.call(f"POST /v1/matches/{match}/points", {"version": 3, "points": points(3)})
    for page in old_pages:
        await api.call(page)
    for match in ("settled", "live", "open"):
        await api.call(f"POST /v1/matches/{match}/settle", {})
    await api.call("GET /v1/matches/live/results")


async def _pass_a_day(api):
    """The windows that were open are archived, and the oldest stored day leaves the rolling window."""
    api.clock = "2025-04-01T12:00:00Z"
    await api.call(f"GET {GAME}/windows", eventually=True)
    for window in ("rolling", f"daily:{DAYS[-1]}", "monthly:2025-03"):
        await api.call(f"GET {GAME}/export?window={window}")

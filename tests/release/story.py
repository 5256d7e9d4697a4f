"""What a release is given to store. Each part takes a `Recorder`."""

PLAYERS = ["ada", "bob", "cy", "dee", "eve", "zoë 🎲", "gus", "hal"]
BOARDS = {
    "game": {
        "layout": "hash",
        "shards": 3,
        "windows": ["daily", "weekly", "monthly"],
        "timezone": "Europe/Berlin",
        "rolling_days": 3,
        "season": "spring",
        "bounds": {"max_delta": 500, "events_per_minute": 50},
    },
    "laps": {
        "layout": "range",
        "shards": 3,
        "order": "asc",
        "keep": "best",
        "ties": "earliest",
        "decimals": 2,
        "max_score": 1_000,
        "epoch": "2025-01-01T00:00:00Z",
        "windows": ["daily"],
    },
    "duel": {
        "layout": "tiered",
        "shards": 2,
        "ties": "subscore",
        "subscore_order": "asc",
        "max_score": 10_000,
    },
    # Views of over 2,000 players are stored differently from small ones.
    "crowd": {"layout": "tiered", "shards": 2, "exact_top": 20, "season": "one"},
}

# A Saturday, a Sunday on which Berlin's clocks change, and a Monday.
DAYS = ["2025-03-29", "2025-03-30", "2025-03-31"]
NOW = f"{DAYS[-1]}T12:00:00Z"

LATE_EVENT = {"player_id": "bob", "delta": 9, "event_id": "late", "time": f"{DAYS[0]}T10:00:00Z"}


def events(board, day):
    """One day's events. Some players sit a day out, and some tie."""
    for number, player in enumerate(PLAYERS):
        amount = (number * 7 + day * 5) % 4
        fields = {
            "game": {"delta": amount * 40 - 10, "segments": {"region": ["eu", "us"][number % 2]}},
            "laps": {"value": 61.25 + amount - day / 2, "time": f"{DAYS[day]}T09:0{9 - number}:00Z"},
            "duel": {"value": amount * 100, "subscore": number % 3},
        }
        if (number + day) % 5:
            yield {"player_id": player, "event_id": f"{day}-{number}", **fields[board]}


def points(version):
    return [(athlete * 7 + version * 3) % 11 + 0.125 * version for athlete in range(6)]


async def play_days(api):
    api.clock = f"{DAYS[0]}T12:00:00Z"
    for name, fields in {**BOARDS, "gone": {}}.items():
        await api.call("POST /v1/boards", {"name": name, **fields})
    await api.call("DELETE /v1/boards/gone")
    for day, date in enumerate(DAYS):
        api.clock = f"{date}T12:00:00Z"
        if day == 1:
            await api.call("POST /v1/boards/game/seasons", {"name": "summer"})
        for board in ("game", "laps", "duel"):
            await api.submit(board, *events(board, day))
    await api.call("POST /v1/boards/laps/rebalance", {})
    await api.call("POST /v1/boards/duel/reshard", {"shards": 3})

    await api.submit("crowd", *({"player_id": f"p{n}", "value": n * 37 % 900} for n in range(2_050)))
    await api.call("POST /v1/boards/crowd/seasons", {"name": "two"})
    for first, last, club in [(0, 2_050, "big"), (2_050, 2_150, "small")]:
        crowd = (
            {"player_id": f"p{n}", "value": n % 70, "segments": {"club": club}} for n in range(first, last)
        )
        await api.submit("crowd", *crowd)


async def moderate(api):
    game = "/v1/boards/game"
    profiles = {"ada": {"name": "Ada", "avatar": "a.png", "country": "GB"}, "zoë 🎲": {"name": "Zoë 'Z'"}}
    await api.call(f"POST {game}/profiles", {"profiles": profiles})
    await api.call(f"POST {game}/players/eve/ban", {"reason": "speed hack"})
    await api.submit("game", {"player_id": "eve", "delta": 400, "event_id": "unseen"}, LATE_EVENT)
    await api.call(f"POST {game}/players/cy/correct", {"score": 77, "window": f"daily:{DAYS[0]}"})
    await api.call(f"POST {game}/players/gus/erase", {"reason": "on request"})
    await api.call("DELETE /v1/boards/laps/players/hal")


async def write_last(api):
    """The Redis keys are saved before this, so these are only in the ledger and its log."""
    await api.submit(
        "game", {"player_id": "dee", "delta": 3, "event_id": "last", "segments": {"region": "eu"}}
    )
    await api.submit("laps", {"player_id": "ivy", "value": 58.01, "event_id": "last"})
    await api.submit("duel", {"player_id": "ivy", "value": 200, "subscore": 1, "event_id": "last"})
    await api.submit("crowd", {"player_id": "p7", "delta": 1_000, "event_id": "last"})


async def play_matches(api):
    prizes = [
        {"first_rank": 1, "last_rank": 1, "amount": 5_001},
        {"first_rank": 2, "last_rank": 3, "amount": 100},
    ]
    # The first and the seventh are alike, so they tie.
    teams = [
        {
            "team_id": 100 + n,
            "athletes": [n % 6, (n + 1) % 6, (n + 3) % 6],
            "captain": n % 6,
            "vice_captain": (n + 3) % 6,
        }
        for n in range(7)
    ]
    for contest, name in [(10, "settled"), (20, "live"), (30, "open")]:
        match = f"/v1/matches/{name}"
        await api.call(
            "POST /v1/matches", {"name": name, "athletes": 6, "team_size": 3, "vice_multiplier": 1.25}
        )
        await api.call(f"POST {match}/contests", {"contest_ids": [contest, contest + 1], "prizes": prizes})
        await api.call(f"POST {match}/teams", {"teams": teams})
        await api.call(f"POST {match}/teams", {"teams": [teams[2] | {"captain": 3}]})
        entries = [
            {"contest_id": contest + n, "team_id": t["team_id"]} for n in (0, 1) for t in teams[3 * n :]
        ]
        await api.call(f"POST {match}/entries", {"entries": entries})
        await api.call(f"POST {match}/withdrawals", {"entries": entries[1:2]})
        if name != "open":
            await api.call(f"POST {match}/freeze", {})
            for version in (1, 2):
                await api.call(f"POST {match}/points", {"version": version, "points": points(version)})
    await api.call("POST /v1/matches/settled/settle", {"version": 2})

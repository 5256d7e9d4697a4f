"""A shuffled file of events, imported by time, against a group-by that shares no code with the board."""

import csv
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.coordinator.cli.stack import failure

# The turn of an ISO year with 53 weeks, and midnights just after London's clocks have gone forward.
EDGES = [datetime(2021, *day, tzinfo=UTC) for day in [(1, 1), (1, 4), (3, 29), (4, 1)]]


def generated_events():
    rng = random.Random(6)
    return [
        (
            f"p{rng.randrange(40)}",
            match,
            rng.randint(-3, 9),
            rng.choice(EDGES) + timedelta(minutes=30 * rng.randint(-3, 1)),
        )
        for match in range(600)
    ]


def ranked(sums):
    rows = sorted(sums.items(), key=lambda item: (-item[1], item[0]))
    return [[str(1 + sum(other > score for other in sums.values())), p, str(score)] for p, score in rows]


@pytest.mark.parametrize("zone", ["UTC", "Europe/London"])
def test_every_window_equals_a_group_by(cli, tmp_path, layout, zone):
    events, groups = generated_events(), defaultdict(Counter)
    for player, _, points, time in events:
        for pattern in ("weekly:%G-W%V", "monthly:%Y-%m"):
            groups[time.astimezone(ZoneInfo(zone)).strftime(pattern)][player] += points
    board, source, exported = f"history-{layout}-{zone[-3:]}", tmp_path / "in.csv", tmp_path / "out.csv"
    source.write_text(
        "player,match,points,at\n" + "".join("{},{},{},{}\n".format(*event) for event in events)
    )

    cli.text(
        "board",
        "create",
        board,
        "--layout",
        layout,
        "--shards",
        2,
        "--windows",
        "weekly,monthly",
        "--timezone",
        zone,
    )
    command = ["import", board, source, "--score", "points", "--time", "at", "--event", "match", "--add"]
    assert cli.text(*command) == f"Imported 600 rows into {board}.\n"
    assert cli.json(*command)["repeats"] == 600

    assert {w["name"] for w in cli.json("windows", board)["windows"] if w["players"]} == groups.keys()
    for window, sums in groups.items():
        assert f" in {window} to " in cli.text("export", board, exported, "--window", window)
        assert list(csv.reader(exported.read_text().splitlines()))[1:] == ranked(sums)
    page = cli.rows("top", board, "--window", "weekly:2020-W53", "--from-rank", 11)[1:-1]
    assert page == ranked(groups["weekly:2020-W53"])[10:20]


def test_import_takes_segments_and_profiles_and_reports_what_was_missed(cli, tmp_path):
    (file := tmp_path / "in.csv").write_text(
        "player,score,time,land,nick\na,5,2021-01-01T00:00:00Z,DE,otter\n"
    )
    cli.text("board", "create", "described", "--windows", "daily", "--shards", 1)
    command = [
        "import",
        "described",
        file,
        "--name",
        "nick",
        "--country",
        "land",
        "--no-backfill",
        "--segment",
    ]
    assert "region=COL" in failure(cli.run(*command, "land"), 2)
    assert cli.text(*command, "country=land").splitlines() == [
        "Imported 1 row into described; changed 1 profile.",
        "1 row missed windows that had closed, but counted for all-time.",
    ]
    cli.text("export", "described", file, "--segment", "country=DE", "--profiles")
    assert file.read_text() == "rank,player_id,score,name,avatar,country\n1,a,5,otter,,DE\n"

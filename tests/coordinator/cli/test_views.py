"""Windows, segments, seasons, friends and the live top on the command line."""

import json
import signal
import subprocess

import httpx
import pytest

from shardboard import Client, Event, Profile
from tests.coordinator.cli.stack import EXECUTABLE, environment, failure

PAST = ["--time", "2021-01-03T12:00:00Z"]
EU = ["--window", "season", "--segment", "region=eu"]


@pytest.fixture(scope="module")
def game(dev):
    """In region=eu, a leads c, and b leads them both in all-time."""
    scores = {"a": (30, "eu"), "b": (50, "us"), "c": (-1, "eu"), "d": (30, "us")}
    with Client(dev.address) as client:
        client.create_board("game", shards=2, season="one")
        events = [Event(player_id=p, value=v, segments={"region": r}) for p, (v, r) in scores.items()]
        client.submit_many("game", events)
        client.set_profiles("game", {"a": Profile(name="[red]x\x1b[2J", country="DE")})
    return "game"


def test_create_takes_windows_and_show_lists_them(cli):
    flags = "--windows monthly,daily --window weekly --timezone Asia/Tokyo --grace-s 60 --rolling-days 7"
    created = cli.json("board", "create", "timed", *flags.split(), "--season", "s1", "--shards", 1)
    assert created["windows"] == ["daily", "weekly", "monthly"]
    shown = [" ".join(row) for row in cli.rows("board", "show", "timed")]
    settings = {"Time zone Asia/Tokyo", "Grace 60 s", "Rolling days 7", "Season s1"}
    assert set(shown) >= {"Windows daily, weekly, monthly, rolling, season", *settings}
    assert "--rolling-days" in failure(cli.run("board", "create", "x", "--windows", "rolling"), 2)


def test_a_segment_alone_moves_the_player_and_says_so(cli, make_board):
    move = ["submit", make_board("moves", {"a": 5}), "a", "--segment"]
    assert (
        cli.text(*move, "region=eu", "--segment", "os=") == "a is now in region=eu and in no os.\na has 5.\n"
    )
    for ignored in (PAST, ["--subscore", 1], ["--backfill"]):
        assert "need --delta or --value" in failure(cli.run(*move, "region=us", *ignored), 2)
    assert cli.json("segments", "moves")["segments"] == [{"name": "region=eu", "players": 1}]


def test_a_repeated_backfill_says_that_it_makes_up_for_missed_windows(cli, tmp_path):
    cli.text("board", "create", "owed", "--windows", "monthly", "--shards", 1)
    (file := tmp_path / "late.csv").write_text(f"player,score,time\na,2,{PAST[1]}\n")
    late = ["submit", "owed", "a", *PAST, "--delta", 5, "--event-id", "e"]
    load = ["import", "owed", file, "--add"]
    assert "missed" not in cli.text(*late) + cli.text(*late)
    assert "now count" not in cli.text(*load, "--no-backfill") + cli.text(*load, "--no-backfill")
    assert "It now counts in any window that it had missed" in cli.text(*late, "--backfill")
    assert "The repeats now count in any window that they had missed" in cli.text(*load)
    assert cli.json("rank", "owed", "a", "--window", "monthly:2021-01")["score"] == 7


def test_a_late_event_names_what_it_missed_unless_it_backfills(cli):
    cli.text("board", "create", "late", "--windows", "weekly", "--timezone", "Asia/Tokyo", "--shards", 1)
    late = ["submit", "late", "a", *PAST, "--delta"]
    assert cli.text(*late, 5) == "a has 5. It came too late for weekly:2020-W53.\n"
    assert cli.text(*late, 2, "--backfill") == "a has 7.\n"
    assert cli.json("rank", "late", "a", "--window", "weekly:2020-W53")["score"] == 2
    assert "weekly:2020-W53 archived 1 2020-12-28 00:00 2021-01-04 00:00" in map(
        " ".join, cli.rows("windows", "late")
    )
    assert "no daily window" in failure(cli.run("rank", "late", "a", "--window", "daily"))


@pytest.mark.parametrize(
    "command",
    ["top", "rank a", "rank --score 5", "around a", "cutoff --rank 2", "friends a b", "distribution"],
)
def test_every_read_takes_a_view_and_says_which(cli, game, command):
    name, *arguments = command.split()
    assert "in season:one, region=eu" in cli.text(name, game, *arguments, *EU).splitlines()[-1]
    answer = cli.json(name, game, *arguments, *EU)
    assert answer["window"] == "season:one"
    assert (answer["entries"][0]["standing"] if name == "friends" else answer)["total"] == 2


def test_the_next_page_stays_in_the_view(cli, game):
    flags = cli.text("top", game, "--limit", 1, *EU).partition("Next page:")[2].split()
    assert cli.rows("top", game, *flags)[1] == ["2", "c", "-1"]


def test_segments_are_listed_and_misspelt_ones_refused(cli, game):
    assert cli.rows("segments", game)[1:3] == [["region=eu", "2"], ["region=us", "2"]]
    assert "once" in failure(cli.run("top", game, "--segment", "a=1", "--segment", "b=2"), 2)
    assert "key=value" in failure(cli.run("top", game, "--segment", "eu"))
    submit = ["submit", game, "a", "--value", 30, "--segment"]
    assert "region=eu" in failure(cli.run(*submit, "eu"), 2)
    assert "twice" in failure(cli.run(*submit, "a=1", "--segment", "a=2"), 2)


def test_profiles_are_shown_as_text(cli, game):
    for command in (["top", game], ["rank", game, "a"], ["around", game, "a"], ["friends", game, "a"]):
        assert r"[red]x\x1b[2J  DE" in cli.text(*command, *EU, "--profiles")


def test_friends_come_from_arguments_a_file_or_stdin(cli, dev, game, tmp_path):
    (file := tmp_path / "ids.txt").write_bytes(b"\xef\xbb\xbfd\r\n\r\nno one\r\na\r\n")
    table = cli.text("friends", game, "c", "--file", file)
    *rows, footer = table.splitlines()[1:]
    assert [row.split()[:4] for row in rows] == [
        ["1", "a", "30", "2"],
        ["1", "d", "30", "2"],
        ["3", "c", "-1", "4"],
    ]
    assert footer == "3 of 4 friends. Absent: 'no one'"
    assert cli.run("friends", game, "c", "--file", "-", stdin=file.read_bytes()).stdout == table
    body = {"player_ids": ["a", "x"], "profiles": True}
    reply = httpx.post(f"{dev.url}/v1/boards/{game}/friends", json=body, trust_env=False)
    assert cli.json("friends", game, "a", "x", "--profiles") == reply.json()


def test_the_distribution_counts_everyone(cli, game):
    assert sum(bucket["players"] for bucket in cli.json("distribution", game)["buckets"]) == 4


def test_ending_a_season_needs_yes_and_keeps_its_standings(cli, make_board):
    board = make_board("seasons", {"a": 5}, season="one")
    assert "--yes" in failure(cli.run("season", "start", board, "two"), 2)
    hint = cli.text("season", "start", board, "two", "--yes").partition(": shardboard ")[2]
    assert cli.rows(*hint.split())[1] == ["1", "a", "5"]
    assert cli.text("top", board, "--window", "season") == "0 of 0 players in season:two.\n"
    assert cli.text("season", "start", board, "two") == "seasons is in season two already.\n"


@pytest.mark.parametrize("flags", [["--json"], []])
def test_watch_prints_each_change_until_ctrl_c(cli, dev, make_board, flags):
    board = make_board(f"watched{len(flags)}", {"a": 1})
    command = [EXECUTABLE, "watch", board, "--limit", "1", "--address", dev.address, *flags]

    def leader():
        if flags:
            return json.loads(watch.stdout.readline())["entries"][0]["player_id"]
        return [watch.stdout.readline() for _ in range(4)][1].split()[1]

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A test run in a shell's background would pass on that SIGINT is ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as watch:
        signal.signal(signal.SIGINT, previous)
        try:
            assert leader() == "a"
            cli.text("submit", board, "b", "--value", 2)
            assert leader() == "b"
        finally:
            watch.send_signal(signal.SIGINT)
        assert (watch.communicate(), watch.returncode) == (("", ""), 130)


@pytest.mark.parametrize(("name", "subcommand"), [("season", "start"), ("profile", "set"), ("key", "revoke")])
def test_a_group_by_itself_lists_its_commands(cli, name, subcommand):
    assert f" {subcommand} " in cli.text(name)

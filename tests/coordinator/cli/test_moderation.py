"""Bounds, bans, corrections and profiles on the command line."""

from decimal import Decimal

from tests.coordinator.cli.stack import failure


def test_bounds_change_one_at_a_time(cli):
    cli.text("board", "create", "bounded", "--shards", 1, "--decimals", 1, "--bound-max-score", "99.5")
    assert "bound max_score" in failure(cli.run("submit", "bounded", "a", "--value", 100))
    bounds = ["board", "bounds", "bounded"]

    def in_force(*flags):
        return {name: bound for name, bound in cli.json(*bounds, *flags).items() if bound is not None}

    assert in_force("--bound-min-delta", -5) == {"max_score": Decimal("99.5"), "min_delta": -5}
    assert in_force("--bound-max-score", "none", "--events-per-minute", 9) == {
        "min_delta": -5,
        "events_per_minute": 9,
    }
    assert cli.text(*bounds) == "Bound min delta    -5.0\nEvents per minute  9\n"
    assert ["Events", "per", "minute", "9"] in cli.rows("board", "show", "bounded")
    assert "whole number" in failure(cli.run(*bounds, "--events-per-minute", "1.5"), 2)
    assert cli.text(*bounds, "--clear") == "bounded has no bounds.\n"


def test_a_ban_hides_a_player_and_is_recorded(cli, make_board):
    board = make_board("banning", {"a": 5})
    assert cli.text("ban", board, "a", "--reason", "too\nfast") == "Banned a from banning.\n"
    submitted = cli.text("submit", board, "a", "--delta", 2, "--event-id", "e1", "--segment", "region=eu")
    assert submitted == "a has 7. The player is banned, so it shows nowhere until they are unbanned.\n"
    history = cli.rows("history", board, "a")
    assert history[1:4] == [["Score", "7"], ["Banned", "yes"], ["Segments", "region=eu"]]
    assert ["e1", "2"] in [row[1:] for row in history]
    assert [cli.json("unban", board, "a")["changed"] for _ in range(2)] == [True, False]
    assert cli.json("rank", board, "a", "--segment", "region=eu")["score"] == 7

    _, latest, footer = cli.rows("actions", board, "--player", "a", "--limit", 1)
    earlier = cli.rows("actions", board, "--player", "a", *footer[-2:])[1]
    assert (latest[2], earlier[2], earlier[-1]) == ("unban", "ban", r"too\nfast")
    assert "check the id" in cli.text("ban", board, "misspelt")


def test_a_best_score_is_corrected_downwards_in_the_window_named(cli, make_board):
    board = make_board("correcting", {"a": 900}, keep="best", season="one")
    correct = ["correct", board, "a", "--score"]
    assert cli.text(*correct, 7, "--window", "season") == "a now has 7 in season:one.\n"
    assert cli.json("rank", board, "a")["score"] == 900
    assert [cli.json(*correct, 9)["changed"] for _ in range(2)] == [True, False]
    assert cli.json("rank", board, "a")["score"] == 9
    assert "not on the board" in failure(cli.run("correct", board, "b", "--score", 1))


def test_erasing_needs_yes_in_a_script(cli, make_board):
    board = make_board("erasing", {"a": 5})
    assert "--yes" in failure(cli.run("erase", board, "a"), 2)
    assert cli.json("history", board, "a")["score"] == 5
    assert cli.text("erase", board, "a", "--yes") == "Erased a from erasing.\n"
    assert cli.json("history", board, "a")["score"] is None


def test_a_profile_keeps_the_fields_that_are_not_given(cli, make_board):
    board = make_board("profiled", {})
    cli.text("profile", "set", board, "a", "--name", "otter", "--avatar", "o.png")
    changed = cli.json("profile", "set", board, "a", "--country", "DE", "--avatar", "")
    assert changed == {"profiles": {"a": {"name": "otter", "country": "DE"}}}
    assert cli.rows("profile", "show", board, "a", "b")[1:] == [
        ["a", "otter", "DE"],
        ["b", "has", "no", "profile."],
    ]
    cli.text("profile", "delete", board, "a")
    assert cli.json("profile", "show", board, "a") == {"profiles": {}}

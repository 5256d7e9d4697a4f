import json
from decimal import Decimal

import httpx
import pytest

from tests.coordinator.cli.stack import failure, shardboard


@pytest.fixture(scope="module")
def hundred(make_board):
    """p1 is first with 990, and p100 last with 0."""
    return make_board("hundred", {f"p{rank}": 1000 - 10 * rank for rank in range(1, 101)})


def test_a_repeated_event_counts_once_and_numbers_stay_exact(dev, make_board):
    board = make_board("exact", {"ada": "9007199254.740991"}, decimals=6)
    event = ["submit", board, "ada", "--delta", "-0.000001", "--event-id", "once"]
    assert dev.text(*event) == "ada has 9007199254.740990.\n"
    assert dev.json(*event) == {
        "player_id": "ada",
        "score": Decimal("9007199254.740990"),
        "duplicate": True,
        "visible": True,
        "missed": [],
        "banned": False,
        "stale": False,
        "skipped": False,
        "previous_score": None,
        "standing": None,
        "held": False,
    }


def test_a_submission_can_show_the_standing_and_carry_metadata(cli, make_board):
    board = make_board("told", {"ada": 1, "bob": 5})
    told = cli.text("submit", board, "ada", "--value", 9, "--standing", "--metadata", '{"replay": "r1"}')
    assert told == "ada has 9. They had 1. They are rank 1 of 2 (Top 50%).\n"
    assert cli.json("submit", board, "bob", "--delta", 1, "--standing")["standing"]["label"] == "Top 100%"
    for command, *players in ["top"], ["rank", "ada"], ["around", "ada"], ["friends", "ada"]:
        assert '{"replay":"r1"}' in cli.rows(command, board, *players, "--metadata")[1]
    assert "JSON object" in failure(cli.run("submit", board, "ada", "--value", 9, "--metadata", "r1"))


def test_top_offers_the_cursor_of_the_next_page(dev, hundred):
    *rows, footer = dev.rows("top", hundred, "--limit", 2, "--from-rank", 5)
    assert rows == [["Rank", "Player", "Score"], ["5", "p5", "950"], ["6", "p6", "940"]]
    assert dev.rows("top", hundred, "--limit", 1, *footer[-2:])[1] == ["7", "p7", "930"]


@pytest.mark.parametrize(
    ("command", "route"),
    [
        ("top hundred --fresh --limit 3", "/v1/boards/hundred/top?fresh=true&limit=3"),
        ("rank hundred p29", "/v1/boards/hundred/players/p29"),
        ("around hundred p2 --each-side 2", "/v1/boards/hundred/players/p2?around=2"),
    ],
)
def test_json_is_what_http_answers(dev, hundred, command, route):
    reply = httpx.get(dev.url + route, trust_env=False)
    assert dev.json(*command.split()) == json.loads(reply.text, parse_float=Decimal)


def test_an_absent_player_is_an_error_alone_and_a_gap_in_a_list(dev, hundred):
    assert "'nobody' is not on board 'hundred'" in failure(dev.run("rank", hundred, "nobody"))
    assert dev.json("rank", hundred, "nobody", "--list") == {"standings": [None]}
    assert dev.rows("rank", hundred, "p7", "nobody")[1:] == [
        ["p7", "930", "7", "100", "Top", "7%"],
        ["nobody", "absent"],
    ]


def test_scores_and_ranks_convert_both_ways(dev, hundred):
    assert dev.json("rank", hundred, "--score", 975)["rank"] == 3
    assert dev.rows("cutoff", hundred, "--top-percent", 10)[1] == ["900", "10", "100", "Top", "10%"]
    assert "too few players" in failure(dev.run("cutoff", hundred, "--rank", 101))


def test_ids_are_shown_whole_and_as_text(dev, make_board):
    ids = ["[bold]x[/]", ":smile:", "w" * 256, "a\x1b[2Jb\nc", "✨Multi✨"]
    board = make_board("texts", {player: -at for at, player in enumerate(ids)})
    done = shardboard("around", board, ids[0], "--address", dev.address, COLUMNS="20")
    rows = [line.split() for line in done.stdout.splitlines()[1:]]
    assert [row[1] for row in rows] == [*ids[:3], r"a\x1b[2Jb\nc", ids[4]]
    assert [row[-1] == "<" for row in rows] == [True, False, False, False, False]
    assert [entry["player_id"] for entry in dev.json("top", board, "--fresh")["entries"]] == ids


def test_an_id_may_start_with_a_dash(dev, make_board):
    board = make_board("dashes", {"-100": 1})
    assert "Put -- before" in failure(dev.run("remove", board, "-100"), 2)
    assert dev.text("remove", board, "--", "-100") == "Removed -100 from dashes.\n"
    assert dev.text("remove", board, "--", "-100") == "-100 was not on dashes.\n"


def test_a_stale_value_says_so(cli, make_board):
    submit = "submit", make_board("versioned", {}), "a", "--value"
    assert cli.text(*submit, 10, "--version", 2) == "a has 10.\n"
    assert cli.text(*submit, 5, "--version", 1).startswith("a has 10. This value is stale")
    assert "1 (stale)" in cli.text("history", "versioned", "a")

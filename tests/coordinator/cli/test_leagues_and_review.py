import json

from tests.coordinator.cli.stack import failure

LEAGUES = {"window": "season", "divisions": ["bronze", "gold"], "size": 2, "promote": 1, "demote": 0}


def test_a_league_from_its_creation_to_a_promotion(cli):
    created = cli.text("board", "create", "ladder", "--season", "one", "--leagues", json.dumps(LEAGUES))
    assert "season: groups of 2, 1 up and 0 down, in bronze < gold" in created
    for player, score in ("ada", 5), ("bob", 9):
        cli.text("submit", "ladder", player, "--value", score)
    *table, footer = cli.rows("league", "ladder", "ada")
    assert table == [["Rank", "Player", "Score", "Moves"], ["1", "bob", "9", "up"], ["2", "ada", "5", "<"]]
    assert " ".join(footer).startswith("Group 1 of bronze in season:one.")
    cli.text("season", "start", "ladder", "two", "--yes")
    assert cli.text("league", "ladder", "bob") == "bob is in gold, and has no group in season:two.\n"
    assert cli.json("league", "ladder", "ada", "--window", "season:one")["promoted"] == ["bob"]
    assert "in no league" in failure(cli.run("league", "ladder", "cy"))
    assert "unknown field" in failure(cli.run("board", "update", "ladder", "--leagues", '{"sise": 3}'), 2)
    assert cli.json("board", "update", "ladder", "--clear", "leagues")["leagues"] is None


def test_an_import_teaches_the_usual_and_a_held_player_is_cleared(cli, make_board, tmp_path):
    board, file = make_board("watched", {}), tmp_path / "scores.csv"
    assert "holds at 10 times the usual" in cli.text("board", "update", board, "--review", '{"hold": true}')
    file.write_text("player,score\n" + "".join(f"p{n},5\n" for n in range(400)) + "z,900\n")
    cli.text("import", board, file)
    assert cli.text("flags", board) == "No flags.\n"
    assert "Holds for review hide 1 row." in cli.text("import", board, file, "--no-backfill")
    assert "held for review" in cli.text("submit", board, "z", "--value", 901)
    listing = cli.text("flags", board, "--limit", 1)
    assert "value 900 is 180 times beyond the usual" in listing
    assert cli.json("flags", board, *listing.split()[-2:])["flags"][0]["value"] == 901
    assert cli.text("clear-flags", board, "z") == "Cleared z on watched.\n"
    assert cli.json("rank", board, "z")["rank"] == 1

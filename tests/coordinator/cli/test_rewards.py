"""Settlements on the command line."""

from tests.coordinator.cli.stack import failure

ONE = "season:one"


def test_a_season_is_settled_read_revised_and_exported(cli, make_board, tmp_path):
    board = make_board("paying", {"ann": 3, "bob": 2, "cy": 1}, season="one")
    cli.text("season", "start", board, "two", "--yes")
    settle = ["settle", board, ONE, "--tier", "gold=1"]
    assert "needs --yes" in failure(cli.run(*settle), 2)
    assert "such as gold=3" in failure(cli.run(*settle, "--tier", "silver", "--yes"), 2)
    made = cli.rows(*settle, "--tier", "silver=66.7%", "--yes")
    assert made[-2:] == [["gold", "1", "1"], ["silver", "66.7%", "1"]]

    assert ["Tier", "silver"] in cli.rows("reward", board, ONE, "bob")
    assert "not in the settlement" in failure(cli.run("reward", board, ONE, "dee"))
    _, first, (*_, cursor) = cli.rows("rewards", board, ONE, "--limit", 1)
    assert first == ["1", "ann", "3", "gold", "1"]
    assert cli.json("rewards", board, ONE, "--cursor", cursor)["rewards"][0]["player_id"] == "bob"

    assert "1 player changed tier" in cli.text(*settle, "--supersedes", 1, "--yes")
    assert cli.rows("tier-changes", board, ONE)[1:] == [["bob", "silver", "-"]]
    assert [row[:2] for row in cli.rows("settlements", board)[1:]] == [[ONE, "2"], [ONE, "1"]]
    cli.text("export-rewards", board, ONE, tmp_path / "r.csv", "--revision", 1, "--tier", "silver")
    assert (tmp_path / "r.csv").read_text().split()[1:] == ["2,bob,2,silver,1"]


def test_a_board_shows_its_rewards_as_they_were_given(cli):
    rule = "weekly+3600=gold=3,silver=0.5%"
    create = ["board", "create", "promised", "--shards", 1, "--windows", "weekly", "--reward"]
    assert "takes a rule" in failure(cli.run(*create, "weekly"), 2)
    assert ["Reward", "weekly", rule] in cli.rows(*create, rule)
    update = ["board", "update", "promised"]
    assert len(cli.json(*update, "--grace-s", 1)["rewards"]) == 1
    assert ["Reward", "weekly", "weekly+0=all=100%"] in cli.rows(*update, "--reward", "weekly=all=100%")
    assert cli.json(*update, "--reward", "none")["rewards"] == []

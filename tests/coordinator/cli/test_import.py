import gzip
import json

import pytest
import redis

from tests.coordinator.cli.stack import failure


@pytest.fixture
def source(standalone_url):
    with redis.Redis.from_url(standalone_url) as old:
        old.zadd("cli-source", {"a": 1, "b\x1b[2J": 2})
        yield "--from-redis", standalone_url, "--key", "cli-source"
        old.delete("cli-source")


def test_standard_input_may_be_any_format(cli, make_board):
    board = make_board("piped", {})
    for content in (
        b"player,score\na,1\n",
        gzip.compress(b'[{"player": "b", "score": 2}]'),
        b'{"player": "c", "score": 3}',
    ):
        assert cli.run("import", board, "-", stdin=content).stderr == ""
    assert [entry["player_id"] for entry in cli.json("top", board, "--fresh")["entries"]] == ["c", "b", "a"]


def test_the_report_names_repeated_players_and_each_kind_of_bad_row(cli, make_board):
    content = "p1,70\np2,=3\np1,75\np3,DNF\n" + "x,\n" * 40 + "odd,12.5.1\n"
    options = "--no-header", "--skip-bad", "--map", "DNF=skip", "--map", "=3=3"
    done = cli.run("import", make_board("reported", {}), "-", *options, stdin=content.encode())
    assert done.stdout.splitlines() == [
        "Imported 3 rows into reported; left out 1 row by --map; skipped 41 bad rows.",
        "1 player appeared more than once, and got the last of their scores: 'p1' (line 1, line 3).",
    ]
    assert done.stderr.splitlines() == [
        "shardboard: skipped 40 rows, such as line 5: the score is empty",
        "shardboard: skipped line 45: score '12.5.1' is not a finite decimal number",
    ]


def test_diff_exits_with_1_until_the_sides_agree(cli, make_board, source):
    board = make_board("moved", {"a": 7})
    assert cli.text("import", board, *source, "--if-absent") == (
        "Imported 1 member into moved; left alone 1 player who had a score.\n"
    )
    done = cli.run("diff", board, *source, "--wait", 0)
    assert (done.returncode, done.stdout) == (
        1,
        "'a': 1 in Redis, 7 on the board\n1 difference in 2 members.\n",
    )
    done = cli.run("diff", board, *source, "--wait", 0, "--json")
    assert json.loads(done.stdout) == {"player_id": "a", "redis": 1, "board": 7, "problem": None}
    cli.text("import", board, *source)
    assert cli.text("diff", board, *source) == "No difference in 2 members.\n"


def test_options_that_do_not_go_together_are_refused(cli, source):
    for arguments, reason in [
        ((), "Give FILE or --from-redis."),
        (("a.csv", *source), "not both"),
        (source[:2], "go together"),
        ((*source, "--add"), "goes only with"),
        (("a.csv", "--add", "--if-absent"), "do not go together"),
        (("a.csv", "--map", "E"), "takes a pair"),
    ]:
        assert reason in failure(cli.run("import", "any", *arguments), 2)


def test_a_password_is_never_printed(cli, make_board, standalone_url):
    board, address = make_board("secretive", {}), standalone_url.removeprefix("redis://")
    good_form = f"redis://nobody:s3cret@{address}"
    for command in ("import", "diff"):
        for arguments in [
            ("--from-redis", good_form),
            ("--from-redis", f"redis://nobody:1/s3cret@{address}"),
            ("--from-redis", f"redis://{address}?password=a&s3cret=b"),
            ("--from-redis", f"nobody:s3cret@{address}"),
            ("--from-redis", standalone_url, good_form),
            (good_form,),
        ]:
            done = cli.run(command, board, *arguments, "--key", "k")
            assert done.returncode, arguments
            assert "s3cret" not in done.stdout + done.stderr
    assert "Put --from-redis before" in failure(cli.run("import", board, good_form), 2)

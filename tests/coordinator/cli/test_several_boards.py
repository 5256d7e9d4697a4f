import json

import pytest


def match(board, event_id, delta):
    events = [{"player_id": "zoë", "delta": delta, "event_id": event_id, "segments": {"club": "a/b@c"}}]
    return json.dumps({"boards": {f"{board}-a": events, f"{board}-b": events}}, ensure_ascii=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_match_is_submitted_from_a_file_and_read_back(cli, make_board, tmp_path, encoding):
    a, b = make_board(f"{encoding}-a", {"bob": 9}, season="one"), make_board(f"{encoding}-b", {})
    (file := tmp_path / "match.json").write_text(match(encoding, "m1", 5), encoding=encoding)
    assert cli.text("submit-to-boards", file) == f"{a}: zoë has 5.\n{b}: zoë has 5.\n"
    assert cli.json("submit-to-boards", file)["boards"][b][0]["duplicate"]

    views = [a, f"{a}@season/club=a/b@c", f"{b}/club=none"]
    assert [s and s["rank"] for s in cli.json("rank-on-boards", "zoë", *views)["standings"]] == [2, 1, None]
    assert cli.text("rank-on-boards", "zoë", *views).splitlines()[-1].split() == [views[-1], "absent"]


def test_a_refused_event_or_file_is_named_and_fails_the_command(cli, make_board):
    make_board("refusing-a", {"zoë": 9}, max_score=10)
    make_board("refusing-b", {})
    done = cli.run("submit-to-boards", "-", stdin=match("refusing", "m1", 5).encode())
    assert done.returncode == 1
    assert "refusing-a: zoë was refused" in done.stdout
    assert "refusing-b: zoë has 5." in done.stdout
    assert "refused 1 event" in done.stderr

    done = cli.run("submit-to-boards", "-", stdin=match("refusing", "m2", 1).encode("cp1252"))
    assert (done.returncode, done.stdout) == (1, "")
    assert "UTF-8" in done.stderr

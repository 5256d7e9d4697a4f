import json

import pytest
from typer.testing import CliRunner

from bench.checks import WrongAnswerError
from bench.cli import app

TINY = ["--players", "2k", "--seconds", "0.02", "--rounds", "1"]
IMPORTS_A_WRONG_SCORE = """
if sys.argv[1] == "import":
    rows = open(sys.argv[3]).read().splitlines()
    sys.argv[3] = "changed.csv"
    open(sys.argv[3], "w").write("\\n".join([*rows[:-1], rows[-1] + "0"]))
"""


def test_every_row_is_measured_on_both_builds_and_neither_ledger_is_opened(
    tmp_path, other_build, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.delattr("bench.stack.open_ledger")
    monkeypatch.setattr("bench.stack._REST_S", 0.02)
    saved = tmp_path / "compare.json"

    options = ["--baseline", other_build(), "--json", str(saved)]
    result = CliRunner().invoke(app, ["compare", *TINY, *options], catch_exceptions=False)

    assert result.exit_code == 0, result.output
    record = json.loads(saved.read_text())
    assert record["complete"]
    assert record["results"].keys() == {
        *("import", "import-shuffled", "memory", "rebuild", "rank", "estimates", "writes", "range"),
        *("range-hash", "depth-cursor", "depth-from-rank", "depth-neighbours"),
        *("latency-rank", "latency-write", "lone-rank", "lone-write"),
    }
    assert (tmp_path / "starts").read_text().splitlines() == ["serve None", "import None", "import None"]


def test_a_wrong_answer_from_the_other_build_ends_the_run(other_build):
    options = ["--baseline", other_build(IMPORTS_A_WRONG_SCORE), "--only", "import"]
    with pytest.raises(WrongAnswerError, match="u_000001999 was given score"):
        CliRunner().invoke(app, ["compare", *TINY, *options], catch_exceptions=False)


def test_a_baseline_that_is_no_command_is_refused(tmp_path):
    assert CliRunner().invoke(app, ["compare", "--baseline", str(tmp_path)]).exit_code == 2

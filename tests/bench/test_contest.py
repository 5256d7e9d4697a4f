import json

import pytest
from typer.testing import CliRunner

from bench.cli import app


def test_a_match_is_timed_through_to_its_settlement_and_checked(tmp_path):
    saved = tmp_path / "contest.json"
    sizes = ["--teams", "5k", "--entries", "6k", "--largest", "4200", "--versions", "2"]
    options = [*sizes, "--verify", "--baseline", "--json", str(saved)]

    result = CliRunner().invoke(app, ["contest", *options], catch_exceptions=False)

    assert result.exit_code == 0, result.output
    results = json.loads(saved.read_text())["results"]
    assert results.keys() >= {"publish", "ZINCRBY", "restart", "new host", "settle"}
    assert results["publish"]["ranked_entries"] == 4_200
    assert results["verify"] > 1_000


@pytest.mark.parametrize("sizes", [["--teams", "10"], ["--teams", "1k", "--largest", "2k"]])
def test_sizes_that_make_no_match_are_refused(sizes):
    assert CliRunner().invoke(app, ["contest", *sizes]).exit_code == 2

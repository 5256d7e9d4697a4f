"""`writes`, `views` and `overload`, at a size that only shows that they work."""

import json

from typer.testing import CliRunner

from bench.cli import app


def results_of(tmp_path, *arguments):
    saved = tmp_path / "results.json"
    CliRunner().invoke(app, [*arguments, "--players", "2k", "--json", str(saved)], catch_exceptions=False)
    record = json.loads(saved.read_text())
    assert record["complete"]
    return record["results"]


def test_writes_are_compared_across_ledgers_and_coordinators(tmp_path):
    results = results_of(tmp_path, "writes", "--seconds", "0.05", "--rounds", "1")
    assert results.keys() == {"load", "one", "two", "locked with 1", "locked with 2"}
    assert 0 < results["locked with 2"][0] < 1
    assert results["two"]["baseline_rounds"] == results["one"]["work_rounds"]


def test_views_are_measured_against_bare_sets_and_through_a_rollover(tmp_path):
    results = results_of(tmp_path, "views", "--seconds", "0.05", "--rounds", "1", "--rate", "200")
    assert results["small views"]["work"] == "20 segments"
    assert results["rollover"]["during"]["calls"] > 0
    assert {"closed window", "three windows", "one segment"} < results.keys()


def test_overload_accounts_for_every_call_offered(tmp_path):
    results = results_of(tmp_path, "overload", "--seconds", "0.25", "--times", "1", "--batch", "100")
    assert results.keys() == {"ranks", "writes"}
    for result in results.values():
        assert 100 * sum(fate["calls"] for fate in result["calls"].values()) == result["offered_per_s"] / 4

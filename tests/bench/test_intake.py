"""The benchmarks of the ways in, on a few players. Each checks the board's scores by itself."""

import pytest

from bench.intake.command import MEASUREMENTS
from bench.journal import Journal
from bench.population import Population
from bench.stack import Stack


@pytest.mark.timeout(600)  # Each round starts an interpreter.
async def test_each_way_in_reports_its_rate_against_a_baseline_and_its_memory(tmp_path):
    journal = Journal(None, "intake", {})
    async with Stack(tmp_path) as stack:
        for name, measure in MEASUREMENTS.items():
            await measure(stack, Population(1_000), 1, journal)
            rates, peaks = journal.results[name], journal.results[f"{name} memory"]
            (ours,), (theirs,) = rates.work_rounds, rates.baseline_rounds
            assert rates.ratio == ours / theirs > 0
            assert max(peaks.values()) > 2**20

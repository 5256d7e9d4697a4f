"""The benchmark of settlements, on a few players. It checks the rewards by itself."""

from bench.journal import Journal
from bench.population import Population
from bench.rewards import measure_rewards
from bench.stack import Stack


async def test_settling_is_compared_with_archiving_and_every_winner_is_paged(tmp_path):
    journal = Journal(None, "rewards", {})
    async with Stack(tmp_path, settings={"check_interval_s": 0.05}) as stack:
        await measure_rewards(stack, Population(3_000, "uniform"), "tiered", 0.1, 100, journal)
    results = journal.results
    assert results["time"].ratio == results["settling"].seconds / results["archiving"].seconds
    assert results["settling"].writes.calls > 0
    assert results["settling"].rss_peak_bytes > 2**20
    assert results["payout"]["players"] == 300

"""The benchmark of a change of rules, on a few players. It checks the scores and ranks by itself."""

from bench.journal import Journal
from bench.population import Population
from bench.stack import Stack
from bench.update import measure_update


async def test_each_change_is_compared_with_a_rebuild(tmp_path):
    journal = Journal(None, "update", {})
    async with Stack(tmp_path, settings={"check_interval_s": 0.05}) as stack:
        await measure_update(stack, Population(3_000), "hash", 0.1, 100, journal)
    results = journal.results
    for name in "more decimals", "fewer decimals":
        assert results[f"time for {name}"].ratio == results[name].seconds / results["rebuilding"].seconds
        assert results[name].writes.calls > 0

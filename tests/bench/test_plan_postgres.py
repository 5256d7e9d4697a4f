"""A real calibration of writes with views, on both ledgers. Its timings are noise."""

import pytest
import redis

from bench.planner.aged import measure_aged
from bench.planner.aged_stack import AgedStack
from bench.planner.calibration import Workload
from bench.planner.ledger_sizes import measure_postgres
from bench.population import Population
from coordinator.local import LocalCluster
from tests.support.events import stored_events

pytestmark = pytest.mark.timeout(900)

PLAYERS = Population(500)


async def test_views_are_measured_on_an_aged_ledger_and_then_on_postgresql(tmp_path, monkeypatch):
    monkeypatch.setattr("bench.subject.WRITE_CALLERS", 64)
    monkeypatch.setattr("bench.planner.aged._ROUNDS", (True,))
    monkeypatch.setattr("bench.planner.aged._TABLE_PATIENCE_S", 0)  # So small a board gets no table.
    held = {}

    class Watched(AgedStack):
        async def age(self, population, events):
            await super().age(population, events)
            held["events"] = await self._ledger.read(stored_events)

        async def move_to(self, postgres):
            await super().move_to(postgres)
            held["members"] = self.table_rows("members")

    workload = Workload(ledger="postgresql", windows=4, segments=(2,))
    with LocalCluster(tmp_path) as local, redis.RedisCluster.from_url(local.url) as cluster:
        stack = Watched(tmp_path, redis_url=local.url)
        sqlite, postgres = await measure_aged(stack, PLAYERS, workload, 0.02, lambda _: None)
        assert cluster.keys(target_nodes=cluster.PRIMARIES) == []

    assert held["events"] > 3 * PLAYERS.size
    assert held["members"] >= 5 * PLAYERS.size
    assert (sqlite.workload.ledger, postgres.workload) == ("sqlite", workload)
    for aged in (sqlite, postgres):
        assert min(aged.member_bytes, aged.archive_bytes) > 5
    assert not any(each.locked_us for each in sqlite.layouts["hash"].rounds)
    for layout in postgres.layouts.values():
        assert not layout.cold_rounds
        assert all(0 < each.locked_share < 1 for each in layout.rounds)
    assert any(layout.rounds[0].postgres_cpu_us for layout in postgres.layouts.values())


async def test_rows_are_measured_on_postgresql():
    sizes = await measure_postgres(PLAYERS)
    # PostgreSQL's header alone is 24 bytes for each row.
    assert 24 + 11 < sizes.score_bytes < sizes.scattered_score_bytes < 300

"""What `doctor` and the gauges say of a deployment that has been harmed."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from coordinator.api.server import Server
from coordinator.local import LocalCluster
from coordinator.upkeep import redis_checks
from tests.coordinator.cli.stack import shardboard
from tests.support.boards import BOARD, add_points, filled
from tests.support.faults import tuned
from tests.support.model import assert_agrees, eventually, load
from tests.support.nodes import command, everywhere, killed
from tests.support.server import until


@pytest.fixture(autouse=True)
def quick_look(monkeypatch):
    monkeypatch.setattr(redis_checks, "_SETTLE_S", 0)


async def found(api):
    """Leaves out that this cluster has no replicas."""
    return {(f.check, f.severity) for f in await api.doctor() if f.check != "replicas"}


async def test_a_healthy_cluster_lacks_only_replicas(coordinator, layout):
    await filled(coordinator, layout)
    assert [(f.check, f.severity) for f in await coordinator.doctor()] == [("replicas", "warning")] * 3


@pytest.mark.parametrize(
    ("policy", "limit", "severity"),
    [("allkeys-lru", "8gb", "error"), ("allkeys-random", "0", "warning"), ("volatile-ttl", "8gb", "warning")],
)
async def test_an_eviction_policy_is_flagged(coordinator, settings, cluster, policy, limit, severity):
    command(cluster.addresses[1], "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", limit)
    try:
        assert await found(coordinator) == {("eviction", severity)}
        async with Server(coordinator, settings) as server:
            done = await asyncio.to_thread(shardboard, "doctor", "--address", server.grpc_address)
    finally:
        everywhere(cluster, "CONFIG", "SET", "maxmemory-policy", "noeviction")
    assert f"{severity}: eviction: Redis at {cluster.addresses[1]} has" in done.stdout
    assert done.returncode == (severity == "error")


async def test_a_full_node_shows_as_lag_until_it_has_room(settings, cluster):
    def gauge(name, **labels):
        return REGISTRY.get_sample_value(f"shardboard_{name}", labels)

    async with tuned(settings, read_patience_s=0.1) as api:
        scores = await filled(api, "hash")
        await eventually(lambda: assert_agrees(api, BOARD, scores))
        command(cluster.addresses[0], "CONFIG", "SET", "maxmemory", 1)
        await add_points(api, scores, seed=1)
        assert await found(api) == {("memory", "error"), ("lag", "error")}
        await until(lambda: gauge("shards", state="behind") == 1 and gauge("projection_lag_seconds") > 0)

        everywhere(cluster, "CONFIG", "SET", "maxmemory", 0)
        await until(lambda: gauge("shards", state="ready") == 3 and gauge("projection_lag_seconds") == 0)
        assert await found(api) == set()


async def test_a_dead_node_is_flagged(coordinator, cluster):
    await filled(coordinator, "hash")
    async with killed(cluster, 2):
        assert await found(coordinator) == {("reachable", "error"), ("lag", "error")}


async def test_skew_is_flagged_and_its_cure_shows_as_a_migration(settings):
    def gauge(name, **labels):
        return REGISTRY.get_sample_value(f"shardboard_{name}", labels) or 0

    async with tuned(settings, move_step_players=100, move_players_per_s=100) as api:
        await filled(api, "range")
        await load(api, BOARD, {f"new{n}": 10**6 + n for n in range(3_000)})
        assert await found(api) == {("skew", "warning")}
        await until(lambda: gauge("shard_skew_ratio") > 2)
        moving = asyncio.ensure_future(api.rebalance(BOARD))
        job = {"kind": "rebalance"}
        await until(lambda: 0 < gauge("migration_done_players", **job) < gauge("migration_players", **job))
        moving.cancel()
        await asyncio.gather(moving, return_exceptions=True)


async def test_shards_crowded_on_a_primary_are_flagged_until_a_rebuild(settings, tmp_path):
    with LocalCluster(tmp_path, primaries=2) as cluster:
        async with tuned(settings, redis_url=cluster.url) as api:
            await api.create_board(BOARD, shards=2)
            await api.submit(BOARD, "ann", delta=1)
            giver, taker = cluster.nodes
            slot = giver.command("CLUSTER", "KEYSLOT", giver.command("RANDOMKEY"))
            giver.command("FLUSHALL")
            for node in (taker, giver):
                node.command("CLUSTER", "SETSLOT", slot, "NODE", taker.command("CLUSTER", "MYID"))
            await api.rank(BOARD, "ann", mode="exact")
            assert await found(api) == {("placement", "warning")}
            await api.rebuild(BOARD)
            assert await found(api) == set()

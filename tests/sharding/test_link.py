"""Scripts find their slot while it migrates, and afterwards."""

from functools import partial
from hashlib import sha1

import pytest

from coordinator.base.tasks import supervisor
from coordinator.local import LocalCluster
from shardboard import InvalidArgumentError
from sharding.generation import slot_of
from sharding.link import Link, RedisFullError, RedisUnavailableError, ScriptCall
from sharding.scripts import Script
from tests.support.boards import BOARD, Traffic, add_points, assert_sound, filled, recorded, until_idle
from tests.support.faults import tuned
from tests.support.model import eventually
from tests.support.nodes import command, errors_sent, everywhere, info, mark_shards, rebuilt_shards

SOURCE = b"#!lua\nredis.call('APPEND', KEYS[1], ARGV[1]) return redis.call('GET', KEYS[1])"
APPEND = Script(SOURCE, sha1(SOURCE).hexdigest())


def append(tag, text):
    return ScriptCall(slot_of(tag), APPEND, [f"{{{tag}}}text"], text)


@pytest.fixture(scope="module")
def own_nodes(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("migrating")) as cluster:
        yield cluster


@pytest.fixture
def cluster(own_nodes):
    everywhere(own_nodes, "FLUSHALL")
    return own_nodes


@pytest.fixture
async def link(cluster):
    async with supervisor() as tasks:
        opened = Link(cluster.url, 20, partial(tasks.start, "reconnect"))
        yield opened
        await tasks.aclose()
        await opened.aclose()


@pytest.fixture
async def coordinator(settings, cluster):
    async with tuned(settings, redis_url=cluster.url, read_patience_s=20, auto_rebalance=False) as running:
        yield running


def owner(asked, slot):
    ranges = command(asked, "CLUSTER", "SLOTS")
    return next(f"{node[0]}:{node[1]}" for first, last, node, *_ in ranges if first <= slot <= last)


class Migration:
    """A classic slot migration, one stage at a time, as `redis-cli --cluster reshard` does it."""

    def __init__(self, cluster, slot, target=None):
        self._slot, self._addresses = slot, cluster.addresses
        self.source = owner(cluster.addresses[0], slot)
        self.target = target or next(address for address in cluster.addresses if address != self.source)
        self._target_id = command(self.target, "CLUSTER", "MYID")
        command(self.target, "CLUSTER", "SETSLOT", slot, "IMPORTING", command(self.source, "CLUSTER", "MYID"))
        command(self.source, "CLUSTER", "SETSLOT", slot, "MIGRATING", self._target_id)

    def move_keys(self, count=1_000):
        if keys := command(self.source, "CLUSTER", "GETKEYSINSLOT", self._slot, count):
            command(self.source, "MIGRATE", *self.target.split(":"), "", 0, 20_000, "KEYS", *keys)

    def finish(self):
        self.move_keys()
        for address in dict.fromkeys([self.target, self.source, *self._addresses]):
            command(address, "CLUSTER", "SETSLOT", self._slot, "NODE", self._target_id)


async def until_sent(address, code):
    before = errors_sent(address, code)

    async def has_sent():
        return errors_sent(address, code) > before

    await eventually(has_sent)


async def test_calls_run_in_order_on_a_node_that_lacks_the_script(link, cluster):
    everywhere(cluster, "SCRIPT", "FLUSH")
    calls = [append(tag, text) for text in (b"1", b"2") for tag in "abc"]
    assert await link.run(calls) == [b"1"] * 3 + [b"12"] * 3


async def test_a_node_that_refuses_spares_the_calls_to_others(link, cluster):
    full = owner(cluster.addresses[0], slot_of("a"))
    assert full != owner(cluster.addresses[0], slot_of("b"))
    command(full, "CONFIG", "SET", "maxmemory", 1)
    try:
        refused, spared = await link.run([append("a", b"1"), append("b", b"1")])
    finally:
        command(full, "CONFIG", "SET", "maxmemory", 0)
    assert (type(refused), spared) == (RedisFullError, b"1")


async def test_moved_is_followed_once_and_then_remembered(link, cluster):
    await link.run([append("moved", b"1")])
    migration = Migration(cluster, slot_of("moved"))
    migration.finish()
    before = errors_sent(migration.source, "MOVED")

    assert await link.run([append("moved", b"2"), append("moved", b"3")]) == [b"12", b"123"]
    assert await link.run([append("moved", b"4")]) == [b"1234"]
    assert errors_sent(migration.source, "MOVED") == before + 2
    assert link.owner(slot_of("moved")).address == migration.target


async def test_ask_is_followed_each_time_and_not_remembered(link, cluster):
    migration = Migration(cluster, slot_of("asked"))
    command(migration.target, "SCRIPT", "FLUSH")
    before = errors_sent(migration.source, "ASK")

    assert await link.run([append("asked", b"1"), append("asked", b"2")]) == [b"1", b"12"]
    assert await link.run([append("asked", b"3")]) == [b"123"]
    assert errors_sent(migration.source, "ASK") == before + 3
    assert link.owner(slot_of("asked")).address == migration.source
    migration.finish()


async def test_a_call_whose_keys_are_on_both_nodes_is_unavailable_and_does_not_run(link, cluster):
    call = append("torn", b"!")._replace(keys=["{torn}a", "{torn}b"])
    command(owner(cluster.addresses[0], call.slot), "MSET", "{torn}a", "", "{torn}b", "")
    migration = Migration(cluster, call.slot)
    migration.move_keys(1)

    (result,) = await link.run([call])
    migration.finish()
    assert isinstance(result, RedisUnavailableError)
    assert await link.run([call]) == [b"!"]


async def migrate_under_traffic(coordinator, cluster, layout, target=None):
    scores = await filled(coordinator, layout, 1_000)
    await add_points(coordinator, scores, seed=1)
    await until_idle(coordinator)
    mark_shards(cluster)
    slot = slot_of((await recorded(coordinator)).active.tags[1])

    async with Traffic(coordinator, coordinator, scores).flowing() as traffic:
        migration = Migration(cluster, slot, target)
        await traffic.more_rounds()
        migration.move_keys()
        await until_sent(migration.source, "ASK")
        await traffic.more_rounds()
        migration.finish()
    assert (await coordinator.board_status(BOARD)).shards[1].node == migration.target
    assert rebuilt_shards(cluster) == 0
    return scores


async def test_no_call_fails_while_a_shards_slot_migrates(coordinator, cluster, layout):
    await assert_sound(coordinator, cluster, await migrate_under_traffic(coordinator, cluster, layout))


async def test_a_shard_torn_between_two_nodes_is_waited_for_and_not_rebuilt(coordinator, cluster, layout):
    scores = await filled(coordinator, layout)
    await until_idle(coordinator)
    mark_shards(cluster)
    migration = Migration(cluster, slot_of((await recorded(coordinator)).active.tags[1]))
    migration.move_keys(1)
    await add_points(coordinator, scores, seed=1)
    migration.finish()

    await assert_sound(coordinator, cluster, scores)
    assert rebuilt_shards(cluster) == 0


async def test_no_call_fails_while_a_slot_migrates_to_a_node_that_owns_none(settings, tmp_path):
    with LocalCluster(tmp_path / "growing", primaries=1, replicas=1) as cluster:
        first, newcomer = cluster.addresses
        command(newcomer, "CLUSTER", "RESET", "SOFT")
        bus_port = command(first, "CONFIG", "GET", "cluster-port")[1]
        command(newcomer, "CLUSTER", "MEET", *first.split(":"), bus_port)

        async def has_joined():
            views = everywhere(cluster, "CLUSTER", "NODES")
            serving = all("cluster_state:ok" in state for state in everywhere(cluster, "CLUSTER", "INFO"))
            return serving and all(view.count("master") == 2 for view in views)

        await eventually(has_joined)
        assert info(newcomer, "replication")["role"] == "master"
        assert len(command(first, "CLUSTER", "SLOTS")) == 1
        async with tuned(settings, redis_url=cluster.url, read_patience_s=20) as api:
            await assert_sound(api, cluster, await migrate_under_traffic(api, cluster, "hash", newcomer))


@pytest.mark.parametrize("url", ["", "localhost:6379", "http://localhost", "redis://localhost:port"])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(InvalidArgumentError, match="redis_url must look like"):
        Link(url, timeout_s=1)

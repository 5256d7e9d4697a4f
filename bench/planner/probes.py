"""Small experiments beside a loaded board, for the costs that one board's total cannot tell apart."""

from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from bench.planner.calibration import Move, SortedCurve
from bench.population import Population, player_ids
from bench.stack import Stack
from sharding.link import Link
from sharding.shards import Shards

_CURVE_MEMBERS = 2**15
_CURVE_STEPS = 64
_MOVE_ROUNDS = 3
# Only for a benchmark that is killed before it can remove the key itself.
_SCRATCH_TTL_S = 600


class ShardSet(NamedTuple):
    """A shard's sorted set, and a blocking connection to its node."""

    node: Any
    key: str

    @property
    def members(self) -> int:
        return int(self.node.zcard(self.key))


async def shard_sets(stack: Stack, board: str) -> list[ShardSet]:
    async with aclosing(Link(stack.redis_url, timeout_s=10)) as link:
        prefixes = Shards(link, await stack.generation(board)).prefixes
    shards = (await stack.client.board_status(board)).shards
    return [ShardSet(stack.primaries[shard.node], f"{prefixes[shard.index]}sorted") for shard in shards]


def measure_curve(beside: ShardSet, population: Population) -> SortedCurve:
    """Grows a sorted set through one doubling of its hash table. Every later doubling has the same shape."""
    grown, readings = Population(2 * _CURVE_MEMBERS, population.distribution), []
    with _scratch_key(beside) as key:
        for indexes in grown.chunks(_CURVE_MEMBERS // _CURVE_STEPS):
            scores = dict(zip(player_ids(indexes), grown.scores(indexes).tolist(), strict=True))
            beside.node.pipeline(transaction=False).zadd(key, scores).expire(key, _SCRATCH_TTL_S).execute()
            if (members := int(indexes[-1]) + 1) > _CURVE_MEMBERS:
                readings.append(beside.node.memory_usage(key, samples=0) / members)
    return SortedCurve(members=_CURVE_MEMBERS, bytes_per_member=readings)


def measure_move(shard: ShardSet) -> Move:
    """Restores a copy on the same node, since a real MIGRATE would change the cluster's slots."""
    times_s = []
    for _ in range(_MOVE_ROUNDS):
        with _scratch_key(shard) as key:
            started = perf_counter()
            shard.node.restore(key, 1000 * _SCRATCH_TTL_S, shard.node.dump(shard.key))
            times_s.append(perf_counter() - started)
    return Move(members=shard.members, seconds=median(times_s))


@contextmanager
def _scratch_key(beside: ShardSet) -> Iterator[str]:
    """Has the board's prefix, so it is in the shard's slot and can be nobody else's."""
    key = f"{beside.key}:probe"
    try:
        yield key
    finally:
        beside.node.unlink(key)

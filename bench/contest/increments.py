"""The baseline: a sorted set for each contest, and a ZINCRBY for each entry that a ball changes.

It is given every advantage. Commands are worked out and encoded before the clock starts, go through
`redis-cli --pipe` to all primaries at once, and are neither durable nor atomic.
"""

from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from redis import RedisCluster

from bench.baselines.pipe import pipe
from bench.checks import WrongAnswerError
from bench.contest.plain import twentieths
from bench.contest.world import World
from coordinator.local import LocalCluster
from shardboard.contests.columns import Ints

_ENCODED_AT_ONCE = 500_000
_CHECKED = 100


class SortedSets:
    def __init__(self, cluster: LocalCluster, world: World, folder: Path) -> None:
        self._url = cluster.url
        self._world = world
        self._folder = folder
        self._prefixes: dict[str, str] = {}
        with closing(RedisCluster.from_url(self._url)) as redis:
            self.server_info = redis.info("server")
            for tag in count():
                node = redis.get_node_from_key(str(tag))  # type: ignore[no-untyped-call]
                self._prefixes.setdefault(node.name, f"{{{tag}}}:")
                if len(self._prefixes) == len(cluster.addresses):
                    break

    async def fill(self, tenths: Ints) -> None:
        await self._send("ZADD", tenths, 0, self._world.entries)

    async def apply(self, change: Ints, start: int, stop: int) -> tuple[int, float]:
        """Adds a ball's points to these entries. Returns the commands and the seconds that took."""
        return await self._send("ZINCRBY", change, start, stop)

    def check(self, tenths: Ints) -> None:
        """The baseline must have done the same job."""
        world, prefixes = self._world, list(self._prefixes.values())
        contests, teams = world.entrants(world.random.integers(0, world.entries, _CHECKED))
        with closing(RedisCluster.from_url(self._url)) as redis:
            for contest, team, score in zip(contests, teams, twentieths(world, tenths, teams), strict=True):
                key = f"{prefixes[contest % len(prefixes)]}{world.contest_ids[contest]}"
                if (found := redis.zscore(key, str(world.team_ids[team]))) != score:
                    raise WrongAnswerError(f"the baseline has {found} in place of {score} in {key}")

    async def _send(self, command: str, tenths: Ints, start: int, stop: int) -> tuple[int, float]:
        world, commands = self._world, 0
        paths = {node: self._folder / f"commands-{at}.resp" for at, node in enumerate(self._prefixes)}
        with ExitStack() as stack:
            files = [stack.enter_context(path.open("wb")) for path in paths.values()]
            for at in range(start, stop, _ENCODED_AT_ONCE):
                contests, teams = world.entrants(np.arange(at, min(at + _ENCODED_AT_ONCE, stop)))
                scores = twentieths(world, tenths, teams)
                for node, (file, prefix) in enumerate(zip(files, self._prefixes.values(), strict=True)):
                    rows = (contests % len(files) == node) & ((scores != 0) | (command == "ZADD"))
                    columns = world.contest_ids[contests[rows]], scores[rows], world.team_ids[teams[rows]]
                    file.write(_encoded(command, prefix, *columns))
                    commands += int(rows.sum())
        return commands, await pipe(paths)


def _encoded(command: str, prefix: str, *columns: Ints) -> bytes:
    contests, scores, teams = (pa.array(column).cast(pa.string()) for column in columns)
    parts = [f"*4\r\n${len(command)}\r\n{command}\r\n"]
    for argument in (pc.binary_join_element_wise(prefix, contests, ""), scores, teams):
        parts += ["$", pc.binary_length(argument).cast(pa.string()), "\r\n", argument, "\r\n"]
    return "".join(pc.binary_join_element_wise(*parts, "").to_pylist()).encode()

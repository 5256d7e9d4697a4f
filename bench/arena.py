"""The boards and sorted sets that `compare` measures. Each is loaded when first needed, and then reused."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

import numpy as np
from msgspec import Struct

from bench.baselines import pipe
from bench.baselines.pipe import SortedSet
from bench.baselines.unsharded import KEY, Unsharded
from bench.checks import WrongAnswerError
from bench.journal import Journal
from bench.load import load, settle
from bench.population import Distribution, Ints, Population
from bench.ratios import Comparison, Target
from bench.stack import Stack
from bench.subject import Subject, random_players
from coordinator.local import LocalCluster
from shardboard.limits import MAX_BATCH
from shardboard.types import Layout

SHARDS = 16


class CompareOptions(Struct, frozen=True, kw_only=True):
    players: int
    distribution: Distribution
    only: list[str]
    seconds: float
    rounds: int
    bulk_rounds: int
    workers: int
    baseline: str | None = None


class Arena(ExitStack):
    def __init__(self, stack: Stack, options: CompareOptions, journal: Journal) -> None:
        super().__init__()
        self.stack = stack
        self.options = options
        self.journal = journal
        self.population = Population(options.players, options.distribution)
        self.pool = random_players(self.population)
        self.loaded: list[Subject] = []
        """Hash boards of `SHARDS` shards that hold everyone."""
        self.bare_keys: list[SortedSet] = []
        self._unsharded: Unsharded | None = None

    def report(
        self,
        name: str,
        work: tuple[str, list[float]],
        baseline: tuple[str, list[float]],
        unit: str,
        target: Target | None,
    ) -> None:
        comparison = Comparison.of(*work, *baseline, unit, target)
        self.journal.add(name, comparison, *comparison.lines())

    def batches(self, *, shuffled: bool) -> Iterator[Ints]:
        if not shuffled:
            return self.population.chunks(MAX_BATCH)
        order = np.random.default_rng(self.population.seed).permutation(self.population.size)
        return (order[at : at + MAX_BATCH] for at in range(0, len(order), MAX_BATCH))

    async def empty_board(self) -> Subject:
        return Subject(self.stack, await self.stack.create_board("hash", SHARDS), self.population, self.pool)

    async def board(self) -> Subject:
        if not self.loaded:
            subject = await self.empty_board()
            await load(self.stack.client, subject.board, self.population)
            await settle(self.stack.client, subject.board)
            self.loaded.append(subject)
        return self.loaded[0]

    async def reshaped_board(self, layout: Layout, shards: int) -> Subject:
        """Uses up a loaded board, since resharding is quicker than loading."""
        await self.board()
        subject = self.loaded.pop()
        await self.stack.client.reshard(subject.board, layout=layout, shards=shards)
        await settle(self.stack.client, subject.board)
        await self.stack.await_freed()
        return subject

    async def sets_beside(self, board: str) -> list[SortedSet]:
        """Keys in the same slots as the board's shards, and so on the same nodes."""
        tags = (await self.stack.generation(board)).tags
        shards = (await self.stack.client.board_status(board)).shards
        return [SortedSet(s.node, f"bare:{{{tag}}}{s.index}") for s, tag in zip(shards, tags, strict=True)]

    async def pipe_bare_sets(self, sets: list[SortedSet], *, shuffled: bool) -> tuple[float, int]:
        """Replaces the bare sets. Returns the seconds that the pipe took, and the bytes it added."""
        for node, key in self.bare_keys:
            self.stack.primaries[node].unlink(key)
        files = pipe.encode(self.population, self.batches(shuffled=shuffled), sets, self.stack.folder)
        before_bytes = await self.stored_bytes()
        seconds = await pipe.pipe(files)
        self.bare_keys = sets
        self._check_size(sum(self.stack.primaries[node].zcard(key) for node, key in sets))
        return seconds, await self.stored_bytes() - before_bytes

    async def stored_bytes(self) -> int:
        """Redis's used_memory less its clients' buffers, once it has freed all that was deleted."""
        await self.stack.await_freed()
        return sum(
            info["used_memory"] - info["mem_clients_normal"] for info in self.stack.redis_info("memory")
        )

    async def unsharded(self) -> Unsharded:
        if not self._unsharded:
            server = self.enter_context(LocalCluster(self.stack.folder / "unsharded", primaries=0))
            sets = [SortedSet(server.addresses[0], KEY)]
            await pipe.pipe(
                pipe.encode(self.population, self.batches(shuffled=False), sets, self.stack.folder)
            )
            self._unsharded = self.enter_context(closing(Unsharded(server.url)))
            self._check_size(self._unsharded.redis.zcard(KEY))
        return self._unsharded

    def _check_size(self, members: int) -> None:
        if members != self.population.size:
            raise WrongAnswerError(f"the pipe loaded {members:,} of {self.population.size:,} players")

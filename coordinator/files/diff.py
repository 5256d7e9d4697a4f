"""Compares a board with the sorted sets of a live Redis, while both take writes.

A write reaches the two sides at different moments, so a first look only gives suspects. A suspect is cleared
as soon as the sides agree, and reported once both sides have held still for a while and yet differ.
"""

import asyncio
import math
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, aclosing
from decimal import Decimal
from typing import NamedTuple, TypeAlias

import pyarrow as pa
from msgspec import Struct

from coordinator.files.loading import iterate_in_thread
from coordinator.files.opening import scratch_file
from coordinator.files.rows import of_member
from coordinator.files.score_cells import score_units
from coordinator.files.sorter import Sorter
from coordinator.files.zsets import SortedSets
from shardboard.columns import scores_from_units
from shardboard.errors import ShardboardError
from shardboard.limits import MAX_BATCH
from shardboard.operations import OnProgress, Operations
from shardboard.types import Board, Progress, Score

ROUNDS = 5
_LOOKS_IN_A_ROUND = 10
_SPILLED = pa.schema({"player": pa.string(), "source": pa.float64(), "units": pa.int64()})


class Difference(Struct, frozen=True):
    """A score is None on the side that lacks the player. A `problem` says why not to copy the score."""

    player_id: str | None
    redis: Score | None
    board: Score | None
    problem: str | None = None


class _Reading(NamedTuple):
    source: float | None
    units: int | None


_Readings: TypeAlias = dict[str, _Reading]


class _Suspects:
    """Kept on disk, because before an import every player is one."""

    def __init__(self, files: ExitStack) -> None:
        self._sorter = Sorter("player", scratch_file(files))
        self.count = 0

    def add(self, readings: _Readings) -> None:
        if readings:
            self.count += len(readings)
            self._sorter.add(
                pa.record_batch([list(readings), *zip(*readings.values(), strict=True)], _SPILLED)
            )

    def batches(self) -> Iterator[_Readings]:
        """In order of id, and each player once."""
        batch: _Readings = {}
        for rows in self._sorter.sorted():
            for player, source, units in zip(*(column.to_pylist() for column in rows.columns), strict=True):
                if len(batch) == MAX_BATCH and player not in batch:
                    yield batch
                    batch = {}
                batch[player] = _Reading(source, units)
        if batch:
            yield batch


class Diff:
    def __init__(
        self, api: Operations, board: Board, sets: SortedSets, *, round: bool, wait_s: float
    ) -> None:
        self._api = api
        self._board = board
        self._sets = sets
        self._round = round
        self._wait_s = wait_s
        self._scale = 10**board.decimals
        self.members = 0
        """How many the sorted sets had at the start."""

    async def differences(self, on_progress: OnProgress = None) -> AsyncGenerator[Difference, None]:
        """Progress comes as the job `compare`, in players read from either side."""
        self.members, done = await self._sets.size(), 0

        def advance(players: int) -> None:
            nonlocal done
            done += players
            if on_progress:
                on_progress(
                    Progress(job="compare", done=done, total=max(done, self.members + self._board.players))
                )

        with ExitStack() as files:
            suspects = _Suspects(files)
            async with aclosing(self._api.export(self._board.name)) as chunks:
                async for entries in chunks:
                    suspects.add(await self._only_on_board({e.player_id: e.score for e in entries}))
                    advance(len(entries))
            async for members in self._sets.scan():
                for member, reason in members.unfit.items():
                    yield Difference(None, None, None, of_member(member, reason))
                found = zip(
                    members.players, members.scores, await self._on_board(members.players), strict=True
                )
                suspects.add(
                    {p: _Reading(score, units) for p, score, units in found if not self._agree(score, units)}
                )
                advance(len(members.players))

            for rounds_left in reversed(range(ROUNDS)):
                if not suspects.count:
                    return
                await asyncio.sleep(self._wait_s)
                waiting, suspects = suspects, _Suspects(files)
                async for earlier in iterate_in_thread(waiting.batches()):
                    still, moving = await self._look_again(earlier)
                    for player, reading in (still if rounds_left else still | moving).items():
                        yield self._difference(player, reading, is_moving=player in moving)
                    suspects.add(moving)

    async def _only_on_board(self, scores: dict[str, Score]) -> _Readings:
        players = list(scores)
        for key in self._sets.keys:
            found = await self._sets.scores(key, players)
            players = [player for player, score in zip(players, found, strict=True) if score is None]
        return {player: _Reading(None, int(scores[player] * self._scale)) for player in players}

    async def _look_again(self, earlier: _Readings) -> tuple[_Readings, _Readings]:
        """Returns the players who differ and have not changed, and those who differ but have changed.

        A busy player's score may always be on its way to the board. So it is enough that the board shows any
        of the scores that Redis had during a few quick looks.
        """
        still: _Readings = {}
        moving, seen = earlier, {player: set[float | None]() for player in earlier}
        for look in range(_LOOKS_IN_A_ROUND):
            players, moving = list(moving), {}
            in_redis, on_board = await self._in_redis(players), await self._on_board(players)
            for player, reading in zip(players, map(_Reading, in_redis, on_board), strict=True):
                seen[player].add(reading.source)
                if not any(self._agree(score, reading.units) for score in seen[player]):
                    (still if not look and reading == earlier[player] else moving)[player] = reading
        return still, moving

    async def _in_redis(self, players: list[str]) -> list[float | None]:
        """For a player who is in several keys, the score that an import would take."""
        by_key = [await self._sets.scores(key, players) for key in self._sets.keys]
        held = ([score for score in scores if score is not None] for scores in zip(*by_key, strict=True))
        if self._board.keep == "best":
            return [(max if self._board.order == "desc" else min)(scores, default=None) for scores in held]
        return [scores[-1] if scores else None for scores in held]

    async def _on_board(self, players: list[str]) -> list[int | None]:
        found: list[int | None] = []
        for at in range(0, len(players), MAX_BATCH):
            # An estimated rank costs the least, and its score is exact.
            standings = await self._api.rank_columns(self._board.name, players[at : at + MAX_BATCH], "approx")
            for error in standings.errors.values():
                raise error
            found += standings.score_units
            for absent in standings.absent:
                found[at + absent] = None
        return found

    def _agree(self, score: float | None, units: int | None) -> bool:
        if score is None or units is None:
            return score is units
        return score == units / self._scale or (self._round and self._as_units(score) == units)

    def _as_units(self, score: float) -> int | str:
        """Or else why the board cannot hold the score."""
        if math.isinf(score):
            return "the score is infinite"
        try:
            return score_units(repr(score), self._board.decimals, round=self._round)
        except ShardboardError as error:
            return str(error)

    def _difference(self, player: str, reading: _Reading, *, is_moving: bool) -> Difference:
        problem = "kept changing, and never agreed" if is_moving else None
        in_redis: Score | None = None
        if reading.source is not None:
            units = self._as_units(reading.source)
            if isinstance(units, int):
                in_redis = self._score(units)
            else:
                problem, in_redis = (
                    units,
                    Decimal(repr(reading.source)) if math.isfinite(reading.source) else None,
                )
        return Difference(
            player, in_redis, None if reading.units is None else self._score(reading.units), problem
        )

    def _score(self, units: int) -> Score:
        return scores_from_units([units], self._board.decimals)[0]

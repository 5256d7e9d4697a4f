"""The calls to one board. Each is entered in the board's history, and each answer is checked against it."""

from collections.abc import Awaitable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from bench.faults.checks import Check, falls
from bench.faults.history import LAST_SEASON, ROLLING, SEASON, WINDOWS, Change, History, View, player_id
from bench.faults.rig import Caller
from bench.faults.singles import submit_singly
from bench.faults.tally import Tally
from bench.population import Ints
from shardboard import Event, FailedPreconditionError, ShardboardError, SubmitResult, UnavailableError
from shardboard.types import Layout, Mode

_SHARDS = 6
_EACH_SIDE = 2
_ROLLING_DAYS = 30
_SEGMENT_KEY, _SEGMENT_VALUE = "league", "pro"
_SEGMENT_SHARE = 0.6


class Shape(NamedTuple):
    name: str
    layout: Layout
    players: int
    has_views: bool


class Batch(NamedTuple):
    change: Change
    events: list[Event]


class Board:
    def __init__(self, shape: Shape, rng: np.random.Generator, tally: Tally) -> None:
        self.name, self.layout, self.players, self._has_views = shape
        self._tally = tally
        self._batches = self._season = 0
        self.exact_top = self.players // 10 if self.layout == "tiered" else self.players
        modes: list[Mode] = ["exact", "auto", "auto"] if self.layout == "tiered" else ["exact"]
        self._exact_modes = cycle(modes)
        self.views = [View(w, s) for w in WINDOWS for s in (False, True)] if self._has_views else [View()]
        # The scores have a long tail, and a fifth of the players are in one tie.
        start = (rng.lognormal(10, 1, self.players) * (rng.random(self.players) > 0.2)).astype(np.int64)
        in_segment = (rng.random(self.players) < _SEGMENT_SHARE) & self._has_views
        self.history = History(start, in_segment, len(WINDOWS) if self._has_views else 1)

    async def create(self, via: Caller) -> None:
        """The first scores are too old for any window, so the windows grow under faults."""
        await via.client.create_board(
            self.name,
            layout=self.layout,
            shards=_SHARDS,
            exact_top=self.exact_top,
            rolling_days=_ROLLING_DAYS if self._has_views else None,
        )
        long_ago = datetime.now(UTC) - timedelta(days=2 * _ROLLING_DAYS) if self._has_views else None
        rows = enumerate(zip(self.history.scores[0].tolist(), self.history.in_segment[0], strict=True))
        events = [
            Event(player_id=player_id(p), value=score, time=long_ago, segments=_segments(joins or None))
            for p, (score, joins) in rows
        ]
        _results(await via.client.submit_many(self.name, events))
        for _ in (LAST_SEASON, SEASON):
            await self.start_season(via)

    async def start_season(self, via: Caller) -> None:
        if self._has_views:
            await via.client.start_season(self.name, f"s{self._season + 1}")
            self._season += 1
            self.history.start_season()
            self._tally.counts["seasons"] += 1

    def new_batch(self, players: Ints, steps: Ints, in_segment: bool | None = None) -> Batch:
        """Events for distinct players. A step is the distance that an event moves its player."""
        self._batches += 1
        event_id, deltas = f"e{self._batches}", np.where(falls(players), -steps, steps)
        events = [
            Event(player_id=player_id(p), delta=delta, event_id=event_id, segments=_segments(in_segment))
            for p, delta in zip(players.tolist(), deltas.tolist(), strict=True)
        ]
        return Batch(self.history.add(f"event {event_id}", players, deltas, in_segment), events)

    async def submit(self, via: Caller, batch: Batch, *, one_by_one: bool = False) -> bool | None:
        """Returns whether the batch is visible, or None if its fate is unknown."""
        visible = None

        async def call() -> None:
            nonlocal visible
            check = self._check(via, View())
            send = partial(submit_singly, via.client) if one_by_one else via.client.submit_many
            results = _results(await send(self.name, batch.events))
            visible = all(result.visible for result in results)
            batch.change.record(f"answered by {via.name}, visible={visible}")
            check.results(batch.change, results)
            if np.isinf(batch.change.acknowledged_at):
                self._tally.counts["events"] += len(results)
            batch.change.acknowledge(visible=visible)

        batch.change.record(f"sent to {via.name}")
        await self._tally.answered(call(), self._where(via, View()), "unknown")
        return visible

    async def moderate(self, via: Caller, change: Change, action: Awaitable[bool]) -> bool:
        """Returns whether the action was answered. The answer does not say whether Redis has it."""

        async def call() -> None:
            if not await action and len(change.diary) == 1:
                self._tally.note("wrong", f"{self._where(via, View())}: {change} changed nothing")
            change.record(f"answered by {via.name}")
            change.acknowledge(visible=False)
            self._tally.counts[f"{change.what}s"] += 1

        change.record(f"sent to {via.name}")
        return await self._tally.answered(call(), self._where(via, View()), "unknown")

    async def rank(self, via: Caller, view: View, players: Ints, mode: Mode) -> bool:
        async def call() -> None:
            check, ids = self._check(via, view), map(player_id, players.tolist())
            window, segment = self.window_name(view.window), _segment_name(view)
            standings = await via.client.ranks(self.name, ids, mode=mode, window=window, segment=segment)
            check.standings(players, standings)
            # A tiered board may estimate a leader's rank while it refills a shard and has no table of counts.
            must_be_exact = mode == "exact" and self.layout != "tiered"
            if must_be_exact and not all(standing.exact for standing in standings if standing):
                self._tally.note("wrong", f"{self._where(via, view)}: an exact rank came as an estimate")

        return await self._read(via, view, call())

    async def page(self, via: Caller, view: View, first_row: int, rows: int) -> bool:
        async def call() -> None:
            check, window, segment = (
                self._check(via, view),
                self.window_name(view.window),
                _segment_name(view),
            )
            page = await via.client.top(
                self.name, rows, from_rank=first_row, fresh=True, window=window, segment=segment
            )
            check.page(page, first_row, rows)
            if not page.exact:
                raise FailedPreconditionError("the page was cut short")

        return await self._read(via, view, call())

    async def neighbours(self, via: Caller, view: View, player: int) -> bool:
        async def call() -> None:
            check, window, segment = (
                self._check(via, view),
                self.window_name(view.window),
                _segment_name(view),
            )
            standing = await via.client.rank(
                self.name, player_id(player), around=_EACH_SIDE, window=window, segment=segment
            )
            check.neighbours(player, standing, _EACH_SIDE)

        return await self._read(via, view, call())

    async def export(self, via: Caller, view: View) -> bool:
        async def call() -> None:
            check, window, segment = (
                self._check(via, view),
                self.window_name(view.window),
                _segment_name(view),
            )
            chunks = via.client.export(self.name, window=window, segment=segment)
            check.export([entry async for chunk in chunks for entry in chunk])

        return await self._tally.answered(call(), self._where(via, view))

    async def verify(self, via: Caller) -> bool:
        async def call() -> None:
            for example in (await via.client.verify(self.name)).examples:
                self._tally.note("wrong", f"{self._where(via, View())}: verify says {example}")

        return await self._tally.answered(call(), self._where(via, View()))

    def exact_mode(self) -> Mode:
        """A tiered board ranks its leaders in mode `auto`, and needs its table of counts in mode `exact`."""
        return next(self._exact_modes)

    def window_name(self, window: int) -> str | None:
        seasons = {SEASON: f"season:s{self._season}", LAST_SEASON: f"season:s{self._season - 1}"}
        return {ROLLING: "rolling", **seasons}.get(window)

    async def _read(self, via: Caller, view: View, call: Awaitable[None]) -> bool:
        async def unless_refilling() -> None:
            try:
                await call
            except FailedPreconditionError as error:
                if self.layout != "tiered":
                    raise
                raise UnavailableError(str(error)) from None

        return await self._tally.answered(unless_refilling(), self._where(via, view))

    def _check(self, via: Caller, view: View) -> Check:
        return Check(self.history, self._tally, view, self._where(via, view))

    def _where(self, via: Caller, view: View) -> str:
        names = self.name, self.window_name(view.window), _segment_name(view)
        return f"{' '.join(filter(None, names))} through {via.name}"


def _segments(in_segment: bool | None) -> dict[str, str] | None:
    return None if in_segment is None else {_SEGMENT_KEY: _SEGMENT_VALUE if in_segment else ""}


def _segment_name(view: View) -> str | None:
    return f"{_SEGMENT_KEY}={_SEGMENT_VALUE}" if view.in_segment else None


def _results(outcomes: list[SubmitResult | ShardboardError]) -> list[SubmitResult]:
    for outcome in outcomes:
        if isinstance(outcome, ShardboardError):
            raise outcome
    return [outcome for outcome in outcomes if isinstance(outcome, SubmitResult)]

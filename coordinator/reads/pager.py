"""Lists parts of the standings: pages, a player's neighbours, and the entry at a rank."""

from functools import partial
from time import monotonic
from typing import NamedTuple

from msgspec.structs import replace

from coordinator.context import Context
from coordinator.model.cursors import decode_cursor, encode_cursor
from coordinator.reads.count_table import CountTable
from coordinator.reads.estimator import Estimator
from coordinator.reads.listings import Listings, Question
from coordinator.reads.ranker import below_the_top
from coordinator.reads.source import Source
from histogram import counts
from shardboard.coalesce import Coalescer
from shardboard.errors import InvalidArgumentError, UnavailableError
from shardboard.limits import MAX_PAGE
from shardboard.types import Entry, Page, Standing
from sharding.hashed import HashLayout
from sharding.keys import START, Point, just_after
from sharding.layout import Guess, Standings
from sharding.merge import Window

_SLACK_ROWS = (0, 256, 4_096, 32_768)
_RANKS_PER_SEARCH = 10
"""The search for a row costs the shards about as much as this many exact ranks."""


class BeyondHorizonError(Exception):
    """The player may be in a tiered board's top, but cannot be listed until a shard has been refilled."""


class _Top(NamedTuple):
    window: Window
    limit: int
    read_at: float
    pages: dict[int, Page]


class Pager:
    def __init__(self, context: Context, source: Source, estimator: Estimator, table: CountTable) -> None:
        self._estimator = estimator
        self._table = table
        self._source = source
        self._rules = source.projection.state.rules
        self._cache_s = context.settings.top_cache_s
        self._top: _Top | None = None
        self._top_reads = Coalescer(self._read_top, max_batch=2**20, max_queued=context.settings.max_queued)
        self._listings = Listings(context, source)

    async def aclose(self) -> None:
        await self._top_reads.aclose()
        await self._listings.aclose()

    async def top(self, limit: int, *, fresh: bool) -> Page:
        oldest = monotonic() - (0 if fresh else self._cache_s)
        top = self._cached(limit, oldest) or await self._top_reads.submit((limit, oldest))
        if limit not in top.pages:
            if sum(top.pages) > MAX_PAGE:
                top.pages.clear()
            top.pages[limit] = self._page(top.window, 0, limit)
        return top.pages[limit]

    def _cached(self, limit: int, oldest: float) -> _Top | None:
        top = self._top
        return top if top and top.limit >= limit and top.read_at > oldest else None

    async def _read_top(self, requests: list[tuple[int, float]]) -> list[_Top]:
        """Checks the cache again, because the read that these callers queued behind may have filled it."""
        limit, oldest = map(max, zip(*requests, strict=True))
        if not (top := self._cached(limit, oldest)):
            read_at = monotonic()
            # This one read serves everyone, so it must not wait or be refused in a flood of other listings.
            window = await self._source.query(lambda layout: layout.window(START, 0, limit + 1))
            top = self._top = _Top(await self._with_total(window), limit, read_at, {})
        return [top] * len(requests)

    async def from_cursor(self, cursor: str, limit: int) -> Page:
        anchor, forward, packing = decode_cursor(self._source.projection.state.cursor_secret, cursor)
        if packing > len(formers := self._source.first_state.formers):
            (await self._source.projection.refresh()).check_rules_of(self._source.first_state)
            raise InvalidArgumentError(
                "the cursor is from after the backup that the ledger was restored from"
            )
        if packing < len(formers):
            anchor = formers[packing].conversion.point(anchor)
        before, after = (0, limit + 1) if forward else (limit, 1)
        window = await self._read(lambda layout: layout.window(anchor, before, after), limit)
        tiered = self._source.projection.state.active.layout == "tiered"
        if tiered and window.start + window.anchor_index > self._rules.exact_top:
            raise below_the_top(self._rules.exact_top)
        return self._page(window, 0, limit if forward else window.anchor_index, anchor)

    async def from_rank(self, rank: int, limit: int) -> Page:
        async def ask(layout: Standings) -> Window:
            unlisted = layout.is_tiered and rank > self._rules.exact_top
            if unlisted and rank <= (await self._source.projection.refresh()).players:
                raise below_the_top(self._rules.exact_top)
            found = await self._window_by_counts(layout, rank - 1, limit + 1)
            return found or await _window_from(layout, rank - 1, limit + 1, self._estimator.guess_key)

        window = await self._read(ask, limit)
        first = max(0, rank - 1 - window.start)
        return self._page(window, first, first + limit)

    async def _window_by_counts(self, layout: Standings, position: int, count: int) -> Window | None:
        """The table of counts spares the search. It only says where to look: the shards give the answer."""
        if not isinstance(layout, HashLayout) or layout.is_tiered or position <= layout.rows_without_search:
            return None
        if (runs := await self._table.current()) is None:
            self._table.note_ranks_from_shards(_RANKS_PER_SEARCH)
            return None
        tie = counts.tie_near(runs, position)
        return await layout.rows_near(position, count, *tie) if tie else None

    async def around(self, player: str, each_side: int) -> Standing | None:
        try:
            window = await self._read(partial(self._window_around, player=player, k=each_side), 2 * each_side)
        except _AbsentError:
            return None
        at, size = window.anchor_index, 2 * each_side + 1
        if at >= len(window.points):
            raise BeyondHorizonError
        first = max(0, min(at - each_side, len(window.points) - size))
        entries = self._entries(window, first, first + size)
        me = entries[at - first]
        return Standing(
            score=me.score,
            rank=me.rank,
            total=window.total or 0,
            exact=window.exact,
            rank_low=me.rank,
            rank_high=me.rank,
            player_id=player,
            subscore=me.subscore,
            time=me.time,
            neighbours=entries,
        )

    async def _window_around(self, layout: Standings, player: str, k: int) -> Window:
        key = await layout.key_of(player)
        if key is None:
            raise _AbsentError
        me = key, player
        window = await layout.window(me, k, k + 1, self._estimator.guess_reach(key, k))
        if len(window.points) <= 2 * k or window.points[k] != me:  # at an end, one side makes up the rows
            window = await layout.window(me, 2 * k, 2 * k + 1)
        if window.start + window.anchor_index >= self._rules.exact_top and layout.is_tiered:
            raise below_the_top(self._rules.exact_top)
        at = window.anchor_index
        if window.points[at : at + 1] == [me] or (at >= len(window.points) and not window.exact):
            return window
        # A write moved the player between the two reads. Show them where the first one found them.
        earlier, later = (
            [p for p in part if p[1] != player] for part in (window.points[:at], window.points[at:])
        )
        points = [*earlier, me, *later]
        first_rank = window.first_rank if window.points[:1] == points[:1] else window.start + 1
        return replace(window, points=points, anchor_index=len(earlier), first_rank=first_rank)

    async def _read(self, question: Question, rows: int) -> Window:
        return await self._with_total(await self._listings.ask(question, rows))

    async def _with_total(self, window: Window) -> Window:
        if window.total is None:
            window.total = (await self._source.projection.refresh()).players
        return window

    def _entries(self, window: Window, first: int, end: int) -> tuple[Entry, ...]:
        return tuple(self._rules.entries(window.points[first:end], window.ranks()[first:end]))

    def _page(self, window: Window, first: int, end: int, anchor: Point | None = None) -> Page:
        """An empty page keeps the `anchor` it came from, so that a reader can still turn back."""
        points, secret = window.points[first:end], self._source.projection.state.cursor_secret
        view, cursor = (
            self._source.projection.state.view,
            partial(encode_cursor, secret, packing=len(self._source.first_state.formers)),
        )
        low, high = (points[0], just_after(points[-1])) if points else (anchor, anchor)
        whole = window.exact or len(window.points) >= end
        more = len(window.points) > end or not window.exact
        return Page(
            entries=self._entries(window, first, end),
            total=window.total or 0,
            next_cursor=cursor(high, forward=True) if high and more else None,
            prev_cursor=cursor(low, forward=False) if low and window.start + first else None,
            exact=whole,
            window=(view and view.window) or None,
        )


async def _window_from(layout: Standings, position: int, count: int, guess: Guess) -> Window:
    """Writes can shift rows between the search and the listing, so a miss is retried with more rows."""
    for slack in _SLACK_ROWS:
        anchor, offset = await layout.locate(position, guess)
        after = max(0, offset + count + slack)
        window = await layout.window(anchor, max(0, slack - offset), after)
        listing_ended = len(window.points) - window.anchor_index < after
        reaches = window.start + len(window.points) >= position + count
        if window.start <= position and (reaches or listing_ended):
            return window
    if layout.is_tiered:
        return replace(window, points=[], exact=False)
    raise UnavailableError("the standings are changing too fast to find that row")


class _AbsentError(Exception):
    pass

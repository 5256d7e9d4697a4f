"""`Coordinator`'s pages, ranks and exports, of any view."""

from collections.abc import AsyncGenerator
from contextlib import suppress

from msgspec.structs import replace

from coordinator.commit.submissions import check_batch_size
from coordinator.model.rules import check_choice, check_count
from coordinator.model.state import UNWRITTEN, existing
from coordinator.reads import scores
from coordinator.reads.metadata import standing_with_metadata, with_metadata
from coordinator.reads.pager import BeyondHorizonError
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from shardboard import limits
from shardboard.columns import ALL_TIME, EventColumns, ResultColumns, StandingColumns, View
from shardboard.errors import InvalidArgumentError, ResourceExhaustedError, ShardboardError
from shardboard.events import check_id, checked_ids
from shardboard.profiles import entries_with, standing_with
from shardboard.types import Entry, Mode, Number, Page, ScoreStanding, Standing

_MAX_RANK = 2**53
_MAX_EXPORTS = 4
_EXPORT_CHUNK = 5_000


class Reads(Running):
    _exports = 0

    async def top(
        self,
        board: str,
        limit: int = 10,
        *,
        cursor: str | None = None,
        from_rank: int | None = None,
        fresh: bool = False,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
        metadata: bool = False,
    ) -> Page:
        check_count("limit", limit, 1, limits.MAX_PAGE)
        if cursor is not None and from_rank is not None:
            raise InvalidArgumentError("give a cursor or from_rank, not both")
        if from_rank is not None:
            check_count("from_rank", from_rank, 1, _MAX_RANK)

        async def read(b: OpenBoard) -> Page:
            if cursor is not None:
                page = await b.pager.from_cursor(cursor, limit)
            else:
                page = await (
                    b.pager.from_rank(from_rank, limit) if from_rank else b.pager.top(limit, fresh=fresh)
                )
            if not metadata:
                return page
            entries = await with_metadata(self._context.ledger, b.projection.state, page.entries)
            return replace(page, entries=tuple(entries))

        page = await self._boards.read(board, View(window, segment), read)
        if not profiles:
            return page
        found = await self.get_profiles(board, [entry.player_id for entry in page.entries])
        return replace(page, entries=entries_with(found, page.entries))

    async def rank(
        self,
        board: str,
        player_id: str,
        *,
        mode: Mode = "auto",
        around: int | None = None,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
        metadata: bool = False,
    ) -> Standing | None:
        check_id(player_id)
        check_choice("mode", mode, Mode)
        view = View(window, segment)
        if around is None:
            (standing,) = await self._rank_rows(board, [player_id], mode, view)
        else:
            check_count("around", around, 0, limits.MAX_AROUND)
            try:
                standing = await self._boards.read(board, view, lambda b: b.pager.around(player_id, around))
            except BeyondHorizonError:
                (standing,) = await self._rank_rows(board, [player_id], "exact", view)
                standing = standing and replace(standing, exact=False, neighbours=())
        if standing and metadata:
            found, ledger = standing, self._context.ledger
            standing = await self._boards.read(
                board, view, lambda b: standing_with_metadata(ledger, b.projection.state, found)
            )
        if not (standing and profiles):
            return standing
        players = [entry.player_id for entry in standing.neighbours or ()] or [player_id]
        return standing_with(await self.get_profiles(board, players), standing)

    async def rank_columns(
        self, board: str, player_ids: list[str], mode: Mode, view: View = ALL_TIME
    ) -> StandingColumns:
        check_choice("mode", mode, Mode)
        check_batch_size(len(player_ids))
        players = checked_ids(player_ids)
        return await self._boards.read(board, view, lambda b: b.ranker.rank_players(players, mode))

    async def _add_standings(self, board: str, events: EventColumns, result: ResultColumns) -> None:
        """The events are committed, so a failed read must not fail the call. It leaves the standings out."""
        wanted = [at for at, asks in enumerate(events.standing) if asks and at not in result.errors]
        if wanted and result.visible:
            with suppress(ShardboardError):
                players = [events.player_ids[at] for at in wanted]
                result.ranked, result.standings = wanted, await self.rank_columns(board, players, "auto")

    async def rank_for_score(
        self,
        board: str,
        score: Number,
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
    ) -> ScoreStanding:
        check_choice("mode", mode, Mode)
        return await self._boards.read(
            board, View(window, segment), lambda b: scores.rank_for_score(b, score, mode)
        )

    async def score_for_rank(
        self,
        board: str,
        rank: int | None = None,
        *,
        top_percent: Number | None = None,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
    ) -> ScoreStanding | None:
        check_choice("mode", mode, Mode)
        if (rank is None) == (top_percent is None):
            raise InvalidArgumentError("give either a rank or a top_percent")

        async def ask(b: OpenBoard) -> ScoreStanding | None:
            wanted = rank if top_percent is None else await scores.rank_at_percent(b, top_percent)
            check_count("rank", wanted, 1, _MAX_RANK)
            return await scores.score_for_rank(b, wanted or 0, mode)

        return await self._boards.read(board, View(window, segment), ask)

    async def export(
        self, board: str, *, window: str | None = None, segment: str | None = None, metadata: bool = False
    ) -> AsyncGenerator[list[Entry], None]:
        state = await self._boards.read(board, View(window, segment), lambda b: b.projection.refresh())
        if self._exports >= _MAX_EXPORTS:
            raise ResourceExhaustedError(f"{_MAX_EXPORTS} exports are running already")
        self._exports += 1
        try:
            async with self._context.ledger.sorted_copy(state.id) as standings:
                if state.id != UNWRITTEN:
                    state = existing(standings.state)
                row, rank, last_key = 0, 0, None
                while points := await standings.next_points(_EXPORT_CHUNK):
                    ranks = []
                    for key, _ in points:
                        row += 1
                        if key != last_key:
                            rank, last_key = row, key
                        ranks.append(rank)
                    entries = state.rules.entries(points, ranks)
                    yield await with_metadata(self._context.ledger, state, entries) if metadata else entries
        finally:
            self._exports -= 1

"""The operations that `AsyncClient` and the in-process `Coordinator` both offer."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, TypeAlias

from shardboard.columns import ALL_TIME, EventColumns, ResultColumns, StandingColumns, View
from shardboard.errors import ShardboardError
from shardboard.events import Row, checked_ids, event_row, rows_to_columns
from shardboard.limits import MAX_BATCH
from shardboard.player_operations import PlayerOperations
from shardboard.profiles import standing_with
from shardboard.types import (
    Board,
    BoardStatus,
    Bounds,
    Entry,
    Event,
    Finding,
    Keep,
    Layout,
    Mode,
    Number,
    Order,
    Page,
    Period,
    Profile,
    Progress,
    Rebalance,
    ScoreStanding,
    Standing,
    Status,
    SubmitResult,
    Ties,
    Verification,
)
from shardboard.view_operations import ViewOperations

if TYPE_CHECKING:
    from shardboard.contests.operations import ContestOperations

OnProgress: TypeAlias = Callable[[Progress], None] | None


class Operations(ViewOperations, PlayerOperations):
    """A read's `window` is daily, weekly, monthly, season or rolling for the current one, or a full name
    such as daily:2026-10-10; None is all-time. Its `segment` is a name such as region=eu.
    """

    @property
    @abstractmethod
    def contests(self) -> "ContestOperations":
        """Fantasy matches and their contests."""

    @abstractmethod
    async def create_board(
        self,
        name: str,
        *,
        layout: Layout = "hash",
        shards: int = 16,
        order: Order = "desc",
        keep: Keep = "latest",
        ties: Ties = "shared",
        subscore_order: Order | None = None,
        decimals: int = 0,
        max_score: Number | None = None,
        epoch: datetime | None = None,
        exact_top: int = 100_000,
        windows: Iterable[Period] = (),
        timezone: str = "UTC",
        grace_s: int = 300,
        rolling_days: int | None = None,
        season: str | None = None,
        bounds: Bounds | None = None,
    ) -> Board:
        """Creates a board. Only `layout`, `shards`, `season` and `bounds` can change later."""

    @abstractmethod
    async def get_board(self, board: str) -> Board: ...

    @abstractmethod
    async def list_boards(self) -> list[Board]: ...

    @abstractmethod
    async def delete_board(self, board: str) -> Board:
        """Deletes a board with its scores, and returns it as it was."""

    @abstractmethod
    async def board_status(self, board: str) -> BoardStatus:
        """Each shard's node, size and state, and the jobs in progress."""

    @abstractmethod
    async def status(self) -> Status: ...

    @abstractmethod
    async def doctor(self) -> list[Finding]:
        """What is wrong with the Redis nodes and the shards, errors first. Takes a second or two."""

    async def submit(
        self,
        board: str,
        player_id: str,
        *,
        delta: Number | None = None,
        value: Number | None = None,
        event_id: str | None = None,
        time: datetime | None = None,
        subscore: int | None = None,
        segments: Mapping[str, str] | None = None,
    ) -> SubmitResult:
        """Records one event, and returns once the ledger has it. Makes an `event_id` if given none."""
        row = event_row(player_id, delta, value, event_id, time, subscore, segments)
        return await self._submit_row(board, row)

    async def submit_many(
        self, board: str, events: Iterable[Event], *, backfill: bool = False
    ) -> list[SubmitResult | ShardboardError]:
        """Records events in order. A refused one gives its error in place and spares the rest.

        `backfill` is for history: it counts in closed windows too, and not against `events_per_minute`.
        """
        outcomes: list[Row | ShardboardError] = []
        for e in events:
            try:
                outcomes.append(
                    event_row(e.player_id, e.delta, e.value, e.event_id, e.time, e.subscore, e.segments)
                )
            except ShardboardError as error:
                outcomes.append(error)
        rows = [row for row in outcomes if isinstance(row, tuple)]
        results = iter(await self._submit_rows(board, rows, backfill=backfill))
        return [next(results) if isinstance(row, tuple) else row for row in outcomes]

    @abstractmethod
    async def remove(self, board: str, player_id: str) -> bool:
        """Takes a player out of all-time and the open windows. Returns whether they were on the board."""

    @abstractmethod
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
    ) -> Page:
        """A page from the top, from a cursor, or from row `from_rank` of the standings.

        The page from the top may be up to a second old, unless `fresh`.
        """

    @abstractmethod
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
    ) -> Standing | None:
        """A player's standing, or None if absent. `around=k` adds 2k + 1 neighbours."""

    async def ranks(
        self,
        board: str,
        player_ids: Iterable[str],
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> list[Standing | None]:
        """Standings in the order asked, with None for an absent player."""
        ids = checked_ids(player_ids)
        standings = await self._rank_rows(board, ids, mode, View(window, segment))
        if not profiles:
            return standings
        found: dict[str, Profile] = {}
        for at in range(0, len(ids), MAX_BATCH):
            found |= await self.get_profiles(board, ids[at : at + MAX_BATCH])
        return [standing and standing_with(found, standing) for standing in standings]

    @abstractmethod
    async def rank_for_score(
        self,
        board: str,
        score: Number,
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
    ) -> ScoreStanding:
        """Where a score would stand, before any tie-breaker."""

    @abstractmethod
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
        """The score it takes to reach a rank or a top percentage. None if the board is shorter than that."""

    @abstractmethod
    def export(
        self, board: str, *, window: str | None = None, segment: str | None = None
    ) -> AsyncGenerator[list[Entry], None]:
        """The whole standings as of one instant, in order and in chunks, on any layout."""

    @abstractmethod
    async def verify(self, board: str, *, on_progress: OnProgress = None) -> Verification:
        """Compares Redis with the ledger, player by player."""

    @abstractmethod
    async def rebuild(self, board: str, *, in_place: bool = False, on_progress: OnProgress = None) -> Board:
        """Builds the shards again from the ledger, beside the ones in use.

        `in_place` needs no spare memory, but reads are unavailable until it ends.
        """

    @abstractmethod
    async def reshard(
        self,
        board: str,
        *,
        layout: Layout | None = None,
        shards: int | None = None,
        on_progress: OnProgress = None,
    ) -> Board:
        """Changes the layout or the shard count under live traffic, and returns after the switch."""

    @abstractmethod
    async def rebalance(
        self, board: str, *, dry_run: bool = False, on_progress: OnProgress = None
    ) -> Rebalance:
        """Evens out the bands of a range board."""

    # Not public API: the batch forms that the calls above and the servers are built on.

    @abstractmethod
    async def submit_columns(self, board: str, events: EventColumns) -> ResultColumns: ...

    @abstractmethod
    async def rank_columns(
        self, board: str, player_ids: list[str], mode: Mode, view: View = ALL_TIME
    ) -> StandingColumns: ...

    async def _rank_rows(self, board: str, ids: list[str], mode: Mode, view: View) -> list[Standing | None]:
        columns = await self.rank_columns(board, ids, mode, view)
        for error in columns.errors.values():
            raise error
        return columns.rows(ids)  # type: ignore[return-value]  # no errors are left among the rows

    async def _submit_rows(
        self, board: str, rows: list[Row], *, backfill: bool = False
    ) -> list[SubmitResult | ShardboardError]:
        events = rows_to_columns(rows, backfill=backfill)
        return (await self.submit_columns(board, events)).rows(events.player_ids)

    async def _submit_row(self, board: str, row: Row) -> SubmitResult:
        (result,) = await self._submit_rows(board, [row])
        if isinstance(result, ShardboardError):
            raise result
        return result

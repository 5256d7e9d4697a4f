"""The operations that `AsyncClient` and the in-process `Coordinator` both offer."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable
from datetime import datetime
from typing import TYPE_CHECKING, TypeAlias

from shardboard.columns import EventColumns, ResultColumns, StandingColumns
from shardboard.errors import ShardboardError
from shardboard.events import Row, checked_ids, event_row, rows_to_columns
from shardboard.types import (
    Board,
    BoardStatus,
    Entry,
    Event,
    Finding,
    Keep,
    Layout,
    Mode,
    Number,
    Order,
    Page,
    Progress,
    Rebalance,
    ScoreStanding,
    Standing,
    Status,
    SubmitResult,
    Ties,
    Verification,
)

if TYPE_CHECKING:
    from shardboard.contests.operations import ContestOperations

OnProgress: TypeAlias = Callable[[Progress], None] | None


class Operations(ABC):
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
    ) -> Board:
        """Creates a board. Only `layout` and `shards` can change later."""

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
    ) -> SubmitResult:
        """Records one event, and returns once the ledger has it. Makes an `event_id` if given none."""
        return await self._submit_row(board, event_row(player_id, delta, value, event_id, time, subscore))

    async def submit_many(self, board: str, events: Iterable[Event]) -> list[SubmitResult | ShardboardError]:
        """Records events in order. A refused one gives its error in place and spares the rest."""
        outcomes: list[Row | ShardboardError] = []
        for e in events:
            try:
                outcomes.append(event_row(e.player_id, e.delta, e.value, e.event_id, e.time, e.subscore))
            except ShardboardError as error:
                outcomes.append(error)
        results = iter(await self._submit_rows(board, [row for row in outcomes if isinstance(row, tuple)]))
        return [next(results) if isinstance(row, tuple) else row for row in outcomes]

    @abstractmethod
    async def remove(self, board: str, player_id: str) -> bool:
        """Takes a player off the board. Returns whether they were on it."""

    @abstractmethod
    async def top(
        self,
        board: str,
        limit: int = 10,
        *,
        cursor: str | None = None,
        from_rank: int | None = None,
        fresh: bool = False,
    ) -> Page:
        """A page from the top, from a cursor, or from row `from_rank` of the standings.

        The page from the top may be up to a second old, unless `fresh`.
        """

    @abstractmethod
    async def rank(
        self, board: str, player_id: str, *, mode: Mode = "auto", around: int | None = None
    ) -> Standing | None:
        """A player's standing, or None if absent. `around=k` adds 2k + 1 neighbours."""

    async def ranks(
        self, board: str, player_ids: Iterable[str], *, mode: Mode = "auto"
    ) -> list[Standing | None]:
        """Standings in the order asked, with None for an absent player."""
        ids = checked_ids(player_ids)
        columns = await self.rank_columns(board, ids, mode)
        for error in columns.errors.values():
            raise error
        return columns.rows(ids)  # type: ignore[return-value]  # no errors are left among the rows

    @abstractmethod
    async def rank_for_score(self, board: str, score: Number, *, mode: Mode = "auto") -> ScoreStanding:
        """Where a score would stand, before any tie-breaker."""

    @abstractmethod
    async def score_for_rank(
        self, board: str, rank: int | None = None, *, top_percent: Number | None = None, mode: Mode = "auto"
    ) -> ScoreStanding | None:
        """The score it takes to reach a rank or a top percentage. None if the board is shorter than that."""

    @abstractmethod
    def export(self, board: str) -> AsyncGenerator[list[Entry], None]:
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
    async def rank_columns(self, board: str, player_ids: list[str], mode: Mode) -> StandingColumns: ...

    async def _submit_rows(self, board: str, rows: list[Row]) -> list[SubmitResult | ShardboardError]:
        events = rows_to_columns(rows)
        return (await self.submit_columns(board, events)).rows(events.player_ids)

    async def _submit_row(self, board: str, row: Row) -> SubmitResult:
        (result,) = await self._submit_rows(board, [row])
        if isinstance(result, ShardboardError):
            raise result
        return result

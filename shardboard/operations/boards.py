"""The operations that create, inspect and maintain boards."""

from abc import ABC
from collections.abc import Iterable
from typing import Annotated

from shardboard.events import checked_periods
from shardboard.operations.arguments import BOARD, Time, about
from shardboard.operations.declaration import Checked, Envelope, OnProgress, Route, operation
from shardboard.types import (
    Board,
    BoardStatus,
    Bounds,
    Clearable,
    Finding,
    Keep,
    Layout,
    Leagues,
    Number,
    Order,
    Period,
    Rebalance,
    Review,
    RewardRule,
    Schedule,
    Status,
    TieResolution,
    Ties,
    Verification,
)
from shardboard.view_types import Window


class BoardOperations(ABC):
    @operation(
        "admin",
        "CreateBoard",
        Route("POST", "/v1/boards", "BoardBody", null_is_default=True),
        board_argument="name",
    )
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
        epoch: Time = None,
        exact_top: int = 100_000,
        windows: Annotated[Iterable[Period], Checked(checked_periods)] = (),
        timezone: str = "UTC",
        grace_s: int = 300,
        rolling_days: int | None = None,
        season: str | None = None,
        bounds: Bounds | None = None,
        window_retention_s: int | None = None,
        schedules: Iterable[Schedule] = (),
        rewards: Iterable[RewardRule] = (),
        leagues: Leagues | None = None,
        review: Review | None = None,
        tie_resolution: TieResolution = "s",
    ) -> Board:
        """Creates a board. Its `order`, `keep`, `ties`, `timezone` and `rolling_days` are for good."""

    @operation("admin", "UpdateBoard", Route("PATCH", BOARD, nulls_go_to="clear"))
    async def update_board(
        self,
        board: str,
        *,
        windows: Annotated[Iterable[Period] | None, Checked(checked_periods)] = None,
        schedules: Iterable[Schedule] | None = None,
        grace_s: int | None = None,
        window_retention_s: int | None = None,
        rewards: Iterable[RewardRule] | None = None,
        leagues: Leagues | None = None,
        review: Review | None = None,
        exact_top: int | None = None,
        max_score: Number | None = None,
        epoch: Time = None,
        tie_resolution: TieResolution | None = None,
        decimals: int | None = None,
        round_times: Annotated[
            bool, about("Lets a time that breaks ties move to the nearest that the new rules hold.")
        ] = False,
        clear: Annotated[Iterable[Clearable], about("Fields to turn off. A null does the same.")] = (),
        on_progress: OnProgress = None,
    ) -> Board:
        """Changes the fields that are given, all or none. A list replaces the one that the board has.

        New rules may need the shards built again. The call waits for that, while the board goes on serving.
        """

    @operation(None, "GetBoard", Route("GET", BOARD))
    async def get_board(self, board: str) -> Board:
        """A board's settings and size."""

    @operation(None, "ListBoards", Route("GET", "/v1/boards", envelope=Envelope("BoardList", "boards")))
    async def list_boards(self) -> list[Board]:
        """The boards, by name."""

    @operation("admin", "DeleteBoard", Route("DELETE", BOARD))
    async def delete_board(self, board: str) -> Board:
        """Deletes a board with its scores, and returns it as it was."""

    @operation("admin", "StartSeason", Route("POST", f"{BOARD}/seasons", "SeasonBody"), repeatable=True)
    async def start_season(
        self,
        board: str,
        name: str,
        *,
        starts_at: Annotated[Time, about("A time to come. Now if left out.")] = None,
        grace_s: Annotated[int, about("How long the season that ends still takes late events.")] = 0,
    ) -> Board:
        """Ends the current season, if there is one, and opens the next."""

    @operation("admin", "CancelSeason", Route("DELETE", f"{BOARD}/seasons/{{name}}"))
    async def cancel_season(self, board: str, name: str) -> Board:
        """Calls off a season that has not started. The one before it goes on."""

    @operation("admin", "EndWindow", Route("POST", f"{BOARD}/windows/{{window}}/end"))
    async def end_window(
        self,
        board: str,
        window: str,
        *,
        grace_s: Annotated[int, about("How long from now the window still takes late events.")] = 0,
    ) -> Window:
        """Ends a window now, before its time. The next one starts when it would have."""

    @operation(None, "GetBoardStatus", Route("GET", f"{BOARD}/status"))
    async def board_status(self, board: str) -> BoardStatus:
        """Each shard's node, size and state, and the jobs in progress."""

    @operation("admin", "GetStatus", Route("GET", "/v1/status"))
    async def status(self) -> Status:
        """The coordinator's version, the ledger's kind and the Redis nodes."""

    @operation("admin", "Doctor", Route("GET", "/v1/doctor", envelope=Envelope("FindingList", "findings")))
    async def doctor(self) -> list[Finding]:
        """What is wrong with the Redis nodes and the shards, errors first. Takes a second or two."""

    @operation("admin", "Verify", Route("POST", f"{BOARD}/verify"))
    async def verify(self, board: str, *, on_progress: OnProgress = None) -> Verification:
        """Compares Redis with the ledger, player by player."""

    @operation("admin", "Rebuild", Route("POST", f"{BOARD}/rebuild"))
    async def rebuild(
        self,
        board: str,
        *,
        in_place: Annotated[
            bool, about("Needs no spare memory, but reads are unavailable until it ends.")
        ] = False,
        on_progress: OnProgress = None,
    ) -> Board:
        """Builds the shards again from the ledger, beside the ones in use.

        `in_place` needs no spare memory, but reads are unavailable until it ends.
        """

    @operation("admin", "Reshard", Route("POST", f"{BOARD}/reshard"))
    async def reshard(
        self,
        board: str,
        *,
        layout: Layout | None = None,
        shards: int | None = None,
        on_progress: OnProgress = None,
    ) -> Board:
        """Changes the layout or the shard count under live traffic, and returns after the switch."""

    @operation("admin", "Rebalance", Route("POST", f"{BOARD}/rebalance"))
    async def rebalance(
        self, board: str, *, dry_run: bool = False, on_progress: OnProgress = None
    ) -> Rebalance:
        """Evens out the bands of a range board."""

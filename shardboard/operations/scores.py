"""The operations that read standings, and the one that removes a player from them."""

from collections.abc import AsyncGenerator
from typing import Annotated

from shardboard.columns import ALL_TIME, StandingColumns, View
from shardboard.events import checked_ids
from shardboard.limits import MAX_AROUND, MAX_BATCH, MAX_BUCKETS, MAX_FRIENDS, MAX_WATCHED
from shardboard.operations.arguments import (
    BOARD,
    PLAYER,
    Limit,
    PlayerId,
    PlayerIds,
    RankMode,
    SegmentName,
    WindowName,
    WithMetadata,
    WithProfiles,
    about,
    between,
)
from shardboard.operations.declaration import Envelope, Route, operation
from shardboard.operations.players import ProfileOperations
from shardboard.operations.submissions import SubmitOperations
from shardboard.profiles import standing_with
from shardboard.types import Entry, Mode, Number, Page, Profile, ScoreStanding, Standing
from shardboard.view_types import Distribution, Friends, Segment, Window

_REMOVED = Envelope("Removed", "removed", "False if the player was not on the board.")
_STANDINGS = Envelope("Standings", "standings", "In the order asked, with null for an absent player.")
_TOO_FEW = "rank", "board {board!r} has too few players for that rank"


def _lookup_route(path: str, envelope: Envelope | None = None) -> Route:
    options = "window", "segment", "profiles", "metadata"
    return Route("POST", path, "LookupBody", envelope, also_in_query=options, null_is_default=True)


class ScoreOperations(SubmitOperations, ProfileOperations):
    @operation("write", "Remove", Route("DELETE", PLAYER, envelope=_REMOVED))
    async def remove(self, board: str, player_id: PlayerId) -> bool:
        """Takes a player out of all-time and the open windows. Returns whether they were on the board."""

    @operation(
        "read",
        "Top",
        Route("GET", f"{BOARD}/top"),
        cost=lambda limit, **_: limit,
        returned=lambda page: len(page.entries),
    )
    async def top(
        self,
        board: str,
        limit: Limit = 10,
        *,
        cursor: Annotated[str | None, about("From another page of the same view.")] = None,
        from_rank: Annotated[int | None, about("The row to start at, in place of a cursor.")] = None,
        fresh: Annotated[bool, about("Skips the cache, which may be a second old.")] = False,
        window: WindowName = None,
        segment: SegmentName = None,
        profiles: WithProfiles = False,
        metadata: WithMetadata = False,
    ) -> Page:
        """A page from the top, from a cursor, or from row `from_rank` of the standings.

        The page from the top may be up to a second old, unless `fresh`.
        """

    @operation(
        "read",
        "Rank",
        Route("GET", PLAYER, not_found=("player", "player {player_id!r} is not on board {board!r}")),
        cost=lambda around, **_: 1 + 2 * (around or 0),
    )
    async def rank(
        self,
        board: str,
        player_id: PlayerId,
        *,
        mode: RankMode = "auto",
        around: Annotated[int | None, between(0, MAX_AROUND), about("k adds 2k + 1 neighbours.")] = None,
        window: WindowName = None,
        segment: SegmentName = None,
        profiles: WithProfiles = False,
        metadata: WithMetadata = False,
    ) -> Standing | None:
        """A player's standing. It is None if they are absent. `around=k` adds 2k + 1 neighbours."""

    @operation("read", "Ranks", _lookup_route(f"{BOARD}/ranks", _STANDINGS), composed=True)
    async def ranks(
        self,
        board: str,
        player_ids: PlayerIds,
        *,
        mode: RankMode = "auto",
        window: WindowName = None,
        segment: SegmentName = None,
        profiles: WithProfiles = False,
        metadata: WithMetadata = False,
    ) -> list[Standing | None]:
        """Many players' standings, in the order asked. An absent player's is None."""
        ids = checked_ids(player_ids)
        if metadata:  # Packed ranks carry none.
            present: dict[str, Standing] = {}
            for at in range(0, len(ids) or 1, MAX_FRIENDS):
                some = await self.friends(
                    board,
                    ids[at : at + MAX_FRIENDS],
                    mode=mode,
                    window=window,
                    segment=segment,
                    profiles=profiles,
                    metadata=True,
                )
                present.update((friend.player_id, friend.standing) for friend in some.entries)
            return list(map(present.get, ids))
        standings = await self._rank_rows(board, ids, mode, View(window, segment))
        if not profiles:
            return standings
        found: dict[str, Profile] = {}
        for at in range(0, len(ids), MAX_BATCH):
            found |= await self.get_profiles(board, ids[at : at + MAX_BATCH])
        return [standing and standing_with(found, standing) for standing in standings]

    @operation(
        "read",
        "RankFriends",
        _lookup_route(f"{BOARD}/friends"),
        cost=lambda player_ids, **_: len(player_ids),
        repeatable=True,
    )
    async def friends(
        self,
        board: str,
        player_ids: PlayerIds,
        *,
        mode: RankMode = "auto",
        window: WindowName = None,
        segment: SegmentName = None,
        profiles: WithProfiles = False,
        metadata: WithMetadata = False,
    ) -> Friends:
        """Ranks up to 5,000 players among themselves. `mode` is for their standings among everyone."""

    @operation("read", "RankForScore", Route("GET", f"{BOARD}/rank-for-score"))
    async def rank_for_score(
        self,
        board: str,
        score: Annotated[Number, about("A decimal number.")],
        *,
        mode: RankMode = "auto",
        window: WindowName = None,
        segment: SegmentName = None,
    ) -> ScoreStanding:
        """Where a score would stand, before any tie-breaker."""

    @operation("read", "ScoreForRank", Route("GET", f"{BOARD}/score-for-rank", not_found=_TOO_FEW))
    async def score_for_rank(
        self,
        board: str,
        rank: int | None = None,
        *,
        top_percent: Annotated[Number | None, about("A decimal number, in place of `rank`.")] = None,
        mode: RankMode = "auto",
        window: WindowName = None,
        segment: SegmentName = None,
    ) -> ScoreStanding | None:
        """The score it takes to reach a rank or a top percentage. None if the board is shorter than that."""

    @operation("read", "WatchTop", Route("GET", f"{BOARD}/top/events"), cost=lambda limit, **_: limit)
    def watch(
        self,
        board: str,
        limit: Annotated[int, between(1, MAX_WATCHED)] = 10,
        *,
        window: WindowName = None,
        segment: SegmentName = None,
        profiles: WithProfiles = False,
        metadata: WithMetadata = False,
    ) -> AsyncGenerator[Page, None]:
        """The top now, and again whenever its entries change. A slow reader skips to the latest."""

    @operation("admin", "Export", Route("GET", f"{BOARD}/export"))
    def export(
        self,
        board: str,
        *,
        window: WindowName = None,
        segment: SegmentName = None,
        metadata: WithMetadata = False,
    ) -> AsyncGenerator[list[Entry], None]:
        """The whole standings as of one instant, in order and in chunks, on any layout."""

    @operation(
        "read",
        "GetDistribution",
        Route("GET", f"{BOARD}/distribution"),
        cost=lambda buckets, **_: buckets,
        returned=lambda distribution: len(distribution.buckets),
    )
    async def distribution(
        self,
        board: str,
        buckets: Annotated[int, between(3, MAX_BUCKETS), about("The most to return.")] = 40,
        *,
        window: WindowName = None,
        segment: SegmentName = None,
    ) -> Distribution:
        """How many players have scores in each of up to so many ranges."""

    @operation(
        "read", "ListWindows", Route("GET", f"{BOARD}/windows", envelope=Envelope("WindowList", "windows"))
    )
    async def list_windows(self, board: str) -> list[Window]:
        """The current windows and every other that has had an event, by kind and newest first."""

    @operation(
        "read",
        "ListSegments",
        Route("GET", f"{BOARD}/segments", envelope=Envelope("SegmentList", "segments")),
        cost=lambda limit, **_: limit,
        returned=len,
    )
    async def list_segments(
        self,
        board: str,
        *,
        window: WindowName = None,
        after: Annotated[str, about("The last name of the page before.")] = "",
        limit: Limit = 1_000,
    ) -> list[Segment]:
        """The segments that have players in a window, by name."""

    # Not public API: the batch form that the calls above and the servers are built on.

    @operation("read", cost=lambda player_ids, **_: len(player_ids))
    async def rank_columns(
        self, board: str, player_ids: list[str], mode: Mode, view: View = ALL_TIME
    ) -> StandingColumns: ...

    async def _rank_rows(self, board: str, ids: list[str], mode: Mode, view: View) -> list[Standing | None]:
        columns = await self.rank_columns(board, ids, mode, view)
        for error in columns.errors.values():
            raise error
        return columns.rows(ids)  # type: ignore[return-value]  # no errors are left among the rows

"""The queries and bodies of the routes. Names and descriptions go into the OpenAPI document."""

from typing import Annotated, TypeAlias

from msgspec import Meta, Raw, Struct

from coordinator.api.http_input import Strict, decode, number
from shardboard.errors import InvalidArgumentError
from shardboard.events import Row, check_id
from shardboard.limits import MAX_AROUND, MAX_BUCKETS, MAX_PAGE, MAX_WATCHED
from shardboard.segments import segments_text
from shardboard.types import Bounds, Keep, Layout, Mode, Order, Period, Profile, Ties

NULL = Raw(b"null")


def _between(least: int, most: int) -> Meta:
    """Only describes. The operation checks the range, in the same words on every protocol."""
    return Meta(extra_json_schema={"minimum": least, "maximum": most})


Time: TypeAlias = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
Limit: TypeAlias = Annotated[int, _between(1, MAX_PAGE)]
WindowName: TypeAlias = Annotated[
    str | None,
    Meta(
        description="`daily`, `weekly`, `monthly`, `season` or `rolling` for the current one, or a full name "
        "such as `daily:2026-10-10`. All-time if left out."
    ),
]
SegmentName: TypeAlias = Annotated[str | None, Meta(description="Such as `region=eu`. Everyone if left out.")]
_PROFILES = Meta(description="Adds `profile` to each player who has one.")
_MODE = Meta(description="`auto` is exact within the board's `exact_top`, and an estimate below it.")


class BoundsBody(Strict):
    """What a board takes as plausible. `events_per_minute` is for each player."""

    min_score: Raw = NULL
    max_score: Raw = NULL
    min_delta: Raw = NULL
    max_delta: Raw = NULL
    events_per_minute: int | None = None

    def bounds(self) -> Bounds:
        return Bounds(
            min_score=number(self.min_score, "min_score"),
            max_score=number(self.max_score, "max_score"),
            min_delta=number(self.min_delta, "min_delta"),
            max_delta=number(self.max_delta, "max_delta"),
            events_per_minute=self.events_per_minute,
        )


class BoardBody(Strict):
    name: str
    layout: Layout | None = None
    shards: int | None = None
    order: Order | None = None
    keep: Keep | None = None
    ties: Ties | None = None
    subscore_order: Order | None = None
    decimals: int | None = None
    max_score: Raw = NULL
    epoch: Time | None = None
    exact_top: int | None = None
    windows: list[Period] | None = None
    timezone: str | None = None
    grace_s: int | None = None
    rolling_days: int | None = None
    season: str | None = None
    bounds: BoundsBody | None = None


class EventBody(Strict):
    """A `delta` to add, which needs an `event_id`, or a `value` to keep. With neither, a move."""

    player_id: str
    delta: Raw = NULL
    value: Raw = NULL
    event_id: str | None = None
    time: Time | None = None
    subscore: Raw = NULL
    segments: dict[str, str] | None = None


class MaybeBatchBody(Struct):
    events: Raw = NULL


class BatchBody(Strict):
    """`backfill` counts the events in closed windows too, and needs the scope `admin`."""

    # Each is decoded by itself, so that a malformed one spares the rest.
    events: list[Annotated[Raw, EventBody]]
    backfill: bool = False


class ViewQuery(Strict):
    window: WindowName = None
    segment: SegmentName = None


class LookupQuery(ViewQuery):
    profiles: Annotated[bool | None, _PROFILES] = None


class LookupBody(Strict):
    """Each of `window`, `segment` and `profiles` may be here or in the query, but not in both."""

    player_ids: list[str]
    mode: Annotated[Mode | None, _MODE] = None
    window: WindowName = None
    segment: SegmentName = None
    profiles: Annotated[bool | None, _PROFILES] = None


class TopQuery(ViewQuery):
    profiles: Annotated[bool, _PROFILES] = False
    limit: Limit = 10
    cursor: Annotated[str | None, Meta(description="From another page of the same view.")] = None
    from_rank: Annotated[int | None, Meta(description="The row to start at, in place of a cursor.")] = None
    fresh: Annotated[bool, Meta(description="Skips the cache, which may be a second old.")] = False


class WatchQuery(ViewQuery):
    profiles: Annotated[bool, _PROFILES] = False
    limit: Annotated[int, _between(1, MAX_WATCHED)] = 10


class PlayerQuery(ViewQuery):
    profiles: Annotated[bool, _PROFILES] = False
    mode: Annotated[Mode, _MODE] = "auto"
    around: Annotated[int | None, _between(0, MAX_AROUND), Meta(description="k adds 2k + 1 neighbours.")] = (
        None
    )


class RankForScoreQuery(ViewQuery, kw_only=True):
    score: Annotated[str, Meta(description="A decimal number.")]
    mode: Annotated[Mode, _MODE] = "auto"


class ScoreForRankQuery(ViewQuery):
    rank: int | None = None
    top_percent: Annotated[str | None, Meta(description="A decimal number, in place of `rank`.")] = None
    mode: Annotated[Mode, _MODE] = "auto"


class DistributionQuery(ViewQuery):
    buckets: Annotated[int, _between(3, MAX_BUCKETS), Meta(description="The most to return.")] = 40


class SegmentsQuery(Strict):
    window: WindowName = None
    after: Annotated[str, Meta(description="The last name of the page before.")] = ""
    limit: Limit = 1_000


class SeasonBody(Strict):
    name: str


class ProfilesBody(Strict):
    """By player id. An empty profile deletes."""

    profiles: dict[str, Profile]


class PlayerIdsBody(Strict):
    player_ids: list[str]


class ReasonBody(Strict):
    """`reason` is kept with the action."""

    reason: str | None = None


class CorrectionBody(Strict):
    """Without `subscore` or `time`, the player keeps the tie-breaker that they have."""

    score: Raw
    window: WindowName = None
    subscore: int | None = None
    time: Time | None = None
    reason: str | None = None


class HistoryQuery(Strict):
    limit: Limit = 100


class ActionsQuery(Strict):
    player_id: Annotated[str | None, Meta(description="Only the actions about this player.")] = None
    before: Annotated[int | None, Meta(description="Only the actions with a lower number.")] = None
    limit: Limit = 100


class RebuildBody(Strict):
    """`in_place` needs no spare memory, but reads are unavailable until it ends."""

    in_place: bool = False


class ReshardBody(Strict):
    layout: Layout | None = None
    shards: int | None = None


class RebalanceBody(Strict):
    dry_run: bool = False


def read_event(data: bytes | Raw) -> Row:
    event = decode(data, EventBody)
    delta, value = number(event.delta, "delta"), number(event.value, "value")
    amount = delta or value or ""
    if not (amount or event.segments) or (delta and value):
        raise InvalidArgumentError("an event needs either a delta or a value")
    # In a row, "" means absent.
    if event.event_id is not None:
        check_id(event.event_id, "event_id")
    if event.time == "":
        raise InvalidArgumentError("time must not be empty")
    return (
        event.player_id,
        amount,
        delta is not None,
        event.event_id or "",
        event.time or "",
        number(event.subscore, "subscore") or "",
        segments_text(event.segments) if event.segments else "",
    )

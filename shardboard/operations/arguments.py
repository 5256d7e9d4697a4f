"""The paths and argument types that several declarations share. A `Meta` goes into the OpenAPI document."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, TypeAlias

from msgspec import Meta

from shardboard.events import checked_id, checked_ids
from shardboard.limits import MAX_PAGE
from shardboard.operations.declaration import Checked
from shardboard.types import Mode

BOARD = "/v1/boards/{board}"
PLAYER = BOARD + "/players/{player_id}"


def about(description: str) -> Meta:
    return Meta(description=description)


def between(least: int, most: int) -> Meta:
    """Only describes the range. The implementation checks it, in the same words on every protocol."""
    return Meta(extra_json_schema={"minimum": least, "maximum": most})


PlayerId: TypeAlias = Annotated[str, Checked(checked_id)]
PlayerIds: TypeAlias = Annotated[Iterable[str], Checked(checked_ids)]
Limit: TypeAlias = Annotated[int, between(1, MAX_PAGE)]
Time: TypeAlias = Annotated[datetime | None, Meta(extra_json_schema={"format": "date-time"})]
WindowName: TypeAlias = Annotated[
    str | None,
    about(
        "`daily`, `weekly`, `monthly`, `season`, `rolling` or a schedule's name for the current one, or a "
        "full name such as `daily:2026-10-10`. All-time if left out."
    ),
]
SegmentName: TypeAlias = Annotated[str | None, about("Such as `region=eu`. Everyone if left out.")]
WithProfiles: TypeAlias = Annotated[bool, about("Adds `profile` to each player who has one.")]
WithMetadata: TypeAlias = Annotated[bool, about("Adds the `metadata` of the event that set each score.")]
WithStanding: TypeAlias = Annotated[bool, about("Adds `previous_score` and `standing` to each result.")]
RankMode: TypeAlias = Annotated[
    Mode, about("`auto` is exact within the board's `exact_top`, and an estimate below it.")
]

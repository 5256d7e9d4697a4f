"""The answers that are not public types as they stand. Names and docstrings go into the OpenAPI document."""

from datetime import datetime
from typing import NotRequired, TypedDict

from shardboard.player_types import Action
from shardboard.types import Board, Finding, Profile, Score, SubmitResult
from shardboard.view_types import Segment, Window


class Cause(TypedDict):
    """`code` is the name of a gRPC status. `message` is for people.

    With `NOT_FOUND`, `missing` is what was not found: `route`, `board`, `window`, `player`, `profile`,
    `rank`, `match`, `contest` or `team`. More kinds may be added.
    """

    code: str
    message: str
    missing: NotRequired[str]


class Error(TypedDict):
    error: Cause


class Entry(TypedDict):
    """A row of the standings. It has `subscore` or `time` on a board that breaks ties by it."""

    player_id: str
    score: Score
    rank: int
    subscore: NotRequired[int]
    time: NotRequired[datetime]
    profile: NotRequired[Profile]


class Page(TypedDict):
    """Consecutive entries. `window` is the full name of the one that was read, or null for all-time."""

    entries: list[Entry]
    total: int
    next_cursor: str | None
    prev_cursor: str | None
    exact: bool
    window: str | None


class _Place(TypedDict):
    total: int
    exact: bool
    rank_low: int
    rank_high: int
    top_percent: float
    label: str


class ScoreStanding(_Place):
    """Where a score stands: 1 + the number of players with a strictly better score."""

    score: Score
    rank: int


class Standing(Entry, _Place):
    """Where a player stands. The true rank lies within `rank_low` and `rank_high`."""

    neighbours: NotRequired[list[Entry]]


class Standings(TypedDict):
    """In the order asked, with null for an absent player."""

    standings: list[Standing | None]


class Friend(TypedDict):
    """`rank` is among the friends, and `standing` among everyone."""

    player_id: str
    score: Score
    rank: int
    standing: Standing


class Friends(TypedDict):
    """The friends who have a score, best first, and the ids of the rest."""

    entries: list[Friend]
    absent: tuple[str, ...]


class SubmitResults(TypedDict):
    """In the order sent. A refused event gives an error and spares the rest."""

    results: list[SubmitResult | Error]


class Verification(TypedDict):
    """Redis compared with the ledger. `examples` describes the first few differences."""

    ok: bool
    checked: int
    differences: int
    examples: tuple[str, ...]


class Profiles(TypedDict):
    """By player id. Players who have none are left out."""

    profiles: dict[str, Profile]


class Removed(TypedDict):
    """False if the player was not on the board."""

    removed: bool


class Changed(TypedDict):
    """False if there was nothing to do."""

    changed: bool


class Done(TypedDict):
    """The ledger has the change."""


class Health(TypedDict):
    status: str


class BoardList(TypedDict):
    boards: list[Board]


class FindingList(TypedDict):
    findings: list[Finding]


class WindowList(TypedDict):
    windows: list[Window]


class SegmentList(TypedDict):
    segments: list[Segment]


class ActionList(TypedDict):
    actions: list[Action]

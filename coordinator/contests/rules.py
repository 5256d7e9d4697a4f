"""What a match accepts as its settings and its points. Pure."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

import numpy as np

from coordinator.model.match import MatchRules
from coordinator.model.numbers import parse_units
from coordinator.model.rules import check_count, check_name
from shardboard.contests import limits
from shardboard.contests.columns import INT64
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.events import number_text, time_text
from shardboard.types import Number


def check_match_name(name: str) -> None:
    try:
        check_name(name)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(re.sub(r"\bboard\b", "match", str(error))) from None


def new_rules(athletes: int, team_size: int, captain: Number, vice: Number) -> MatchRules:
    check_count("athletes", athletes, 2, limits.MAX_ATHLETES)
    check_count("team_size", team_size, 2, min(athletes, limits.MAX_TEAM_SIZE))
    return MatchRules(
        athletes=athletes,
        team_size=team_size,
        captain_units=_multiplier(captain, "captain_multiplier"),
        vice_units=_multiplier(vice, "vice_multiplier"),
    )


def checked_deadline(deadline: datetime | None, now: float) -> datetime | None:
    """Refuses a past deadline. It is more likely a wrong time zone than a wish to freeze for good."""
    if deadline is None:
        return None
    text = time_text(deadline, "deadline")
    if deadline.timestamp() <= now:
        raise InvalidArgumentError(f"the deadline {text} has passed already")
    try:
        return deadline.astimezone(UTC)
    except OverflowError:
        raise OutOfRangeError(f"the deadline {text} is too far away") from None


def pack_points(rules: MatchRules, texts: Iterable[str]) -> bytes:
    """Each athlete's points in thousandths. Equal numbers give equal bytes, however they were written."""
    units = [_point_units(athlete, text) for athlete, text in enumerate(texts)]
    if len(units) != rules.athletes:
        raise InvalidArgumentError(
            f"points must have a number for each of the {rules.athletes} athletes, not {len(units)}"
        )
    return np.array(units, INT64).tobytes()


def changed_points(rules: MatchRules, before: bytes, texts: Mapping[int, str]) -> bytes:
    points = np.frombuffer(before, INT64).copy()
    for athlete, text in texts.items():
        if athlete >= rules.athletes:
            raise InvalidArgumentError(f"athlete {athlete} is not among 0 to {rules.athletes - 1}")
        points[athlete] = _point_units(athlete, text)
    return points.tobytes()


def zeroed_athletes(before: bytes, after: bytes) -> tuple[int, ...]:
    had, has = (np.frombuffer(points, INT64) != 0 for points in (before, after))
    return tuple(np.flatnonzero(had & ~has).tolist())


def _point_units(athlete: int, text: str) -> int:
    units = parse_units(text, limits.POINT_DECIMALS, f"athlete {athlete}: points")
    if abs(units) > limits.MAX_POINTS * 10**limits.POINT_DECIMALS:
        raise OutOfRangeError(f"athlete {athlete}: points {text} is beyond +-{limits.MAX_POINTS:,}")
    return units


def _multiplier(number: Number, what: str) -> int:
    units = parse_units(number_text(number, what), limits.MULTIPLIER_DECIMALS, what)
    if not 1 <= units / 10**limits.MULTIPLIER_DECIMALS <= limits.MAX_MULTIPLIER:
        raise OutOfRangeError(f"{what} must be from 1 to {limits.MAX_MULTIPLIER}, not {number}")
    return units

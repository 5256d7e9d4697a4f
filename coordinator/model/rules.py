"""A board's rules: what it accepts, and how an event changes a player's key. Pure."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.numbers import parse_units, unix_seconds
from shardboard.columns import scores_from_units, time_from_unix, time_from_unix_ms
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.events import check_time, number_text
from shardboard.limits import MAX_BOARD_NAME_CHARS, MAX_DECIMALS, MAX_EXACT_TOP, MAX_SCORE_UNITS
from shardboard.types import Entry, Keep, Number, Order, Score, TieResolution, Ties
from sharding.keys import KeyCodec, Point, tie_span

# Leaves 900,719,925 tie-breakers, which in seconds is 28 years.
_DEFAULT_MAX_UNITS_WITH_TIES = 9_999_999
_DEFAULT_MAX_UNITS_WITH_MS = 99_999  # Leaves 2.8 years.
MAX_AHEAD_S = 86_400
FIRST_TIME = -62_135_596_800  # A datetime holds only the years 1 to 9999.
LAST_TIME = 253_402_300_799
_NAME = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9_.:-]{{0,{MAX_BOARD_NAME_CHARS - 1}}}")


class Rules(Struct, frozen=True, kw_only=True):
    order: Order
    keep: Keep
    ties: Ties
    subscore_order: Order | None
    decimals: int
    max_units: int
    epoch: int | None
    """Unix seconds."""
    exact_top: int
    tie_resolution: TieResolution = "s"

    @property
    def codec(self) -> KeyCodec:
        span = 1 if self.ties == "shared" else tie_span(self.max_units)
        return KeyCodec(-1 if self.order == "desc" else 1, span)

    @property
    def tick_ms(self) -> int:
        """How much time one tie-breaker stands for."""
        return 1 if self.tie_resolution == "ms" else 1_000

    @property
    def span_s(self) -> int:
        """How long after `epoch` the tie-breakers run out, in whole seconds."""
        return (tie_span(self.max_units) - 1) * self.tick_ms // 1_000

    @property
    def max_time(self) -> int | None:
        return None if self.epoch is None else min(self.epoch + self.span_s, LAST_TIME)

    @property
    def last_tie(self) -> int:
        if self.epoch is None or self.max_time is None:
            return self.codec.span - 1
        return 1_000 * (self.max_time - self.epoch) // self.tick_ms

    def default_epoch(self, now: int) -> int:
        """Raises if the span is so short that nobody can have meant it."""
        if (span_s := self.span_s + 1) < 2 * 86_400:
            raise OutOfRangeError(
                f"this max_score leaves room for only {span_s} seconds of times: lower it, or give an epoch"
            )
        return max(0, now - span_s // 4)

    def clock_warning(self, now: int, ahead_s: int) -> str | None:
        """What to tell an admin, if `max_time` is not that far ahead."""
        if self.max_time is None or self.max_time > now + ahead_s:
            return None
        return (
            f"from {time_from_unix(self.max_time).isoformat()} on, the board's max_time, equal scores tie "
            "whenever they were reached: to make room, lower its max_score or move its epoch forward"
        )

    def packs_like(self, other: "Rules") -> bool:
        """Whether each key means the same under both."""
        mine, theirs = ((r.codec, r.decimals, r.epoch, r.tie_resolution) for r in (self, other))
        return mine == theirs

    def score(self, units: int) -> Score:
        return scores_from_units([units], self.decimals)[0]

    def checked(self, units: int, what: str = "score") -> int:
        if abs(units) > self.max_units:
            shown, limit = (Decimal(self.score(number)) for number in (units, self.max_units))
            raise OutOfRangeError(f"{what} {shown:f} is beyond the board's max_score of {limit:f}")
        return units

    def tie_of_time(self, unix_ms: int, now: int) -> int:
        """A time after `max_time` ties at it, unless the time is too far ahead to be a real one."""
        epoch, max_time, seconds = self.epoch, self.max_time, unix_ms // 1_000
        assert epoch is not None
        assert max_time is not None
        if not epoch <= seconds < max_time:
            last = max(max_time, now + MAX_AHEAD_S)
            if not epoch <= seconds <= last:
                first, last_text = (time_from_unix(limit).isoformat() for limit in (epoch, last))
                raise OutOfRangeError(
                    f"the event's time is outside the board's range, {first} to {last_text}"
                )
            unix_ms = 1_000 * max_time
        return (unix_ms - 1_000 * epoch) // self.tick_ms

    def tie_of_subscore(self, subscore: int) -> int:
        last = self.codec.span - 1
        if not 0 <= subscore <= last:
            raise OutOfRangeError(f"subscore {subscore} is outside the board's range, 0 to {last}")
        return subscore if self.subscore_order == "asc" else last - subscore

    def next_key(self, codec: KeyCodec, old: int | None, is_delta: bool, units: int, tie: int | None) -> int:
        """The player's key after an event. `tie` is None for a delta that keeps the subscore."""
        if old is None:
            if tie is None:
                raise InvalidArgumentError("a player's first event on this board needs a subscore")
            return codec.pack(self.checked(units), tie)
        old_units, old_tie = codec.unpack(old)
        if is_delta:
            if tie is None or (self.ties == "earliest" and (not units or tie < old_tie)):
                tie = old_tie  # A sum is reached at the time of its latest part.
            return codec.pack(self.checked(old_units + units), tie)
        assert tie is not None
        new = codec.pack(units, tie)
        if self.keep == "best" or (self.ties == "earliest" and units == old_units):
            return min(old, new)
        return new

    def sets_score(self, old: int | None, new: int | None, is_delta: bool) -> bool:
        """Whether an event that took the key from `old` to `new` is now the one that the score came from."""
        return old != new or (not is_delta and self.keep == "latest" and self.ties != "earliest")

    def columns(self, keys: list[int]) -> tuple[list[int], list[int], list[int]]:
        """Scaled scores, subscores and Unix times in `tie_resolution`. The last two may be empty."""
        sign, span = self.codec.sign, self.codec.span
        if self.ties == "shared":
            return [sign * key for key in keys], [], []
        units = [sign * (key // span) for key in keys]
        if self.epoch is not None:
            origin = self._origin
            return units, [], [origin + key % span for key in keys]
        if self.subscore_order == "asc":
            return units, [key % span for key in keys], []
        return units, [span - 1 - key % span for key in keys], []

    @property
    def _origin(self) -> int:
        return (self.epoch or 0) * 1_000 // self.tick_ms

    def keys(self, units: list[int], subscores: list[int], unix_times: list[int]) -> list[int]:
        """The reverse of `columns`."""
        origin = self._origin
        ties = [*map(self.tie_of_subscore, subscores), *(time - origin for time in unix_times)]
        return list(map(self.codec.pack, units, ties or [0] * len(units)))

    def entries(self, points: list[Point], ranks: list[int]) -> list[Entry]:
        units, subscores, times = self.columns([key for key, _ in points])
        nothing = [None] * len(points)
        return list(
            map(
                Entry,
                [player for _, player in points],
                scores_from_units(units, self.decimals),
                ranks,
                subscores or nothing,
                list(map(time_from_unix_ms if self.tie_resolution == "ms" else time_from_unix, times))
                or nothing,
            )
        )


def new_rules(
    *,
    order: Order,
    keep: Keep,
    ties: Ties,
    subscore_order: Order | None,
    decimals: int,
    max_score: Number | None,
    epoch: datetime | None,
    exact_top: int,
    tie_resolution: TieResolution,
    now: int,
) -> Rules:
    check_choice("order", order, Order)
    check_choice("keep", keep, Keep)
    check_choice("ties", ties, Ties)
    check_count("decimals", decimals, 0, MAX_DECIMALS)
    check_count("exact_top", exact_top, 1, MAX_EXACT_TOP)
    if ties == "subscore":
        subscore_order = order if subscore_order is None else subscore_order
        check_choice("subscore_order", subscore_order, Order)
    elif subscore_order is not None:
        raise InvalidArgumentError("subscore_order needs ties to be subscore")
    check_time_rules(ties, epoch, tie_resolution)

    max_units = MAX_SCORE_UNITS if ties == "shared" else _DEFAULT_MAX_UNITS_WITH_TIES
    if max_score is not None:
        max_units = checked_max_units(number_text(max_score, "max_score"), decimals, ties)
    elif tie_resolution == "ms":
        max_units = _DEFAULT_MAX_UNITS_WITH_MS
    rules = Rules(
        order=order,
        keep=keep,
        ties=ties,
        subscore_order=subscore_order,
        decimals=decimals,
        max_units=max_units,
        epoch=None if epoch is None else checked_epoch(epoch),
        exact_top=exact_top,
        tie_resolution=tie_resolution,
    )
    if ties != "earliest" or epoch is not None:
        return rules
    return replace(rules, epoch=rules.default_epoch(now))


def check_time_rules(ties: Ties, epoch: object, tie_resolution: TieResolution) -> None:
    check_choice("tie_resolution", tie_resolution, TieResolution)
    if ties != "earliest" and (epoch is not None or tie_resolution != "s"):
        raise InvalidArgumentError(
            f"{'tie_resolution' if epoch is None else 'epoch'} needs ties to be earliest"
        )


def most_units(ties: Ties) -> int:
    return MAX_SCORE_UNITS if ties == "shared" else MAX_SCORE_UNITS // 2


def checked_max_units(max_score: str, decimals: int, ties: Ties) -> int:
    if not 0 < (units := parse_units(max_score, decimals, "max_score")) <= most_units(ties):
        (most,) = scores_from_units([most_units(ties)], decimals)
        raise OutOfRangeError(f"max_score must be above 0 and at most {most}")
    return units


def checked_epoch(given: datetime) -> int:
    check_time(given, "epoch")
    if not FIRST_TIME <= unix_seconds(given) <= LAST_TIME:
        raise OutOfRangeError("epoch must lie in the years 1 to 9999")
    return unix_seconds(given)


def check_name(name: str, what: str = "board") -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidArgumentError(
            f"a {what} name is 1 to {MAX_BOARD_NAME_CHARS} ASCII letters, digits and _ . : - "
            "and starts with a letter, a digit or _"
        )


def check_choice(what: str, value: object, choices: Any) -> None:
    if value not in choices.__args__:  # `get_args` is slow, and every rank comes here.
        raise InvalidArgumentError(f"{what} must be one of {', '.join(get_args(choices))}")


def check_count(what: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise InvalidArgumentError(f"{what} must be a whole number from {least} to {most:,}")

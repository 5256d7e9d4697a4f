"""A board's fixed rules: what it accepts, and how an event changes a player's key. Pure."""

import re
from datetime import datetime
from decimal import Decimal
from typing import Any, get_args

from msgspec import Struct

from coordinator.model.numbers import parse_units, unix_seconds
from shardboard.columns import scores_from_units, time_from_unix
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.events import number_text, time_text
from shardboard.limits import MAX_BOARD_NAME_CHARS, MAX_DECIMALS, MAX_EXACT_TOP, MAX_SCORE_UNITS
from shardboard.types import Entry, Keep, Number, Order, Score, Ties
from sharding.keys import KeyCodec, Point, tie_span

# Leaves 900,719,925 tie-breakers, which in seconds is 28 years.
_DEFAULT_MAX_UNITS_WITH_TIES = 9_999_999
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

    @property
    def codec(self) -> KeyCodec:
        span = 1 if self.ties == "shared" else tie_span(self.max_units)
        return KeyCodec(-1 if self.order == "desc" else 1, span)

    @property
    def max_time(self) -> int | None:
        return None if self.epoch is None else min(self.epoch + self.codec.span - 1, LAST_TIME)

    def score(self, units: int) -> Score:
        return scores_from_units([units], self.decimals)[0]

    def checked(self, units: int, what: str = "score") -> int:
        if abs(units) > self.max_units:
            shown, limit = (Decimal(self.score(number)) for number in (units, self.max_units))
            raise OutOfRangeError(f"{what} {shown:f} is beyond the board's max_score of {limit:f}")
        return units

    def tie_of_time(self, seconds: int) -> int:
        assert self.epoch is not None
        assert self.max_time is not None
        if not self.epoch <= seconds <= self.max_time:
            first, last = (time_from_unix(limit).isoformat() for limit in (self.epoch, self.max_time))
            raise OutOfRangeError(f"the event's time is outside the board's range, {first} to {last}")
        return seconds - self.epoch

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
        """Scaled scores, subscores and Unix times. The last two are empty unless they break ties."""
        sign, span = self.codec.sign, self.codec.span
        if self.ties == "shared":
            return [sign * key for key in keys], [], []
        units = [sign * (key // span) for key in keys]
        if self.epoch is not None:
            return units, [], [self.epoch + key % span for key in keys]
        if self.subscore_order == "asc":
            return units, [key % span for key in keys], []
        return units, [span - 1 - key % span for key in keys], []

    def keys(self, units: list[int], subscores: list[int], unix_times: list[int]) -> list[int]:
        """The reverse of `columns`."""
        ties = [*map(self.tie_of_subscore, subscores), *(time - (self.epoch or 0) for time in unix_times)]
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
                list(map(time_from_unix, times)) or nothing,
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
    if epoch is not None and ties != "earliest":
        raise InvalidArgumentError("epoch needs ties to be earliest")

    max_units = MAX_SCORE_UNITS if ties == "shared" else _DEFAULT_MAX_UNITS_WITH_TIES
    if max_score is not None:
        max_units = parse_units(number_text(max_score, "max_score"), decimals, "max_score")
        most = MAX_SCORE_UNITS if ties == "shared" else MAX_SCORE_UNITS // 2
        if not 0 < max_units <= most:
            raise OutOfRangeError(
                f"max_score must be above 0 and at most {scores_from_units([most], decimals)[0]}"
            )
    return Rules(
        order=order,
        keep=keep,
        ties=ties,
        subscore_order=subscore_order,
        decimals=decimals,
        max_units=max_units,
        epoch=_epoch(epoch, tie_span(max_units), now) if ties == "earliest" else None,
        exact_top=exact_top,
    )


def _epoch(given: datetime | None, span: int, now: int) -> int:
    if given is not None:
        time_text(given, "epoch")
        if not FIRST_TIME <= unix_seconds(given) <= LAST_TIME:
            raise OutOfRangeError("epoch must lie in the years 1 to 9999")
        return unix_seconds(given)
    if span < 2 * 86_400:
        raise OutOfRangeError(
            f"this max_score leaves room for only {span} seconds of times: lower it, or give an epoch"
        )
    return max(0, now - span // 4)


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

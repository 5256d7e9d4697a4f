"""The limits that a board sets on scores, deltas and event rates, in scaled units. It does no I/O."""

from decimal import Decimal
from fractions import Fraction
from math import ceil, floor

from msgspec import Struct

from coordinator.model.numbers import parse_units
from coordinator.model.rules import Rules, check_count
from shardboard.errors import InvalidArgumentError, OutOfRangeError
from shardboard.events import number_text
from shardboard.types import Bounds

_AMOUNTS = ("min_score", "max_score", "min_delta", "max_delta")
_MAX_EVENTS_PER_MINUTE = 1_000_000


class UnitBounds(Struct, frozen=True, kw_only=True, omit_defaults=True):
    min_score: int | None = None
    max_score: int | None = None
    min_delta: int | None = None
    max_delta: int | None = None
    events_per_minute: int | None = None

    def describe(self, rules: Rules) -> Bounds:
        amounts = {
            name: rules.score(units) for name in _AMOUNTS if (units := getattr(self, name)) is not None
        }
        return Bounds(events_per_minute=self.events_per_minute, **amounts)

    def rescaled(self, old: Rules, new: Rules) -> "UnitBounds":
        """A bound that loses decimals is rounded inwards, so it allows the same amounts as before."""
        scale = Fraction(10) ** (new.decimals - old.decimals)
        amounts = {
            name: (ceil if name.startswith("min") else floor)(units * scale)
            for name in _AMOUNTS
            if (units := getattr(self, name)) is not None
        }
        return UnitBounds(events_per_minute=self.events_per_minute, **amounts)

    def check(self, rules: Rules, score: int, is_delta: bool, units: int) -> None:
        """A score that is out of bounds already, as a newcomer's 0 may be, can move towards them."""
        self.check_amount(rules, is_delta, units)
        if is_delta:
            least, most = self.min_score if units < 0 else None, self.max_score if units > 0 else None
            _check(rules, "score", score + units, least, most)

    def check_amount(self, rules: Rules, is_delta: bool, units: int) -> None:
        """The part of `check` that does not depend on the player's score."""
        if is_delta:
            _check(rules, "delta", units, self.min_delta, self.max_delta)
        else:
            _check(rules, "score", units, self.min_score, self.max_score)


NO_BOUNDS = UnitBounds()


def _check(rules: Rules, what: str, units: int, least: int | None, most: int | None) -> None:
    if least is not None and units < least:
        side, bound = "below the board's bound min", least
    elif most is not None and units > most:
        side, bound = "above the board's bound max", most
    else:
        return
    shown, limit = Decimal(rules.score(units)), Decimal(rules.score(bound))
    raise OutOfRangeError(f"{what} {shown:f} is {side}_{what} of {limit:f}")


def unit_bounds(rules: Rules, bounds: Bounds) -> UnitBounds:
    if not isinstance(bounds, Bounds):
        raise InvalidArgumentError("bounds must be a Bounds")
    amounts = {
        name: parse_units(number_text(amount, name), rules.decimals, name)
        for name in _AMOUNTS
        if (amount := getattr(bounds, name)) is not None
    }
    for least, most in (_AMOUNTS[:2], _AMOUNTS[2:]):
        if least in amounts and most in amounts and amounts[least] > amounts[most]:
            raise InvalidArgumentError(f"{least} must not be above {most}")
    if bounds.events_per_minute is not None:
        check_count("events_per_minute", bounds.events_per_minute, 1, _MAX_EVENTS_PER_MINUTE)
    return UnitBounds(events_per_minute=bounds.events_per_minute, **amounts)

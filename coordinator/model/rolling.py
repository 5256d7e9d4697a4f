"""A player's score over the last days, from what they scored on each. Pure."""

from collections.abc import Sequence

from coordinator.model.rules import Rules
from coordinator.model.views import Day


def with_event(
    rules: Rules, days: Sequence[Day], day: int, is_delta: bool, units: int, tie: int
) -> tuple[Day, ...]:
    key, had_value = next(((key, had_value) for at, key, had_value in days if at == day), (None, False))
    updated = day, rules.next_key(rules.codec, key, is_delta, units, tie), had_value or not is_delta
    days = sorted([updated, *(other for other in days if other[0] != day)])
    if sum(abs(key // rules.codec.span) for _, key, _ in days) > rules.max_units:
        for first in range(len(days)):  # The score must also stay in range as each day expires.
            key_over(rules, days[first:])  # This raises if it does not.
    return tuple(days)


def key_over(rules: Rules, days: Sequence[Day]) -> int | None:
    """Each day counts as one event: a value if it had any, and otherwise a delta."""
    codec, key = rules.codec, None
    for _, day_key, had_value in days:
        key = rules.next_key(codec, key, not had_value, *codec.unpack(day_key))
    return key


def setting_day(rules: Rules, days: Sequence[Day]) -> int | None:
    """The day whose event sets the score that `key_over` gives."""
    key: int | None = None
    codec, found = rules.codec, None
    for day, day_key, had_value in days:
        old, key = key, rules.next_key(codec, key, not had_value, *codec.unpack(day_key))
        if rules.sets_score(old, key, not had_value):
            found = day
    return found


def key_of_day(days: Sequence[Day], day: int) -> int | None:
    return next((key for at, key, _ in days if at == day), None)


def without_values_after(days: Sequence[Day], day: int) -> tuple[Day, ...]:
    return tuple(other for other in days if other[0] <= day or not other[2])


def since(days: Sequence[Day], first_day: int) -> tuple[Day, ...]:
    return tuple(day for day in days if day[0] >= first_day)

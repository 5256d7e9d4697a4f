"""Turns the sort keys that one set of rules packed into those of another. Pure."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.rules import Rules
from coordinator.model.views import Member
from sharding.changes import Changes
from sharding.keys import KEY_LIMIT, Point


class Conversion(Struct, frozen=True, array_like=True):
    """It never puts a key ahead of one that was better, though it may make the two equal.

    A tie-breaker is converted as milliseconds after the new epoch. A subscore is its own millisecond.
    """

    old_span: int
    new_span: int
    digits: int
    """How many decimals a score gains."""
    old_tick: int
    new_tick: int
    shift: int
    least: int
    most: int
    grain: int
    """Times are rounded down to a multiple of this."""

    @classmethod
    def between(cls, old: Rules, new: Rules) -> Self:
        old_span, new_span = old.codec.span, new.codec.span
        old_tick, new_tick, shift, most = 1, 1, 0, new_span - 1
        if old.epoch is not None and new.epoch is not None and new.max_time is not None:
            old_tick, new_tick = old.tick_ms, new.tick_ms
            shift, most = 1_000 * (old.epoch - new.epoch), 1_000 * (new.max_time - new.epoch)
        elif old.subscore_order == "desc":
            shift = new_span - old_span
        return cls(
            old_span, new_span, new.decimals - old.decimals, old_tick, new_tick, shift, 0, most, new_tick
        )

    def then(self, later: "Conversion") -> "Conversion":
        """Both in one. A time that the first has rounded stays rounded."""
        return replace(
            later,
            old_span=self.old_span,
            digits=self.digits + later.digits,
            old_tick=self.old_tick,
            shift=self.shift + later.shift,
            least=min(max(self.least + later.shift, later.least), later.most),
            most=min(max(self.most + later.shift, later.least), later.most),
            grain=max(self.grain, later.grain),
        )

    def key(self, key: int) -> int:
        return self.point((key, ""))[0]

    def keys(self, keys: list[int]) -> list[int]:
        return list(map(self.key, keys))

    def maybe(self, key: int | None) -> int | None:
        return None if key is None else self.key(key)

    def point(self, point: Point) -> Point:
        """A cursor or the log may hold a score that the new rules cannot. It goes just before the next."""
        signed, tie = divmod(point[0], self.old_span)
        signed, rest = (signed * 10**self.digits, 0) if self.digits >= 0 else divmod(signed, 10**-self.digits)
        moment = min(max(tie * self.old_tick + self.shift, self.least), self.most)
        key = signed * self.new_span + (
            self.new_span if rest else (moment - moment % self.grain) // self.new_tick
        )
        if rest or abs(key) >= KEY_LIMIT:
            return min(max(key, 1 - KEY_LIMIT), KEY_LIMIT - 1), ""
        return key, point[1]

    def changes(self, changes: Changes) -> Changes:
        old_keys, new_keys = (list(map(self.maybe, keys)) for keys in (changes.old_keys, changes.new_keys))
        return replace(changes, old_keys=old_keys, new_keys=new_keys)

    def member(self, member: Member) -> Member:
        if not member.has_keys:
            return member
        days = tuple((day, self.key(key), had_value) for day, key, had_value in member.days)
        return replace(member, held=self.maybe(member.held), days=days)


class Former(Struct, frozen=True, array_like=True):
    """An earlier packing of a board or a view."""

    conversion: Conversion
    """To the present one."""
    through: int
    """The last log position that was written in it."""


def conversion(old: Rules, new: Rules) -> Conversion | None:
    return None if old.packs_like(new) else Conversion.between(old, new)

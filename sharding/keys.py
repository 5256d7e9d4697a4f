"""Sort keys: a score and its tie-breaker packed into the 53 bits a Redis double holds exactly.

A smaller key is always better, so Redis's own order, by key and then by id, is the standings.
"""

from typing import TypeAlias

from msgspec import Struct

KEY_LIMIT = 2**53

Point: TypeAlias = tuple[int, str]
"""A place in the standings: (key, player id). Python orders text as Redis orders its UTF-8."""

START: Point = (-KEY_LIMIT, "")
END: Point = (KEY_LIMIT, "")


def just_after(point: Point) -> Point:
    """The next possible point. No id holds a NUL, so no player is on it."""
    return point[0], point[1] + "\0"


def tie_span(max_units: int) -> int:
    """How many tie-breakers fit beside scores from -max_units to max_units."""
    return KEY_LIMIT // (max_units + 1)


class KeyCodec(Struct, frozen=True):
    sign: int
    """-1 where a higher score is better."""
    span: int
    """Ties run from 0, the best, to span - 1. It is 1 on a board with shared ties."""

    def pack(self, units: int, tie: int = 0) -> int:
        return self.sign * units * self.span + tie

    def unpack(self, key: int) -> tuple[int, int]:
        signed, tie = divmod(key, self.span)
        return self.sign * signed, tie

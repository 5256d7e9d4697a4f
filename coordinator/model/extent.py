"""A summary of some sort keys, which tells whether other rules could hold them all. Pure."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from math import gcd

from msgspec import Struct

from coordinator.model import rolling
from coordinator.model.rules import Rules
from coordinator.model.views import Member
from shardboard.columns import time_from_unix
from sharding.keys import KEY_LIMIT


class Extent(Struct, frozen=True, array_like=True):
    """The defaults stand for no keys at all."""

    largest: int = 0
    """Of the scaled scores, without their signs."""
    score_divisor: int = 0
    least_tie: int = KEY_LIMIT
    most_tie: int = -1
    tie_divisor: int = 0

    @classmethod
    def of(cls, rules: Rules, keys: list[int]) -> "Extent":
        if not keys:
            return cls()
        span = rules.codec.span
        scores, ties = [key // span for key in keys], [key % span for key in keys]
        return cls(max(max(scores), -min(scores)), gcd(*scores), min(ties), max(ties), gcd(*ties))

    @classmethod
    def widest(cls, rules: Rules) -> "Extent":
        """Of every key that the rules allow."""
        return cls(rules.max_units, 1, 0, rules.last_tie, 1)

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            max(self.largest, other.largest),
            gcd(self.score_divisor, other.score_divisor),
            min(self.least_tie, other.least_tie),
            max(self.most_tie, other.most_tie),
            gcd(self.tie_divisor, other.tie_divisor),
        )

    def earliest(self, rules: Rules) -> int | None:
        """In Unix seconds. None if all times are `max_time`, which stands for any later one too."""
        return None if self.least_tie >= rules.last_tie else _second(rules, self.least_tie)

    def lost_score(self, old: Rules, new: Rules) -> str | None:
        """Why the new rules could not hold one of the scores or subscores."""
        if (largest := Decimal(old.score(self.largest))) > (limit := Decimal(new.score(new.max_units))):
            return f"a score reaches {largest:f}, which is beyond a max_score of {limit:f}"
        if self.score_divisor % 10 ** max(0, old.decimals - new.decimals):
            return f"a score has more than {new.decimals} decimals"
        subscore = self.most_tie if old.subscore_order == "asc" else old.last_tie - self.least_tie
        if old.ties == "subscore" and subscore > new.last_tie:
            return f"a subscore reaches {subscore}, and this max_score leaves room for {new.last_tie}"
        return None

    def lost_time(self, old: Rules, new: Rules) -> str | None:
        """Why the new rules could not hold one of the times as it is."""
        if new.epoch is None or new.max_time is None or self.most_tie < 0:
            return None
        if (earliest := self.earliest(old)) is not None and earliest < new.epoch:
            return f"a score was reached at {_text(earliest)}, before an epoch of {_text(new.epoch)}"
        if self.most_tie * old.tick_ms > 1_000 * (new.max_time - (old.epoch or 0)):
            latest = _second(old, self.most_tie)
            return (
                f"a score was reached at {_text(latest)}, after a max_time of {_text(new.max_time)}, "
                "which a lower max_score would put later"
            )
        if self.tie_divisor * old.tick_ms % new.tick_ms:
            return "a score was reached at a time that is not a whole second"
        return None


def keys_in(rules: Rules, members: Iterable[Member]) -> Iterator[int]:
    """The keys that these records hold, and those that they will give as each rolling day expires."""
    for member in members:
        if member.held is not None:
            yield member.held
        for at, (_, key, _) in enumerate(member.days):
            yield key
            yield rolling.key_over(rules, member.days[at:]) or 0


def _second(rules: Rules, tie: int) -> int:
    return (rules.epoch or 0) + tie * rules.tick_ms // 1_000


def _text(moment: int) -> str:
    return time_from_unix(moment).isoformat()

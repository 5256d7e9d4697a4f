"""A change to a live board's rules: what was asked for, and whether the stored scores allow it. Pure."""

from collections.abc import Iterable
from decimal import Decimal

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.changes import BoardChange
from coordinator.model.extent import Extent, keys_in
from coordinator.model.rules import Rules, check_count, check_time_rules, checked_max_units, most_units
from coordinator.model.views import Member
from shardboard.columns import time_from_unix
from shardboard.errors import FailedPreconditionError, OutOfRangeError
from shardboard.limits import MAX_DECIMALS, MAX_EXACT_TOP
from shardboard.types import TieResolution


class RuleRequest(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is None stays as it is."""

    max_score: str | None = None
    epoch: int | None = None
    tie_resolution: TieResolution | None = None
    decimals: int | None = None
    exact_top: int | None = None
    round_times: bool = False

    @property
    def is_empty(self) -> bool:
        return self == RuleRequest(round_times=self.round_times)

    def applied_to(self, old: Rules) -> Rules:
        decimals = old.decimals if self.decimals is None else self.decimals
        exact_top = old.exact_top if self.exact_top is None else self.exact_top
        resolution = old.tie_resolution if self.tie_resolution is None else self.tie_resolution
        check_count("decimals", decimals, 0, MAX_DECIMALS)
        check_count("exact_top", exact_top, 1, MAX_EXACT_TOP)
        check_time_rules(old.ties, self.epoch, resolution)
        if self.max_score is not None:
            max_units = checked_max_units(self.max_score, decimals, old.ties)
        elif old.max_units == (most := most_units(old.ties)):
            max_units = most
        else:
            max_units = min(max(1, old.max_units * 10**decimals // 10**old.decimals), most)
        epoch = old.epoch if self.epoch is None else self.epoch
        return replace(
            old,
            decimals=decimals,
            max_units=max_units,
            epoch=epoch,
            exact_top=exact_top,
            tie_resolution=resolution,
        )


class RuleChange(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A change that is under way. The board keeps its old rules until all its views have the new ones."""

    asked: RuleRequest
    fields: BoardChange = BoardChange()
    """The rest of the same call, until it is stored along with the decision on the rules."""
    actor: str | None = None
    rules: Rules | None = None
    """The new rules. None until every stored score is known to fit them."""
    seen: Extent = Extent()
    """Of the keys that have been written while the stored ones are checked."""
    narrows: bool = True
    """Whether the old rules allow a key that the new ones do not."""

    def rules_for(self, old: Rules, stored: Extent, now: int) -> Rules:
        """Raises with the reason, if they would lose something of the `stored` keys."""
        new, asked, stored = self.asked.applied_to(old), self.asked, stored | self.seen
        if old.epoch is not None and asked.epoch is None and new.span_s < old.span_s:
            earliest = None if asked.round_times else stored.earliest(old)
            epoch = min(new.default_epoch(now), now if earliest is None else earliest)
            new = replace(new, epoch=max(old.epoch, epoch))
        if reason := stored.lost_score(old, new):
            raise FailedPreconditionError(f"the change would lose or round a score: {reason}")
        if not asked.round_times and (reason := stored.lost_time(old, new)):
            raise FailedPreconditionError(
                f"the change would round a time that breaks ties: {reason}. With round_times it does so"
            )
        _check_holds_the_present(old, new, now)
        return new

    def check_write(self, old: Rules, keys: list[int], members: Iterable[Member]) -> None:
        """Once the change is certain, a new score must fit the new rules too. A new time is rounded."""
        if self.rules and self.narrows:
            written = Extent.of(old, [*keys, *keys_in(old, members)])
            if reason := written.lost_score(old, self.rules):
                raise OutOfRangeError(f"the board's rules are being changed, and {reason}")


def _check_holds_the_present(old: Rules, new: Rules, now: int) -> None:
    if None in (old.epoch, new.epoch):
        return
    if (new.epoch or 0) > max(now, old.epoch or 0) or (new.max_time or 0) < min(now, old.max_time or 0):
        first, last = (time_from_unix(moment or 0).isoformat() for moment in (new.epoch, new.max_time))
        raise FailedPreconditionError(
            f"the board would tell times apart only from {first} to {last}, which leaves out the present: "
            "give a lower max_score, or another epoch"
        )


def difference_text(old: Rules, new: Rules) -> str:
    """For the record of actions."""

    def fields(rules: Rules) -> dict[str, object]:
        return {
            "max_score": f"{Decimal(rules.score(rules.max_units)).normalize():f}",
            "decimals": rules.decimals,
            "epoch": rules.epoch is not None and time_from_unix(rules.epoch).isoformat(),
            "tie_resolution": rules.tie_resolution,
            "exact_top": rules.exact_top,
        }

    before, after = fields(old), fields(new)
    return ", ".join(
        f"{name} {before[name]} to {after[name]}" for name in before if before[name] != after[name]
    )

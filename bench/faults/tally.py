"""What a run has counted, and the violations that it has seen."""

from collections import Counter
from collections.abc import Awaitable
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from shardboard import DeadlineExceededError, ResourceExhaustedError, ShardboardError, UnavailableError

Violation: TypeAlias = Literal["lost", "doubled", "wrong"]

_OUTAGES = (UnavailableError, DeadlineExceededError, ResourceExhaustedError)
_EXAMPLES_OF_A_KIND = 5


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: list[str] = []
        self.phase = "the start"
        """What the run is doing, which each example names."""
        self.last_failure = ""

    def note(self, kind: Violation, what: str) -> None:
        self.counts[kind] += 1
        if self.counts[kind] <= _EXAMPLES_OF_A_KIND:
            self.examples.append(f"{kind}, at {time_of_day()} in {self.phase}: {what}")

    async def answered(self, call: Awaitable[None], where: str, otherwise: str = "failed") -> bool:
        """Counts a call. A fault may leave it unanswered, but is no reason for any other error."""
        try:
            await call
        except _OUTAGES as error:
            self.last_failure = f"{where}: {error!r}"
            self.counts[otherwise] += 1
            return False
        except ShardboardError as error:
            self.note("wrong", f"{where}: a valid call got {error!r}")
            return False
        self.counts["done"] += 1
        return True


def time_of_day() -> str:
    """In UTC, as the coordinators' logs have it."""
    return datetime.now(UTC).time().isoformat("milliseconds")

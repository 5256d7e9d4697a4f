"""Counts what callers use against their rates, in bounded memory."""

from collections import OrderedDict
from time import monotonic

MAX_CALLERS = 100_000


class Rates:
    """A caller may run a second ahead of its rate. A larger batch passes, and is paid off afterwards."""

    def __init__(self) -> None:
        self._paid_until: OrderedDict[str, float] = OrderedDict()
        """The caller who has been quiet for longest comes first, and is the one to be forgotten."""

    def charge(self, caller: str, items: int, rate_per_s: float) -> float:
        """Returns 0, or else charges nothing and returns how many seconds the caller must wait."""
        now, callers = monotonic(), self._paid_until
        paid_until = max(now, callers.pop(caller, now))
        wait_s = max(0.0, paid_until - now - 1)
        callers[caller] = paid_until if wait_s else paid_until + items / rate_per_s
        if len(callers) > MAX_CALLERS:
            callers.popitem(last=False)
        return wait_s

    def adjust(self, caller: str, items: int, rate_per_s: float) -> None:
        """Adds to the charge for a call that has been let through, or with negative `items` refunds some."""
        if caller in self._paid_until:
            self._paid_until[caller] = max(monotonic(), self._paid_until[caller]) + items / rate_per_s

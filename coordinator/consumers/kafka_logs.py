"""The logger for librdkafka, which reports a broker that is away up to twenty times a second."""

import logging
from time import monotonic

_QUIET_S = 30


class _WithoutRepeats(logging.Filter):
    """Passes each failure to connect once in each period of `_QUIET_S`."""

    def __init__(self) -> None:
        super().__init__()
        self._period = 0.0
        self._failures: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if not (text := record.getMessage()).startswith("FAIL "):
            return True
        if (period := monotonic() // _QUIET_S) != self._period:
            self._period, self._failures = period, set()
        failure = text.partition(" (after ")[0]  # The rest is how long the attempt took.
        is_new = failure not in self._failures
        self._failures.add(failure)
        return is_new


log = logging.getLogger(__name__)
log.addFilter(_WithoutRepeats())

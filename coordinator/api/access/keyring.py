"""The keys that a running coordinator accepts, and what is left of each one's rate."""

import logging
from pathlib import Path
from time import monotonic

from coordinator.api.access.keys import ApiKey, read_keys
from shardboard.errors import FailedPreconditionError, ResourceExhaustedError, UnauthenticatedError

RELOAD_S = 1.0

log = logging.getLogger(__name__)


class Keyring:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._paid_until: dict[str, float] = {}
        self._last_fault = ""
        self._load()

    def _load(self) -> None:
        self._loaded_at = monotonic()
        self._keys = {key.sha256: key for key in read_keys(self._path)}
        self._last_fault = ""

    def key(self, digest: str) -> ApiKey:
        if monotonic() - self._loaded_at > RELOAD_S:
            try:
                self._load()
            except FailedPreconditionError as fault:
                if str(fault) != self._last_fault:
                    self._last_fault = str(fault)
                    log.error("keeping the keys read before", extra={"cause": str(fault)})
        if digest not in self._keys:
            raise UnauthenticatedError("the API key is unknown, or has been revoked")
        return self._keys[digest]

    def charge(self, key: ApiKey, items: int) -> None:
        """A key may run a second ahead of its rate. A larger batch passes, and is paid off afterwards."""
        if key.rate_per_s:
            now = monotonic()
            paid_until = max(now, self._paid_until.get(key.sha256, now))
            if (wait_s := paid_until - now - 1) > 0:
                raise ResourceExhaustedError(
                    f"the key {key.name!r} is over its {key.rate_per_s:,} items a second: "
                    f"retry in {wait_s:.3f} s"
                )
            self._paid_until[key.sha256] = paid_until + items / key.rate_per_s

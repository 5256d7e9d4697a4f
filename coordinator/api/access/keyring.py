"""The keys that a running coordinator accepts, and what is left of each one's rate."""

import logging
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Generic, TypeVar

from coordinator.api.access.keys import ApiKey, read_keys
from coordinator.api.access.rates import Rates
from shardboard.errors import FailedPreconditionError, ResourceExhaustedError, UnauthenticatedError

RELOAD_S = 1.0

Content = TypeVar("Content")

log = logging.getLogger(__name__)


class Reloaded(Generic[Content]):
    """The content of a file of keys. It must be readable at the start, and a later fault changes nothing."""

    def __init__(self, read: Callable[[], Content]) -> None:
        self._read = read
        self._content, self._read_at, self._last_fault = read(), monotonic(), ""

    def current(self) -> Content:
        if (now := monotonic()) - self._read_at > RELOAD_S:
            self._read_at = now
            try:
                self._content, self._last_fault = self._read(), ""
            except FailedPreconditionError as fault:
                if str(fault) != self._last_fault:
                    self._last_fault = str(fault)
                    log.error("keeping the keys read before", extra={"cause": str(fault)})
        return self._content


class Keyring:
    def __init__(self, path: Path) -> None:
        self._keys = Reloaded(lambda: {key.sha256: key for key in read_keys(path)})
        self._rates = Rates()

    def __contains__(self, digest: str) -> bool:
        return digest in self._keys.current()

    def key(self, digest: str) -> ApiKey:
        if key := self._keys.current().get(digest):
            return key
        raise UnauthenticatedError("the API key is unknown, or has been revoked")

    def charge(self, key: ApiKey, items: int) -> None:
        if key.rate_per_s and (wait_s := self._rates.charge(key.sha256, items, key.rate_per_s)):
            raise ResourceExhaustedError(
                f"the key {key.name!r} is over its {key.rate_per_s:,} items a second: retry in {wait_s:.3f} s"
            )

    def adjust(self, key: ApiKey, items: int) -> None:
        if key.rate_per_s:
            self._rates.adjust(key.sha256, items, key.rate_per_s)

"""Admits calls: by their API key, and while there is room."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from coordinator.api.access.guarded import Guarded
from coordinator.api.access.keyring import Keyring
from coordinator.api.access.keys import digest_of
from coordinator.base.settings import Settings
from shardboard.errors import (
    FailedPreconditionError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
)
from shardboard.operations import Operations

_KEY_SHARE = 0.75  # of `max_calls`, so that one key's idle streams cannot shut out the rest


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def check_exposure(settings: Settings) -> None:
    if not (settings.keys_file or settings.allow_keyless or is_loopback(settings.host)):
        raise FailedPreconditionError(
            f"anyone who reaches {settings.host!r} could write scores: set SHARDBOARD_KEYS_FILE (see "
            "`shardboard key create`), or SHARDBOARD_ALLOW_KEYLESS=true if something else guards the ports"
        )


class Gate:
    def __init__(self, operations: Operations, settings: Settings) -> None:
        check_exposure(settings)
        self._operations = operations
        self._keyring = settings.keys_file and Keyring(settings.keys_file)
        self._any_host = settings.allow_keyless
        self._max_calls = settings.max_calls
        self._calls = 0
        self._calls_by: Counter[str] = Counter()

    @contextmanager
    def call(self, authorization: str) -> Iterator[Operations]:
        """Yields what the caller may use, given the text of their `authorization` header."""
        operations, digest = self._operations, ""
        if self._keyring:
            scheme, _, secret = authorization.partition(" ")
            if scheme.lower() != "bearer":
                raise UnauthenticatedError(
                    "this coordinator needs an API key: set SHARDBOARD_API_KEY, "
                    "or send `Authorization: Bearer KEY`"
                )
            digest = self._keyring.key(digest_of(secret.strip())).sha256
            operations = Guarded(operations, self._keyring, digest)
        if self._calls >= self._max_calls or (
            digest and self._calls_by[digest] >= _KEY_SHARE * self._max_calls
        ):
            raise ResourceExhaustedError(f"{self._calls} calls are in progress already; slow down and retry")
        self._calls += 1
        self._calls_by[digest] += 1
        try:
            yield operations
        finally:
            self._calls -= 1
            self._calls_by[digest] -= 1

    def check_browser(self, host: str, origin: str | None) -> None:
        """Without keys, any page that a developer opens could call loopback on their behalf."""
        if self._keyring:
            return
        if origin is not None and origin.partition("://")[2] != host:
            raise PermissionDeniedError("a page from another origin may not call a coordinator with no keys")
        # A page can point its own name at 127.0.0.1, and then counts as the same origin.
        if not self._any_host and not _names_loopback(host):
            raise PermissionDeniedError("a coordinator with no keys answers only as localhost or 127.0.0.1")


def _names_loopback(host_and_port: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host_and_port}").hostname or "")
    return False

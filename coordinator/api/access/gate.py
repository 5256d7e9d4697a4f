"""Admits calls: by their API key or player token, and while there is room."""

from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from coordinator.api.access.guarded import Guarded
from coordinator.api.access.keyring import Keyring
from coordinator.api.access.keys import digest_of
from coordinator.api.access.players import PlayerGuard, PublicGuard
from coordinator.api.access.tokens import Tokens
from coordinator.base.settings import Settings
from coordinator.model.rules import check_name
from shardboard.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
)
from shardboard.limits import MAX_MESSAGE_BYTES
from shardboard.operations import Operations

# Shares of `max_calls`, so that neither one key's idle streams nor a crowd of players shuts out the rest.
_KEY_SHARE = 0.75
_PLAYERS_SHARE = 0.5
_PLAYER_BODY_BYTES = 64 * 2**10
"""Large bodies from players would crowd out the uploads of the game's servers."""


class NoRoomError(ResourceExhaustedError):
    """The worker is overloaded, as opposed to one caller being over its rate."""

    def __init__(self, message: str, admission: "Admission") -> None:
        super().__init__(message)
        self.admission = admission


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
    if settings.token_secrets_file and not settings.keys_file:
        raise FailedPreconditionError(
            "player tokens limit nothing while anyone may do anything: set SHARDBOARD_KEYS_FILE"
        )
    if "*" in settings.cors_origins and not settings.keys_file:
        raise FailedPreconditionError(
            "any web page could write scores: name the origins in SHARDBOARD_CORS_ORIGINS, "
            "or set SHARDBOARD_KEYS_FILE"
        )


def _check_public_boards(settings: Settings) -> None:
    for board in settings.public_boards:
        try:
            check_name(board)
        except InvalidArgumentError as fault:
            raise FailedPreconditionError(f"SHARDBOARD_PUBLIC_BOARDS has {board!r}: {fault}") from None


class _Room:
    __slots__ = ("calls", "most")

    def __init__(self, most: float) -> None:
        self.calls, self.most = 0, most


class Admission:
    """A context that holds a place among `max_calls`, and gives the operations that the caller may use."""

    __slots__ = ("_operations", "_share", "_whole", "max_body_bytes")

    def __init__(
        self, operations: Operations, whole: _Room, share: _Room, max_body_bytes: int = MAX_MESSAGE_BYTES
    ) -> None:
        self._operations, self._whole, self._share = operations, whole, share
        self.max_body_bytes = max_body_bytes

    def has_room(self, arriving: int = 0) -> bool:
        """Whether a place would be left once the calls that are `arriving` had taken theirs."""
        whole, share = self._whole, self._share
        return whole.calls + arriving < whole.most and share.calls + arriving < share.most

    def check_room(self) -> None:
        if not self.has_room():
            raise NoRoomError(f"{self._whole.calls} calls are in progress already; slow down and retry", self)

    def __enter__(self) -> Operations:
        self.check_room()
        self._whole.calls += 1
        self._share.calls += 1
        return self._operations

    def __exit__(self, *_: object) -> None:
        self._whole.calls -= 1
        self._share.calls -= 1


class Gate:
    def __init__(self, operations: Operations, settings: Settings) -> None:
        check_exposure(settings)
        _check_public_boards(settings)
        self.settings = settings
        self._operations = operations
        self._keyring = Keyring(settings.keys_file) if settings.keys_file else None
        self._tokens = None
        if secrets_file := settings.token_secrets_file:
            self._tokens = Tokens(secrets_file, settings.token_max_ttl_s, settings.token_rate_per_s)
        self._whole, self._players = _Room(settings.max_calls), _Room(_PLAYERS_SHARE * settings.max_calls)
        self._by_key: dict[str, _Room] = defaultdict(lambda: _Room(_KEY_SHARE * settings.max_calls))
        self._keyless = Admission(operations, self._whole, _Room(settings.max_calls))
        self._public = Admission(PublicGuard(operations, settings.public_boards), self._whole, self._players)

    def call(self, authorization: str, *, may_be_public: bool = False) -> Admission:
        """Identifies a caller by the text of their `authorization` header.

        If the call `may_be_public`, a caller with no such header gets what the public boards show to anyone.
        """
        if self._keyring is None:
            return self._keyless
        if may_be_public and not authorization and self.settings.public_boards:
            return self._public
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthenticatedError(
                "this coordinator needs an API key: set SHARDBOARD_API_KEY, "
                "or send `Authorization: Bearer KEY`"
            )
        secret = secret.strip()
        digest = digest_of(secret)
        if self._tokens and secret.count(".") == 2 and digest not in self._keyring:
            self._tokens.claims(secret)
            player = PlayerGuard(self._operations, self._tokens, secret)
            return Admission(player, self._whole, self._players, _PLAYER_BODY_BYTES)
        self._keyring.key(digest)
        return Admission(Guarded(self._operations, self._keyring, digest), self._whole, self._by_key[digest])

    def check_browser(self, host: str, origin: str | None) -> None:
        """Without keys, any page that a developer opens could call loopback on their behalf."""
        if self._keyring is not None:
            return
        is_foreign = origin is not None and origin.partition("://")[2] != host
        if is_foreign and origin not in self.settings.cors_origins:
            raise PermissionDeniedError("a page from another origin may not call a coordinator with no keys")
        # A page can point its own name at 127.0.0.1, and then counts as the same origin.
        if not self.settings.allow_keyless and not _names_loopback(host):
            raise PermissionDeniedError("a coordinator with no keys answers only as localhost or 127.0.0.1")


@lru_cache(maxsize=16)
def _names_loopback(host_and_port: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host_and_port}").hostname or "")
    return False

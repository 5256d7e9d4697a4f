"""Mints the tokens with which players read their own standings.

Signing takes only the standard library, which keeps the client small. The coordinator verifies with PyJWT.
"""

import hmac
from base64 import urlsafe_b64encode
from collections.abc import Iterable
from time import time

from msgspec import Struct, json

from shardboard.errors import InvalidArgumentError
from shardboard.events import check_id

ALGORITHM = "HS256"
AUDIENCE = "shardboard"
MAX_TOKEN_CHARS = 7_000
"""It fits, with the other headers, in the 8 KiB that proxies and gRPC libraries allow by default."""
_MIN_SECRET_BYTES = 32


class Claims(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What a token says. The short names are those of RFC 7519, and the times are Unix seconds."""

    aud: str | tuple[str, ...]
    sub: str
    iat: int | float
    exp: int | float
    boards: tuple[str, ...]
    friends: tuple[str, ...] = ()


def player_token(
    secret: str, player_id: str, boards: Iterable[str], *, friends: Iterable[str] = (), ttl_s: int = 900
) -> str:
    """A JWT with which one player reads the top, and their own standing, neighbours and `friends`.

    `secret` is a line of the coordinators' `token_secrets_file`. The player sends the token as an API key.
    """
    check_secret(secret := secret.strip())
    check_id(player_id)
    if not ttl_s > 0:
        raise InvalidArgumentError(f"ttl_s must be above 0, not {ttl_s}")
    now = int(time())
    claims = Claims(
        aud=AUDIENCE,
        sub=player_id,
        iat=now,
        exp=now + ttl_s,
        boards=_checked_names(boards, "boards"),
        friends=_checked_names(friends, "friends"),
    )
    signed = b".".join(_base64(json.encode(part)) for part in ({"alg": ALGORITHM, "typ": "JWT"}, claims))
    token = b"%b.%b" % (signed, _base64(hmac.digest(secret.encode(), signed, "sha256")))
    if len(token) > MAX_TOKEN_CHARS:
        raise InvalidArgumentError(
            f"a token holds at most {MAX_TOKEN_CHARS:,} characters, not {len(token):,}: name fewer friends"
        )
    return token.decode()


def check_secret(secret: str) -> None:
    if len(secret.encode()) < _MIN_SECRET_BYTES or len(secret.split()) > 1:
        raise InvalidArgumentError(
            f"a token secret must be at least {_MIN_SECRET_BYTES} bytes on one line, with no spaces"
        )


def _checked_names(names: Iterable[str], what: str) -> tuple[str, ...]:
    if isinstance(names, str):
        raise InvalidArgumentError(f"{what} must be a list, not one string")
    for name in (names := tuple(names)):
        check_id(name, f"each of {what}")
    return names


def _base64(data: bytes) -> bytes:
    return urlsafe_b64encode(data).rstrip(b"=")

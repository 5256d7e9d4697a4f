"""Checks the signed tokens that a game's backend gives to its players."""

from functools import lru_cache, partial
from pathlib import Path
from time import time

import jwt
import msgspec
from jwt.algorithms import HMACAlgorithm

from coordinator.api.access.keyring import Reloaded
from coordinator.api.access.rates import Rates
from shardboard.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    ResourceExhaustedError,
    UnauthenticatedError,
)
from shardboard.events import check_id
from shardboard.tokens import ALGORITHM, AUDIENCE, MAX_TOKEN_CHARS, Claims, check_secret

_CLOCK_SKEW_S = 60
"""How far the backend's clock may be ahead of ours."""


class Tokens:
    def __init__(self, secrets_file: Path, max_ttl_s: float, rate_per_s: float) -> None:
        self._secrets = Reloaded(partial(_read_secrets, secrets_file))
        self._max_ttl_s, self._rate_per_s = max_ttl_s, rate_per_s
        self._rates = Rates()
        # Decoding a token costs about as much as answering its call.
        self._decode = lru_cache(maxsize=4_096)(_decode)

    def claims(self, token: str) -> Claims:
        claims = self._decode(token, self._secrets.current())
        if claims.exp <= time():
            raise _refused("it has expired")
        if claims.exp - claims.iat > self._max_ttl_s:
            raise _refused(f"its exp may be at most {self._max_ttl_s:g} seconds after its iat")
        return claims

    def charge(self, claims: Claims, calls: int) -> None:
        """The rate is the player's, so a second token adds nothing to it."""
        if wait_s := self._rates.charge(claims.sub, calls, self._rate_per_s):
            raise ResourceExhaustedError(
                f"a player may make {self._rate_per_s:g} calls a second: retry in {wait_s:.3f} s"
            )


def _decode(token: str, secrets: tuple[str, ...]) -> Claims:
    if len(token) > MAX_TOKEN_CHARS:
        raise _refused(f"it is longer than {MAX_TOKEN_CHARS:,} characters")
    for secret in secrets:
        try:
            payload = jwt.decode(token, secret, [ALGORITHM], audience=AUDIENCE, leeway=_CLOCK_SKEW_S)
            claims = msgspec.convert(payload, Claims)
            check_id(claims.sub, "sub")
            return claims
        except jwt.InvalidSignatureError:
            continue
        except jwt.ExpiredSignatureError:
            raise _refused("it has expired") from None
        except (jwt.InvalidTokenError, msgspec.ValidationError, InvalidArgumentError) as fault:
            # It may quote the token, and no answer could hold a lone surrogate from there.
            raise _refused(f"{fault!s:.200}".encode(errors="replace").decode()) from None
    raise _refused("it was altered, or signed with a secret that this coordinator does not have")


def _refused(reason: str) -> UnauthenticatedError:
    return UnauthenticatedError(f"the player token is refused: {reason}")


def _read_secrets(path: Path) -> tuple[str, ...]:
    """One on each line. A comment must not become a secret, since anyone could guess it."""
    try:
        lines = map(str.strip, path.read_text(encoding="utf-8-sig").splitlines())
        secrets = tuple(line for line in lines if line and not line.startswith("#"))
        for secret in secrets:
            check_secret(secret)
            HMACAlgorithm(HMACAlgorithm.SHA256).prepare_key(secret)  # refuses a public key
        return secrets
    except (OSError, UnicodeDecodeError, InvalidArgumentError, jwt.InvalidKeyError) as fault:
        cause = fault.strerror if isinstance(fault, OSError) else fault
        raise FailedPreconditionError(f"cannot read the token secrets file {path}: {cause}") from None

"""Reads `redis_url`. No error quotes it, because it may hold passwords."""

import codecs
import re
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from redis.asyncio.connection import Connection, parse_url
from redis.exceptions import RedisError

from shardboard.errors import InvalidArgumentError

Address: TypeAlias = tuple[str, int]

_FORMS = (
    "redis_url must look like redis://host:port or redis+sentinel://host:port,host:port/service, "
    "with rediss in place of redis for TLS"
)
_SENTINEL_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<user>[^/?#]*@)?(?P<hosts>[^/?#]+)"
    r"/(?P<service>[^/?#]+)(?P<db>/\d*)?(?:\?(?P<query>[^#]*))?",
    re.IGNORECASE,
)
_SENTINEL_OPTIONS = ("sentinel_username", "sentinel_password")

# These are the options of redis-py's connections that text can express, and that leave replies as bytes.
_OPTIONS = frozenset(
    """client_name db encoding encoding_errors health_check_interval host legacy_responses lib_name
    lib_version password port protocol retry_on_error retry_on_timeout socket_connect_timeout
    socket_keepalive socket_read_size socket_timeout socket_type username""".split()  # noqa: SIM905
)
_TLS_OPTIONS = frozenset(
    """ssl_ca_certs ssl_ca_data ssl_ca_path ssl_cert_reqs ssl_certfile ssl_check_hostname ssl_ciphers
    ssl_exclude_verify_flags ssl_include_verify_flags ssl_keyfile ssl_min_version
    ssl_password""".split()  # noqa: SIM905
)


class RedisUrl(NamedTuple):
    seeds: list[Address]
    """One node, or the sentinels."""
    options: dict[str, Any]
    """Arguments for a redis-py connection to a node."""
    service: str | None
    """The name by which the sentinels know the primary."""
    sentinel_options: dict[str, Any]


def parse_redis_url(url: str) -> RedisUrl:
    try:
        if parts := _SENTINEL_URL.fullmatch(url):
            return _sentinel_url(parts)
        options = _options(url)
        return RedisUrl([(options["host"], int(options.get("port", 6379)))], options, None, {})
    except (KeyError, ValueError):
        raise InvalidArgumentError(_FORMS) from None


def _sentinel_url(parts: re.Match[str]) -> RedisUrl:
    seeds = []
    for member in parts["hosts"].split(","):
        address = urlsplit(f"//{member}")
        if not address.hostname:
            raise InvalidArgumentError(_FORMS)
        seeds.append((address.hostname, address.port or 26379))
    user, db, query = (parts[name] or "" for name in ("user", "db", "query"))
    options = _options(f"{parts['scheme']}://{user}primary{db}?{query}", _SENTINEL_OPTIONS)
    # Sentinels have users of their own, and no databases.
    shared = {name: value for name, value in options.items() if name not in ("username", "password", "db")}
    login = {n.removeprefix("sentinel_"): value for n, value in parse_qsl(query) if n in _SENTINEL_OPTIONS}
    return RedisUrl(seeds, options, unquote(parts["service"]), shared | login)


def _options(url: str, set_aside: tuple[str, ...] = ()) -> dict[str, Any]:
    base, _, query = url.partition("#")[0].partition("?")
    options: dict[str, Any] = dict(parse_url(base))
    is_tls, follows_password = "connection_class" in options, False
    for name, value in parse_qsl(query):
        if name in _TLS_OPTIONS and not is_tls:
            raise InvalidArgumentError(f"redis_url has {name}, which needs TLS: start it with rediss")
        if name in _OPTIONS | _TLS_OPTIONS:
            _check_value(base, name, value)
        elif name not in set_aside:
            # After a password with a bare &, what looks like a name is the rest of that password.
            which = "after a password (write any & in it as %26)" if follows_password else repr(name)
            raise InvalidArgumentError(
                f"redis_url has an unsupported option {which}: see docs/reference/settings.md"
            )
        follows_password |= name.endswith("password")
    return {name: value for name, value in parse_url(url).items() if name not in set_aside}


def _check_value(base: str, name: str, value: str) -> None:
    """A connection checks its arguments when it is made, and connects only later."""
    try:
        options: dict[str, Any] = dict(parse_url(f"{base}?{urlencode({name: value})}"))
        options.pop("connection_class", Connection)(**options | {"protocol": 2})
        codecs.lookup(options.get("encoding", "utf-8"))
    except (LookupError, RedisError, TypeError, ValueError):
        raise InvalidArgumentError(f"redis_url has an invalid value for {name}") from None

"""Where a client connects, and with which credentials. Not public API."""

import os
import re
from ipaddress import ip_address
from pathlib import Path

import grpc

from shardboard.errors import InvalidArgumentError

DEFAULT_ADDRESS = "127.0.0.1:7400"

_TLS_PREFIX = "grpcs://"
# gRPC's targets may name a resolver first, as in dns:///host:port or ipv4:127.0.0.1:7400.
_TARGET = re.compile(r"(?:(?:dns|ipv4|ipv6):(?://[^/]*/|/)?)?\[?(?P<host>[^\]]*?)\]?(?::\d+)?")


class Endpoint:
    def __init__(
        self, address: str | None, api_key: str | None, ca_file: str | os.PathLike[str] | None
    ) -> None:
        self.address = address or os.environ.get("SHARDBOARD_ADDRESS") or DEFAULT_ADDRESS
        self.target = self.address.removeprefix(_TLS_PREFIX)
        self.is_local = _is_local(self.target)
        self.metadata = _metadata(os.environ.get("SHARDBOARD_API_KEY", "") if api_key is None else api_key)
        self.tls: grpc.ChannelCredentials | None = None
        if self.target != self.address:
            self.tls = _trusting(ca_file or os.environ.get("SHARDBOARD_CA_FILE"))
        elif ca_file:
            raise InvalidArgumentError(
                f"ca_file is for TLS, which needs an address that starts {_TLS_PREFIX}"
            )


def _is_local(target: str) -> bool:
    """Whether the target means this machine, which a proxy would take to mean its own."""
    host = match["host"].lower() if (match := _TARGET.fullmatch(target)) else ""
    try:
        address = ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def _metadata(api_key: str) -> tuple[tuple[str, str], ...]:
    """A key read from a file ends in a newline. gRPC would quote one that it cannot send."""
    if not isinstance(api_key, str) or not re.fullmatch(r"[!-~]{0,256}", key := api_key.strip()):
        raise InvalidArgumentError("the API key is malformed: use what `shardboard key create` printed")
    return (("authorization", f"Bearer {key}"),) if key else ()


def _trusting(ca_file: str | os.PathLike[str] | None) -> grpc.ChannelCredentials:
    try:
        return grpc.ssl_channel_credentials(Path(ca_file).read_bytes() if ca_file else None)
    except OSError as fault:
        raise InvalidArgumentError(f"cannot read the CA file {ca_file}: {fault.strerror}") from None

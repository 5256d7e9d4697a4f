"""TLS to a node that is known by its IP address, while its certificate holds a host name."""

from collections.abc import Iterable, Mapping
from ipaddress import ip_address
from ssl import SSLCertVerificationError
from typing import Any

from redis.asyncio.connection import SSLConnection


def certificate_names(host: str, aliases: Iterable[str]) -> list[str]:
    """The names of which a node's certificate must hold one. A host name has to match by itself."""
    try:
        ip_address(host)
    except ValueError:
        return [host]
    return list(dict.fromkeys([host, *aliases]))


class TlsConnection(SSLConnection):
    """A handshake verifies one name, so each is tried in turn. A node's connections share the list."""

    def __init__(self, names: list[str], **options: Any) -> None:
        super().__init__(**options)
        self._names = names
        self._name = names[0]

    def _connection_arguments(self) -> Mapping[str, Any]:
        return {**super()._connection_arguments(), "server_hostname": self._name}

    async def _connect(self) -> None:
        names = list(self._names)
        for name in names:
            self._name = name
            try:
                await super()._connect()  # type: ignore[no-untyped-call]
            except SSLCertVerificationError:
                if name == names[-1]:
                    raise
            else:
                # The next connection tries this name first.
                self._names.sort(key=name.__ne__)
                return

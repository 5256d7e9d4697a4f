"""The blocking client."""

import copy
from os import PathLike
from typing import TYPE_CHECKING, Self

from shardboard.client.blocking_methods import BlockingOperations
from shardboard.client.calls import DEFAULT_TIMEOUT_S
from shardboard.client.endpoint import Endpoint
from shardboard.client.remote import RemoteOperations
from shardboard.client.transport import BlockingTransport

if TYPE_CHECKING:
    from shardboard.client.blocking_contests import BlockingContests


class Client(BlockingOperations):
    """The blocking twin of `AsyncClient`, with the same arguments and methods. Threads may share one.

    Each call is sent alone, so use `submit_many` and `ranks` for volume.
    """

    _operations: RemoteOperations

    def __init__(
        self,
        address: str | None = None,
        *,
        api_key: str | None = None,
        ca_file: str | PathLike[str] | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
        connections: int = 1,
    ) -> None:
        self._transport = BlockingTransport(Endpoint(address, api_key, ca_file), connections)
        super().__init__(RemoteOperations(self._transport, timeout_s))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. Calls still in progress fail."""
        self._transport.close()

    @property
    def address(self) -> str:
        return self._transport.address

    @property
    def contests(self) -> "BlockingContests":
        """Fantasy matches and their contests."""
        from shardboard.client.blocking_contests import BlockingContests  # numpy is slow to load.

        return BlockingContests(self._operations.contests)

    def with_timeout(self, timeout_s: float) -> Self:
        """This client with another deadline. The two share their connections, and close together."""
        view = copy.copy(self)
        view._operations = self._operations.with_timeout(timeout_s)
        return view

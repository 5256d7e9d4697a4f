"""The blocking client. It runs the async client's code over a transport that never suspends."""

import copy
from collections.abc import Awaitable, Callable, Generator
from functools import wraps
from os import PathLike
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from shardboard.endpoint import Endpoint
from shardboard.remote import DEFAULT_TIMEOUT_S, RemoteOperations
from shardboard.transport import BlockingTransport
from shardboard.types import Entry

if TYPE_CHECKING:
    from shardboard.contests.blocking import BlockingContests

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def finish(call: Awaitable[Result]) -> Result:
    try:
        next(call.__await__())
    except StopIteration as stop:
        result: Result = stop.value
        return result
    raise RuntimeError("a blocking call tried to suspend")


def _blocking(
    operation: Callable[Concatenate[RemoteOperations, Arguments], Awaitable[Result]],
) -> Callable[Concatenate["Client", Arguments], Result]:
    @wraps(operation, updated=())
    def method(self: "Client", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return finish(operation(self._operations, *args, **kwargs))

    return method


class Client:
    """The blocking twin of `AsyncClient`, with the same arguments and methods. Threads may share one.

    Each call is sent alone, so use `submit_many` and `ranks` for volume.
    """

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
        self._operations = RemoteOperations(self._transport, timeout_s)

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
        from shardboard.contests.blocking import BlockingContests  # numpy is slow to load

        return BlockingContests(self._operations.contests)

    def with_timeout(self, timeout_s: float) -> Self:
        """This client with another deadline. The two share their connections, and close together."""
        view = copy.copy(self)
        view._operations = self._operations.with_timeout(timeout_s)
        return view

    create_board = _blocking(RemoteOperations.create_board)
    get_board = _blocking(RemoteOperations.get_board)
    list_boards = _blocking(RemoteOperations.list_boards)
    delete_board = _blocking(RemoteOperations.delete_board)
    board_status = _blocking(RemoteOperations.board_status)
    status = _blocking(RemoteOperations.status)
    doctor = _blocking(RemoteOperations.doctor)
    submit = _blocking(RemoteOperations.submit)
    submit_many = _blocking(RemoteOperations.submit_many)
    remove = _blocking(RemoteOperations.remove)
    top = _blocking(RemoteOperations.top)
    rank = _blocking(RemoteOperations.rank)
    ranks = _blocking(RemoteOperations.ranks)
    rank_for_score = _blocking(RemoteOperations.rank_for_score)
    score_for_rank = _blocking(RemoteOperations.score_for_rank)
    verify = _blocking(RemoteOperations.verify)
    rebuild = _blocking(RemoteOperations.rebuild)
    reshard = _blocking(RemoteOperations.reshard)
    rebalance = _blocking(RemoteOperations.rebalance)

    # Not public API.
    submit_columns = _blocking(RemoteOperations.submit_columns)
    rank_columns = _blocking(RemoteOperations.rank_columns)

    def export(self, board: str) -> Generator[list[Entry], None, None]:
        """The whole standings as of one instant, in order and in chunks, on any layout."""
        chunks = self._operations.export(board)
        try:
            while (chunk := finish(anext(chunks, None))) is not None:
                yield chunk
        finally:
            finish(chunks.aclose())

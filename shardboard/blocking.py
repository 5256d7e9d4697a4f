"""The blocking client. It runs the async client's code over a transport that never suspends."""

import copy
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from functools import wraps
from os import PathLike
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

from shardboard.endpoint import Endpoint
from shardboard.remote import RemoteOperations
from shardboard.remote_calls import DEFAULT_TIMEOUT_S
from shardboard.transport import BlockingTransport
from shardboard.types import Entry, Page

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


def finish_each(items: AsyncGenerator[Result, None]) -> Generator[Result, None, None]:
    try:
        while (item := finish(anext(items, None))) is not None:
            yield item
    finally:
        finish(items.aclose())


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
    friends = _blocking(RemoteOperations.friends)
    distribution = _blocking(RemoteOperations.distribution)
    list_windows = _blocking(RemoteOperations.list_windows)
    list_segments = _blocking(RemoteOperations.list_segments)
    start_season = _blocking(RemoteOperations.start_season)
    set_profiles = _blocking(RemoteOperations.set_profiles)
    get_profiles = _blocking(RemoteOperations.get_profiles)
    set_bounds = _blocking(RemoteOperations.set_bounds)
    ban = _blocking(RemoteOperations.ban)
    unban = _blocking(RemoteOperations.unban)
    correct = _blocking(RemoteOperations.correct)
    erase = _blocking(RemoteOperations.erase)
    history = _blocking(RemoteOperations.history)
    list_actions = _blocking(RemoteOperations.list_actions)

    # Not public API.
    submit_columns = _blocking(RemoteOperations.submit_columns)
    rank_columns = _blocking(RemoteOperations.rank_columns)

    def export(
        self, board: str, *, window: str | None = None, segment: str | None = None
    ) -> Generator[list[Entry], None, None]:
        """The whole standings as of one instant, in order and in chunks, on any layout."""
        return finish_each(self._operations.export(board, window=window, segment=segment))

    def watch(
        self,
        board: str,
        limit: int = 10,
        *,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> Generator[Page, None, None]:
        """The top now, and again whenever its entries change. A slow reader skips to the latest."""
        return finish_each(
            self._operations.watch(board, limit, window=window, segment=segment, profiles=profiles)
        )

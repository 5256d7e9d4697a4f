"""`Client.contests`: the blocking twin of `AsyncClient.contests`."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Concatenate

from shardboard.blocking import Arguments, Result, finish
from shardboard.contests.remote import RemoteContests


def _blocking(
    operation: Callable[Concatenate[RemoteContests, Arguments], Awaitable[Result]],
) -> Callable[Concatenate["BlockingContests", Arguments], Result]:
    @wraps(operation, updated=())
    def method(self: "BlockingContests", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return finish(operation(self._operations, *args, **kwargs))

    return method


class BlockingContests:
    def __init__(self, operations: RemoteContests) -> None:
        self._operations = operations

    create_match = _blocking(RemoteContests.create_match)
    get_match = _blocking(RemoteContests.get_match)
    list_matches = _blocking(RemoteContests.list_matches)
    delete_match = _blocking(RemoteContests.delete_match)
    set_deadline = _blocking(RemoteContests.set_deadline)
    create_contests = _blocking(RemoteContests.create_contests)
    get_contest = _blocking(RemoteContests.get_contest)
    list_contests = _blocking(RemoteContests.list_contests)
    put_teams = _blocking(RemoteContests.put_teams)
    enter = _blocking(RemoteContests.enter)
    withdraw = _blocking(RemoteContests.withdraw)
    freeze = _blocking(RemoteContests.freeze)
    post_points = _blocking(RemoteContests.post_points)
    leaderboard = _blocking(RemoteContests.leaderboard)
    rank = _blocking(RemoteContests.rank)
    team = _blocking(RemoteContests.team)
    settle = _blocking(RemoteContests.settle)
    results = _blocking(RemoteContests.results)

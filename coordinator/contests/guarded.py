"""The contest operations as one API key may use them."""

from collections.abc import Callable

from shardboard.contests.operations import ContestOperations


class GuardedContests(ContestOperations):
    def __init__(self, operations: ContestOperations, admit: Callable[..., object]) -> None:
        self._operations = operations
        self._admit = admit

"""Each contest operation as a gRPC call. Not public API."""

from shardboard.contests.operations import ContestOperations


class RemoteContests(ContestOperations):
    def __init__(self, *parts: object) -> None:
        self._parts = parts

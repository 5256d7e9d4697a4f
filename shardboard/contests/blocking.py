"""`Client.contests`."""

from shardboard.contests.remote import RemoteContests


class BlockingContests:
    def __init__(self, operations: RemoteContests) -> None:
        self._operations = operations

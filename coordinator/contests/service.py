"""`Coordinator.contests`."""

from collections.abc import Callable

from coordinator.ledger import Ledger
from coordinator.settings import Settings
from shardboard.contests.operations import ContestOperations


class Contests(ContestOperations):
    def __init__(self, settings: Settings, ledger: Callable[[], Ledger]) -> None:
        self._settings = settings
        self._ledger = ledger

    def start(self) -> None:
        pass

    async def aclose(self) -> None:
        pass

    async def is_ready(self) -> bool:
        return False

"""`Coordinator.contests`: every contest operation, in this process."""

import asyncio
from contextlib import suppress

from coordinator.service.contests.matches import MatchService
from coordinator.service.contests.outcomes import OutcomeService
from coordinator.service.contests.standings import StandingsService
from shardboard.errors import UnavailableError

_READY_TIMEOUT_S = 2.0


class Contests(MatchService, StandingsService, OutcomeService):
    """Every call starts from the match's row in the ledger, so no reader sees a version go back."""

    async def is_ready(self) -> bool:
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(_READY_TIMEOUT_S):
                await self._ledger().read(lambda session: session.contests.match(0))
                return True
        return False

"""The entries of cancelled contests, by the order of cancellation, then contest id, then team id.

Nothing about a contest can change once it is cancelled. So the list only grows at its end, and an offset
into it stays valid. A disqualified entry is not refunded.
"""

import asyncio
from collections.abc import Awaitable, Callable

import numpy as np

from coordinator.contests.arrays import closed_up, contains, spread_out
from coordinator.contests.field import Field
from coordinator.contests.removals import Removals, read_removals
from coordinator.contests.roster import Roster
from coordinator.ledger import Ledger
from coordinator.model.match import MatchState
from shardboard.contests.columns import Ints
from shardboard.errors import FailedPreconditionError


class RefundList:
    def __init__(self, entries: Field | Roster, contest_ids: Ints, removals: Removals) -> None:
        self._entries = entries
        self._contest_ids = contest_ids
        self._firsts, stops = entries.spans(contest_ids)
        self._starts = np.append(0, (stops - self._firsts).cumsum())
        gone: list[int] = []
        for at in np.flatnonzero(contains(np.array(sorted(removals.disqualified), np.int64), contest_ids)):
            team_ids = entries.team_ids_at(slice(self._firsts[at], stops[at]))
            gone.extend(
                self._starts[at] + team_ids.searchsorted(sorted(removals.disqualified[contest_ids[at]]))
            )
        self._gone = np.array(gone, np.int64)

    def page(self, offset: int, limit: int, contest_id: int | None) -> tuple[Ints, int]:
        """Rows of a contest id and a team id, and how many there are in all."""
        bounds = self._starts[[0, -1]]
        if contest_id is not None:
            if not len(found := np.flatnonzero(self._contest_ids == contest_id)):
                raise FailedPreconditionError(f"contest {contest_id} is not a cancelled contest of the match")
            bounds = self._starts[found[0] : found[0] + 2]
        start, stop = closed_up(self._gone, bounds).tolist()
        rows = spread_out(self._gone, np.arange(min(start + offset, stop), min(start + offset + limit, stop)))
        contests = self._starts.searchsorted(rows, "right") - 1
        team_ids = self._entries.team_ids_at(self._firsts[contests] + rows - self._starts[contests])
        return np.column_stack([self._contest_ids[contests], team_ids]), stop - start


async def list_refunds(ledger: Ledger, state: MatchState, load: Callable[[], Awaitable[Field]]) -> RefundList:
    removals = await ledger.read(lambda session: read_removals(session, state))
    contest_ids = np.array(list(removals.cancelled), np.int64)
    entries: Field | Roster
    if state.phase == "cancelled":
        entries = await load()
        others = ~await asyncio.to_thread(contains, np.sort(contest_ids), entries.contest_ids)
        contest_ids = np.append(contest_ids, entries.contest_ids[others])
    elif removals.cancelled and state.needs_field:
        entries = await load()
    else:
        entries = Roster(np.sort(contest_ids))
        if removals.cancelled:
            await entries.catch_up(ledger, state)
    return await asyncio.to_thread(RefundList, entries, contest_ids, removals)

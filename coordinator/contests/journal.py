"""What was submitted to a match, in order: three journals of fixed-width records, which only grow.

contests  contest id, digest of its prize table
teams     team id, line-up; a later record of a team replaces an earlier one
entries   contest id, team id; a withdrawal has the team id's complement, which is negative
"""

from collections.abc import AsyncIterator
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from coordinator.contests.lineups import lineup_bytes
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchRules, MatchState, existing
from shardboard.contests.columns import INT64
from shardboard.contests.limits import MAX_RECORDS
from shardboard.errors import FailedPreconditionError, UnavailableError

Journal: TypeAlias = Literal["contests", "teams", "entries"]
Records: TypeAlias = NDArray[np.void]

_PAGE_RECORDS = 2**22


def _record_type(rules: MatchRules, journal: Journal) -> np.dtype[np.void]:
    second: dict[Journal, Any] = {
        "contests": ("prize_table", INT64),
        "teams": ("lineup", np.uint8, (lineup_bytes(rules),)),
        "entries": ("team_id", INT64),
    }
    return np.dtype([("id", INT64), second[journal]])


def make_records(rules: MatchRules, journal: Journal, ids: NDArray[Any], values: Any) -> Records:
    records = np.empty(len(ids), _record_type(rules, journal))
    for name, column in zip(records.dtype.names or (), (ids, values), strict=True):
        records[name] = column
    return records


def append(session: Session, state: MatchState, journal: Journal, parts: list[Records]) -> MatchState:
    """The caller holds the match's lock, and saves the state that this returns."""
    start = state.records.get(journal, 0)
    stop = start + sum(map(len, parts))
    if stop > MAX_RECORDS[journal]:
        raise FailedPreconditionError(
            f"a match takes at most {MAX_RECORDS[journal]:,} {journal}, counting changes and repeats"
        )
    if stop > start:
        session.contests.add_blob(state.id, journal, start, b"".join(part.data for part in parts))
    return replace(state, records=state.records | {journal: stop})


async def replay(
    ledger: Ledger, state: MatchState, journal: Journal, start: int = 0
) -> AsyncIterator[Records]:
    """Yields the records from `start`, where an earlier replay ended, to the end as of `state`."""
    stop, record = state.records.get(journal, 0), _record_type(state.rules, journal)

    def read(start: int, session: Session) -> bytes:
        existing(session.contests.match(state.id))
        return b"".join(session.contests.blobs(state.id, journal, start, min(start + _PAGE_RECORDS, stop)))

    while start < stop:
        records = np.frombuffer(await ledger.read(partial(read, start)), record)
        if not len(records):
            raise UnavailableError(f"the ledger lacks {journal} of match {state.name!r} that it had before")
        start += len(records)
        yield records

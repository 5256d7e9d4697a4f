"""Makes one settlement: it copies a window's archive as of one instant, and cuts it into tiers.

No read sees the copy before the last transaction. An attempt that was interrupted starts again.
"""

import asyncio
import logging
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from time import monotonic

import numpy as np
from msgspec.structs import asdict, replace

from coordinator.base import clock
from coordinator.commit import audit, chunks, settlements
from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.ledger.base import Scan
from coordinator.ledger.settled_chunks import Place, Row, packed
from coordinator.model.settlements import (
    Chunk,
    Cut,
    Order,
    Outcome,
    SettlementKey,
    SettlementRecord,
    tiers_of,
)
from coordinator.model.state import BoardGoneError, BoardState, existing
from coordinator.model.tiers import TierLimit
from coordinator.model.views import view_name
from coordinator.projection.leases import Lease
from shardboard.errors import UnavailableError
from sharding.keys import KEY_LIMIT

# Each step blocks the writes to a SQLite ledger, so it is kept to a few milliseconds.
_STEP_CHUNKS = 14

log = logging.getLogger(__name__)


class _Cutter:
    """Takes the standings' keys in order. It gives their ranks, and finds where each tier ends."""

    def __init__(self, tiers: tuple[TierLimit, ...], total: int) -> None:
        # A tier by percent may end before an earlier one by rank, or the other way round. It is then empty.
        self._last_ranks = list(accumulate((tier.last_rank(total) for tier in tiers), max))
        self._ends: list[tuple[int, int]] = []
        """For each tier that has ended, the row and the key of the first player below it."""
        self._rows, self._key, self._rank = 0, -KEY_LIMIT, 0

    def rank(self, keys: list[int]) -> list[int]:
        starts_tie = np.diff(np.array(keys, np.int64), prepend=self._key) != 0
        rows = np.arange(self._rows + 1, self._rows + 1 + len(keys))
        ranks: list[int] = np.maximum.accumulate(np.where(starts_tie, rows, self._rank)).tolist()
        for last_rank in self._last_ranks[len(self._ends) :]:
            if (at := bisect_right(ranks, last_rank)) == len(ranks):
                break
            self._ends.append((self._rows + at, keys[at]))
        self._rows, self._key, self._rank = self._rows + len(keys), keys[-1], ranks[-1]
        return ranks

    def cuts(self) -> tuple[Cut, ...]:
        ends = self._ends + [(self._rows, KEY_LIMIT)] * (len(self._last_ranks) - len(self._ends))
        return tuple(Cut(row - start, key) for (start, _), (row, key) in pairwise([(0, 0), *ends]))


async def make_settlement(context: Context, key: SettlementKey, lease: Lease) -> None:
    lease.unpin()
    record = await context.ledger.read(lambda session: session.settlements.get(key))
    if record and not record.outcome:  # Another coordinator may have finished it just before.
        await _Job(context, record, lease).run()


class _Job:
    def __init__(self, context: Context, record: SettlementRecord, lease: Lease) -> None:
        self._ledger, self._lease = context.ledger, lease
        self._key, self._tiers = record.key, record.tiers
        self._players_copied = 0
        self._rested_at = 0.0

    async def run(self) -> None:
        while await self._write(self._clear):
            pass
        async with self._ledger.scans() as scan:
            view = await scan(self._hold_archive)
            cutter = _Cutter(self._tiers, view.players)
            await self._copy(scan, "rank", view, cutter)
            await self._copy(scan, "player", view, None)
        cuts = cutter.cuts()
        changed = await self._list_changes(cuts) if self._key.revision > 1 else 0
        await self._ledger.write(
            partial(self._finish, view=view, cuts=cuts, changed=changed), self._key.board
        )
        log.info("job done", extra={"board": view.name, "job": "settle", "window": self._key.window})

    def _pending(self, session: Session) -> SettlementRecord:
        """Locks the record, and makes sure that this job is the only one at work on it."""
        record = _record(session, self._key)
        self._lease.confirm(session)
        return record

    async def _write(self, work: Callable[[Session, SettlementRecord], int | None]) -> int | None:
        """Live events get half of the ledger's time or more. Preparing the next step counts as a rest."""
        await asyncio.sleep(max(0, self._rested_at - monotonic()))
        started = monotonic()
        result = await self._ledger.write(lambda session: work(session, self._pending(session)))
        self._rested_at = monotonic() + (monotonic() - started)
        return result

    async def _store(self, rows: list[Row]) -> None:
        await self._write(lambda session, _: session.settled_chunks.add(rows))

    def _clear(self, session: Session, record: SettlementRecord) -> int:
        """Drops some of the chunks that an earlier attempt left, and returns how many."""
        if record.erased:  # The snapshot that is still to come will not have them.
            session.settlements.save(replace(record, erased=()))
        return session.settled_chunks.drop(self._key, 4 * _STEP_CHUNKS)

    def _hold_archive(self, session: Session) -> BoardState:
        view = existing(session.board_named(view_name(self._key.board, self._key.window)))
        if view.storage != "archived":
            raise UnavailableError("the window is not archived yet")
        session.settled_chunks.hold_archive(view, chunks.CHUNK_PLAYERS)
        return view

    async def _copy(self, scan: Scan, order: Order, view: BoardState, cutter: _Cutter | None) -> None:
        def read(session: Session, done: int) -> list[Row]:
            rows = []
            for chunk in session.settled_chunks.next_held(order, done, _STEP_CHUNKS):
                if cutter:
                    chunk.columns.append(cutter.rank(chunk.columns[0]))
                rows.append(packed(self._key, chunk))
                self._players_copied += len(chunk)
            return rows

        done = 0
        while rows := await scan(partial(read, done=done)):
            await self._store(rows)
            done += len(rows)
            self._lease.report(self._players_copied // 2, view.players)  # Each is copied twice.

    async def _list_changes(self, cuts: tuple[Cut, ...]) -> int:
        """Walks this revision and the one before side by side, in the order of the players' ids."""
        step = _STEP_CHUNKS * chunks.CHUNK_PLAYERS

        def compare(session: Session, after: str) -> tuple[Chunk, str | None]:
            before = _record(session, self._key._replace(revision=self._key.revision - 1))
            sides = (before.key, before.tiers, before.made.cuts), (self._key, self._tiers, cuts)
            lists = [
                session.settled_chunks.after(Place(key, "player", (0, after)), step) for key, _, _ in sides
            ]
            last = min((listed.players[-1] for listed in lists if len(listed) == step), default=None)
            old, new = (
                dict(zip(listed.players, tiers_of(listed.columns[0], tiers, its_cuts), strict=True))
                for listed, (_, tiers, its_cuts) in zip(lists, sides, strict=True)
            )
            differing = {player for player, tier in old.items() ^ new.items() if tier is not None}
            players = sorted(player for player in differing if last is None or player <= last)
            return Chunk("change", players, [list(map(old.get, players)), list(map(new.get, players))]), last

        after: str | None = ""
        changed = 0
        while after is not None:
            changes, after = await self._ledger.read(partial(compare, after=after))
            if changes:
                await self._store([packed(self._key, chunk) for chunk in changes.split(chunks.CHUNK_PLAYERS)])
            changed += len(changes)
        return changed

    def _finish(self, session: Session, view: BoardState, cuts: tuple[Cut, ...], changed: int) -> None:
        board = existing(session.board_record(self._key.board))
        record = self._pending(session)
        erased = settlements.places_of(session, [self._key], set(record.erased))
        session.settled_chunks.remove(erased)
        outcome = Outcome(
            number=session.settlements.last_number(board.id) + 1,
            settled_at=clock.now(),
            rules=view.rules,
            total=view.players,
            cuts=cuts,
            changed=changed - sum(place.order == "change" for place in erased),
        )
        made = SettlementRecord(key=self._key, due_at=None, tiers=self._tiers, outcome=outcome)
        session.settlements.save(made)
        detail = f"{self._key.window}, revision {self._key.revision}: {view.players:,} players"
        audit.Entry("settle", record.actor, reason=record.reason).record(session, board.name, detail)
        session.outbox.add(board, "settlement.made", asdict(made.describe()))


def _record(session: Session, key: SettlementKey) -> SettlementRecord:
    """Only the purge of its board deletes a settlement that has begun."""
    if not (record := session.settlements.get(key)):
        raise BoardGoneError("the board has been deleted", missing="board")
    return record

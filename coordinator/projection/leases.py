"""Leases keep two coordinators from doing one long job twice, and the log from being trimmed under it.

A holder that was paused and has lost its lease is stopped by `confirm` in the ledger, and by the
cursor and builder checks in Redis.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio

from coordinator.context import Context
from coordinator.ledger import RENEWALS, LeaseRecord, Session
from coordinator.model.state import existing
from shardboard.errors import UnavailableError

_MAX_RENEWAL_GAP_S = 0.25  # a renewal also publishes progress


class Lease:
    def __init__(self, board_id: int, name: str, job: str, duration_s: float) -> None:
        self._board_id = board_id
        self._duration_s = duration_s
        self.record = LeaseRecord(name, secrets.token_hex(8), job, pin=0)

    def confirm(self, session: Session) -> None:
        """Renews the lease, or raises. So whatever else the transaction does is done by the holder."""
        if not session.renew_lease(self._board_id, self.record, self._duration_s):
            raise UnavailableError(f"another coordinator has taken over the {self.record.job}")

    def report(self, done: int, total: int) -> None:
        self.record = self.record._replace(done=min(done, total), total=total)

    def pin(self, position: int) -> None:
        self.record = self.record._replace(pin=position)

    def unpin(self) -> None:
        """For a job that needs no log."""
        self.pin(2**62)


async def run_leased(
    context: Context, board_id: int, name: str, job: str, work: Callable[[Lease], Awaitable[None]]
) -> bool:
    """Runs `work` unless someone else holds the lease, and returns whether it did."""
    ledger, duration_s = context.ledger, context.settings.lease_s
    lease = Lease(board_id, name, job, duration_s)
    if any(held.name == name for held in await ledger.read(lambda s: s.leases(board_id))):
        return False

    def take(session: Session) -> bool:
        lease.pin(existing(session.board_record(board_id)).head)
        return session.take_lease(board_id, lease.record, duration_s)

    async def renew_for_ever() -> None:
        while True:
            await asyncio.sleep(min(duration_s / 4, _MAX_RENEWAL_GAP_S))
            await ledger.write(lease.confirm, RENEWALS)

    try:
        if not await ledger.write(take):
            return False
        async with anyio.create_task_group() as group:  # a renewal that fails cancels the work
            group.start_soon(renew_for_ever)
            await work(lease)
            group.cancel_scope.cancel()
        return True
    except ExceptionGroup as failed:
        raise failed.exceptions[0] from None
    finally:
        with anyio.CancelScope(shield=True), suppress(UnavailableError):  # if this fails, the lease expires
            await ledger.write(lambda s: s.release_lease(board_id, lease.record))

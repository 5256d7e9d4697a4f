"""Trims a board's log, so that the ledger's size follows players and retention, not traffic."""

from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.state import BoardState
from coordinator.projection.board import Projection
from coordinator.reads.estimator import Estimator


async def trim(context: Context, projection: Projection, estimator: Estimator) -> None:
    """Waits until half as much again as is kept can go, since each trim stores the histogram."""
    settings, state = context.settings, projection.state

    def limits(session: Session) -> tuple[int, int, int]:
        ages_s = (1.5 * settings.log_retention_s, settings.log_retention_s)
        overdue, aged = (session.last_position_before(state.id, age_s) for age_s in ages_s)
        return overdue, aged, _pinned(session, state)

    overdue, aged, pinned = await context.ledger.read(limits)
    oversized = min(state.head - settings.log_max_changes, pinned)
    if (
        min(overdue, pinned) <= state.log_start
        and oversized <= state.log_start + settings.log_max_changes // 2
    ):
        return

    # A shard that no recent change touched must move on too, or its next gap would reach behind the
    # log. While one cannot, the log is kept for it, up to its size limit.
    stuck = await projection.open(state.active, state).apply({}, dict(enumerate(state.heads)), state.head)
    wanted = oversized if stuck else max(oversized, min(aged, state.head))
    if wanted <= state.log_start:
        return
    await estimator.save()

    def cut(session: Session, current: BoardState) -> BoardState:
        through = min(wanted, _pinned(session, current), session.checkpoint_positions(state.id)[0])
        if through <= current.log_start:
            return current
        session.trim_log(state.id, through)
        return current.revised(log_start=through)

    await projection.update(cut)


def _pinned(session: Session, state: BoardState) -> int:
    return min((lease.pin for lease in session.leases(state.id)), default=state.head)

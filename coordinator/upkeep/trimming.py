"""Trims a board's log, so that the ledger's size follows players and retention, not traffic."""

from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.state import BoardState
from coordinator.projection.board import Projection
from coordinator.reads.estimator import Estimator

# Writes wait for each step, and deleting a commit reads all of its pages, which may no longer be cached.
_CHANGES_PER_STEP = 100_000


async def trim(context: Context, projection: Projection, estimator: Estimator) -> None:
    """Trims only when the log is 50% over its age or size limit, because each trim saves the histogram."""
    settings, state = context.settings, projection.state

    def limits(session: Session) -> tuple[int, int, int]:
        ages_s = (1.5 * settings.log_retention_s, settings.log_retention_s)
        overdue, aged = (session.last_position_before(state.id, age_s) for age_s in ages_s)
        return overdue, aged, _pinned(session, state)

    overdue, aged, pinned = await context.ledger.read(limits)
    oversized = min(state.head - settings.log_max_changes, pinned)
    is_too_old = min(overdue, pinned) > state.log_start
    if not is_too_old and oversized <= state.log_start + settings.log_max_changes // 2:
        return

    # Idle shards' cursors are moved to the head, because a shard cannot catch up from a trimmed part of the
    # log. If any cannot be moved now, the log is trimmed only to its size limit.
    stuck = await projection.open(state.active, state).apply({}, dict(enumerate(state.heads)), state.head)
    wanted = oversized if stuck else max(oversized, min(aged, state.head))
    if wanted <= state.log_start:
        return
    await estimator.save()

    def cut(session: Session, current: BoardState) -> BoardState:
        saved, _ = session.checkpoint_positions(state.id)
        through = min(wanted, _pinned(session, current), saved, current.log_start + _CHANGES_PER_STEP)
        if through <= current.log_start:
            return current
        session.trim_log(state.id, through)
        return current.revised(log_start=through)

    before, start = None, state.log_start
    while before != start < wanted:
        before, start = start, (await projection.update(cut, beside_scoring=True)).log_start


def _pinned(session: Session, state: BoardState) -> int:
    return min((lease.pin for lease in session.leases(state.id)), default=state.head)

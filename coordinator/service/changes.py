"""`Coordinator`'s changes to a live board."""

from collections.abc import Iterable

from coordinator.base import clock
from coordinator.commit import audit, settlements
from coordinator.commit.due_times import follow_calendar
from coordinator.ledger import Session
from coordinator.model.changes import BoardChange, changed_fields
from coordinator.model.state import BoardState
from coordinator.service.running import Running
from shardboard.types import Board, Clearable, Leagues, Period, Review, RewardRule, Schedule


class ChangeService(Running):
    async def update_board(
        self,
        board: str,
        *,
        windows: Iterable[Period] | None = None,
        schedules: Iterable[Schedule] | None = None,
        grace_s: int | None = None,
        window_retention_s: int | None = None,
        rewards: Iterable[RewardRule] | None = None,
        leagues: Leagues | None = None,
        review: Review | None = None,
        clear: Iterable[Clearable] = (),
    ) -> Board:
        change = BoardChange(
            windows=windows,
            schedules=schedules,
            grace_s=grace_s,
            window_retention_s=window_retention_s,
            rewards=rewards,
            leagues=leagues,
            review=review,
            clear=tuple(clear),
        )
        entry = audit.entry("update")

        def store(session: Session, before: BoardState) -> BoardState:
            after = change.applied_to(before, clock.now())
            if after == before:
                return before
            if after.rewards != before.rewards:
                settlements.follow_changed_rules(session, after, clock.now())
            if before.review and not after.review:
                session.review.forget_samples(before.id)
            entry.record(session, before.name, ", ".join(changed_fields(before, after)))
            follow_calendar(session, before, after.calendar, clock.now())
            return after.revised()

        return (await self._boards.use(board, lambda b: b.projection.update(store))).describe()

"""`Coordinator`'s changes to a live board."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial

from coordinator.base import clock
from coordinator.base.actor import ACTOR
from coordinator.commit import rule_changes
from coordinator.context import Context
from coordinator.model.changes import checked_change
from coordinator.model.rule_changes import RuleChange, RuleRequest
from coordinator.model.rules import checked_epoch
from coordinator.model.state import BoardState
from coordinator.projection import builder
from coordinator.service import admin
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from coordinator.upkeep.repacking import needs_new_shards
from shardboard.errors import FailedPreconditionError, UnavailableError
from shardboard.events import number_text
from shardboard.operations import OnProgress
from shardboard.types import (
    Board,
    Clearable,
    Leagues,
    Number,
    Period,
    Review,
    RewardRule,
    Schedule,
    TieResolution,
)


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
        exact_top: int | None = None,
        max_score: Number | None = None,
        epoch: datetime | None = None,
        tie_resolution: TieResolution | None = None,
        decimals: int | None = None,
        round_times: bool = False,
        clear: Iterable[Clearable] = (),
        on_progress: OnProgress = None,
    ) -> Board:
        fields = checked_change(
            windows=windows,
            schedules=schedules,
            grace_s=grace_s,
            window_retention_s=window_retention_s,
            rewards=rewards,
            leagues=leagues,
            review=review,
            clear=clear,
        )
        asked = RuleRequest(
            max_score=None if max_score is None else number_text(max_score, "max_score"),
            epoch=None if epoch is None else checked_epoch(epoch),
            tie_resolution=tie_resolution,
            decimals=decimals,
            exact_top=exact_top,
            round_times=bool(round_times),
        )
        change = RuleChange(asked=asked, fields=fields, actor=ACTOR.get())
        return (
            await self._boards.use(board, partial(_update, self._context, change, on_progress))
        ).describe()


async def _update(
    context: Context, change: RuleChange, on_progress: OnProgress, board: OpenBoard
) -> BoardState:
    """New rules are the work of a job, which this only watches."""
    asked = change.asked

    def is_under_way(state: BoardState) -> bool:
        return state.change is not None and state.change.asked == asked

    def is_undecided(state: BoardState) -> bool:
        return is_under_way(state) and not state.coming_rules

    await _check_room(context, await board.projection.refresh(), asked)
    state = await board.projection.update(
        lambda session, before: rule_changes.begin(session, before, change, clock.now())
    )
    if is_undecided(state):
        state = await admin.watch(context, board, on_progress, lambda s: not is_undecided(s))
        if not is_under_way(state) and asked.applied_to(state.rules) != state.rules:
            raise FailedPreconditionError(state.refusal or "the change was refused: repeat it for the reason")
    if is_under_way(state):
        state = await admin.watch(context, board, on_progress, lambda s: not is_under_way(s))
        with suppress(UnavailableError):  # Then the next write does it, before it says that it is visible.
            await board.projection.fence()
    return state


async def _check_room(context: Context, state: BoardState, asked: RuleRequest) -> None:
    """A change cannot be called off, so it must not begin if Redis has no room for the new shards."""
    if not state.change and needs_new_shards(state, rules := asked.applied_to(state.rules)):
        await builder.fitting_generation(context, state, *state.active.shape, rules.exact_top)

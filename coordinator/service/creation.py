"""`Coordinator`'s creation of a board."""

import logging
import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

from coordinator.base import clock
from coordinator.commit import audit
from coordinator.ledger import Session
from coordinator.model.bounds import unit_bounds
from coordinator.model.calendar_changes import new_calendar
from coordinator.model.changes import checked_change
from coordinator.model.rules import check_choice, check_count, check_name, new_rules
from coordinator.model.state import BoardState
from coordinator.service.running import Running
from shardboard import limits
from shardboard.errors import (
    AlreadyExistsError,
    UnavailableError,
)
from shardboard.types import (
    Board,
    Bounds,
    Keep,
    Layout,
    Leagues,
    Number,
    Order,
    Period,
    Review,
    RewardRule,
    Schedule,
    TieResolution,
    Ties,
)
from sharding.generation import new_generation

log = logging.getLogger(__name__)


class CreationService(Running):
    async def create_board(
        self,
        name: str,
        *,
        layout: Layout = "hash",
        shards: int = 16,
        order: Order = "desc",
        keep: Keep = "latest",
        ties: Ties = "shared",
        subscore_order: Order | None = None,
        decimals: int = 0,
        max_score: Number | None = None,
        epoch: datetime | None = None,
        exact_top: int = 100_000,
        windows: Iterable[Period] = (),
        timezone: str = "UTC",
        grace_s: int = 300,
        rolling_days: int | None = None,
        season: str | None = None,
        bounds: Bounds | None = None,
        window_retention_s: int | None = None,
        schedules: Iterable[Schedule] = (),
        rewards: Iterable[RewardRule] = (),
        leagues: Leagues | None = None,
        review: Review | None = None,
        tie_resolution: TieResolution = "s",
    ) -> Board:
        check_name(name)
        check_shape(layout, shards)
        rules = new_rules(
            order=order,
            keep=keep,
            ties=ties,
            subscore_order=subscore_order,
            decimals=decimals,
            max_score=max_score,
            epoch=epoch,
            exact_top=exact_top,
            tie_resolution=tie_resolution,
            now=clock.now(),
        )
        calendar = new_calendar(timezone, rolling_days, season)
        changeable = checked_change(
            windows=windows,
            schedules=schedules,
            grace_s=grace_s,
            window_retention_s=window_retention_s,
            rewards=rewards,
            leagues=leagues,
            review=review,
        )
        plausible, entry = unit_bounds(rules, Bounds() if bounds is None else bounds), audit.entry("create")
        active = new_generation(layout, shards, exact_top, await self._context.link.slots_by_primary())

        def insert(session: Session) -> BoardState:
            board_id = session.reserve_board(name)
            if board_id is None:
                raise AlreadyExistsError(f"there is a board named {name!r} already")
            secret, heads = secrets.token_bytes(16), (0,) * shards
            state = BoardState(
                id=board_id,
                name=name,
                rules=rules,
                cursor_secret=secret,
                active=active,
                heads=heads,
                calendar=calendar,
                bounds=plausible,
            )
            state = state.changed_by(changeable, clock.now())
            session.save_board(state)
            entry.record(session, name)
            return state

        state = await self._context.ledger.write(insert)
        # Its upkeep builds the empty shards. With Redis away the board exists all the same.
        with suppress(UnavailableError):
            await self._boards.use(name, lambda b: b.projection.wait_until_built())
        board = state.describe()
        for warning in board.warnings:
            log.warning(warning, extra={"board": name})
        return board


def check_shape(layout: Layout, shards: int) -> None:
    check_choice("layout", layout, Layout)
    check_count("shards", shards, 1, limits.MAX_SHARDS)

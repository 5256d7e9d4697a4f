"""`Coordinator`'s operations that list a board's windows, end one, and start or cancel a season."""

from collections.abc import Callable
from datetime import datetime

from coordinator.base import clock
from coordinator.commit import audit
from coordinator.commit.due_times import follow_calendar
from coordinator.ledger import Session
from coordinator.model.calendar import ROLLING, SEASON, Calendar
from coordinator.model.calendar_changes import with_ending, with_season, without_season
from coordinator.model.periods import EXAMPLES
from coordinator.model.schedules import checked_moment
from coordinator.model.state import BoardState, existing
from coordinator.model.views import view_name, windows_prefix
from coordinator.service.running import Running
from shardboard.columns import time_from_unix
from shardboard.types import Board
from shardboard.view_types import Window, WindowState


class WindowService(Running):
    async def list_windows(self, board: str) -> list[Window]:
        def read(session: Session, board_id: int) -> list[Window]:
            calendar, now = existing(session.board(board_id)).calendar, clock.now()
            views = {s.view.window: s for s in session.views.under(windows_prefix(board_id)) if s.view}
            return [
                _describe(calendar, name, view, now)
                for name in _listed(calendar, set(views), now)
                if (not view.deleted if (view := views.get(name)) else not calendar.has_expired(name, now))
            ]

        return await self._in_ledger(board, read)

    async def start_season(
        self, board: str, name: str, *, starts_at: datetime | None = None, grace_s: int = 0
    ) -> Board:
        start = None if starts_at is None else checked_moment(starts_at, "starts_at")

        def change(calendar: Calendar, now: int) -> tuple[Calendar, str]:
            new, current = with_season(calendar, name, start, grace_s, now), calendar.current_season(now)
            if start is not None and start > now:
                return new, f"{name} from {time_from_unix(start).isoformat()}"
            return new, f"{current} to {name}" if current else name

        state, _ = await self._change_calendar(board, audit.entry("season"), change)
        return state.describe()

    async def cancel_season(self, board: str, name: str) -> Board:
        def change(calendar: Calendar, now: int) -> tuple[Calendar, str]:
            return without_season(calendar, name, now), f"{name} cancelled"

        state, _ = await self._change_calendar(board, audit.entry("season"), change)
        return state.describe()

    async def end_window(self, board: str, window: str, *, grace_s: int = 0) -> Window:
        def change(calendar: Calendar, now: int) -> tuple[Calendar, str]:
            name = calendar.resolve(window, now)
            return with_ending(calendar, name, grace_s, now), name

        state, name = await self._change_calendar(board, audit.entry("end"), change)
        view = await self._context.ledger.read(lambda s: s.board_named(view_name(state.id, name)))
        return _describe(state.calendar, name, view, clock.now())

    async def _change_calendar(
        self, board: str, entry: audit.Entry, change: Callable[[Calendar, int], tuple[Calendar, str]]
    ) -> tuple[BoardState, str]:
        """`change` also gives the detail for the record of actions, which is returned with the board."""
        detail = ""

        def store(session: Session, state: BoardState) -> BoardState:
            nonlocal detail
            now = clock.now()
            calendar, detail = change(state.calendar, now)
            if calendar == state.calendar:
                return state
            after = state.with_calendar(calendar)
            entry.record(session, state.name, detail)
            follow_calendar(session, state, calendar, now)
            return after.revised()

        return await self._boards.use(board, lambda b: b.projection.update(store)), detail


def _listed(calendar: Calendar, written: set[str], now: int) -> list[str]:
    """The current and the next windows, and those that have had an event. By kind, and newest first."""
    names = written.union(calendar.resolve(kind, now) for kind in calendar.kinds)
    for plan in calendar.schedules:
        if following := calendar.next_round(plan.name, now):
            names.add(calendar.round_name(plan.name, following.start))
    newest_first = sorted(names, reverse=True)
    return [
        *(name for kind in (*EXAMPLES, ROLLING) for name in newest_first if name.partition(":")[0] == kind),
        *(
            name
            for schedule in calendar.timelines
            for name in newest_first
            if name.partition(":")[0] == schedule and calendar.round_named(name)
        ),
        *(f"{SEASON}:{season.name}" for season in reversed(calendar.seasons)),
    ]


def _describe(calendar: Calendar, name: str, view: BoardState | None, now: int) -> Window:
    (start, end), record = calendar.span(name), view and view.view
    if name == ROLLING:
        start = calendar.start_of((record and record.first_day) or calendar.first_rolling_day(now))
    state: WindowState = "open"
    if (record and record.closed) or calendar.has_closed(name, now):
        state = "closed" if view and (view.storage != "archived" or view.retired) else "archived"
    elif (start or 0) > now and name.partition(":")[0] not in EXAMPLES:
        state = "open" if name in calendar.current_windows(now) else "upcoming"
    return Window(
        name=name,
        state=state,
        players=view.players if view else 0,
        starts_at=None if start is None else time_from_unix(start),
        ends_at=None if end is None else time_from_unix(end),
    )

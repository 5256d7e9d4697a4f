"""`Coordinator`'s operations on windows, segments, friends and the live top."""

from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from functools import partial
from itertools import chain, islice

from coordinator.base import clock
from coordinator.commit import audit
from coordinator.ledger import Session
from coordinator.ledger.listing import pages_of_views
from coordinator.model.calendar import ROLLING, SEASON, Calendar
from coordinator.model.rules import check_choice, check_count
from coordinator.model.state import BoardState, existing
from coordinator.model.views import segments_prefix, view_name, windows_prefix
from coordinator.reads.distribution import distribution
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from shardboard import limits
from shardboard.columns import View, time_from_unix
from shardboard.errors import InvalidArgumentError
from shardboard.events import check_text, checked_ids
from shardboard.profiles import standing_with
from shardboard.types import Board, Mode, Page, Standing
from shardboard.view_types import Distribution, Friend, Friends, Segment, Window, WindowState


class ViewService(Running):
    async def friends(
        self,
        board: str,
        player_ids: Iterable[str],
        *,
        mode: Mode = "auto",
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> Friends:
        check_choice("mode", mode, Mode)
        ids = list(dict.fromkeys(checked_ids(player_ids)))
        if len(ids) > limits.MAX_FRIENDS:
            raise InvalidArgumentError(
                f"at most {limits.MAX_FRIENDS:,} friends can be ranked, not {len(ids):,}"
            )

        async def look_up(b: OpenBoard) -> list[tuple[int, Standing]]:
            columns = await b.ranker.rank_players(ids, mode)
            for error in columns.errors.values():
                raise error
            keys = b.rules.keys(columns.score_units, columns.subscores, columns.unix_times)
            return [
                (k, row) for k, row in zip(keys, columns.rows(ids), strict=True) if isinstance(row, Standing)
            ]

        found = await self._boards.read(board, View(window, segment), look_up)
        found.sort(key=lambda pair: (pair[0], pair[1].player_id))
        present = [standing.player_id for _, standing in found]
        if profiles:
            known = await self.get_profiles(board, present)
            found = [(key, standing_with(known, standing)) for key, standing in found]
        ranks: dict[int, int] = {}
        entries = (
            Friend(s.player_id, s.score, ranks.setdefault(key, row), s)
            for row, (key, s) in enumerate(found, 1)
        )
        absent = set(ids).difference(present)
        return Friends(entries=tuple(entries), absent=tuple(filter(absent.__contains__, ids)))

    async def watch(
        self,
        board: str,
        limit: int = 10,
        *,
        window: str | None = None,
        segment: str | None = None,
        profiles: bool = False,
    ) -> AsyncGenerator[Page, None]:
        check_count("limit", limit, 1, limits.MAX_WATCHED)
        read = partial(self.top, board, limit, fresh=True, window=window, segment=segment, profiles=profiles)
        async with aclosing(
            self._started.feeds.watch(repr((board, limit, window, segment, profiles)), read)
        ) as pages:
            async for page in pages:
                yield page

    async def distribution(
        self, board: str, buckets: int = 40, *, window: str | None = None, segment: str | None = None
    ) -> Distribution:
        check_count("buckets", buckets, 3, limits.MAX_BUCKETS)
        return await self._boards.read(board, View(window, segment), lambda b: distribution(b, buckets))

    async def list_windows(self, board: str) -> list[Window]:
        def read(session: Session, board_id: int) -> list[Window]:
            calendar, now = existing(session.board(board_id)).calendar, clock.now()
            seasons = [f"{SEASON}:{season.name}" for season in reversed(calendar.seasons)]
            states: dict[str, BoardState | None] = dict.fromkeys([*seasons, *calendar.current_windows(now)])
            states.update((s.view.window, s) for s in session.views.under(windows_prefix(board_id)) if s.view)
            dated = sorted(states.keys() - seasons, reverse=True)
            names = sorted(dated, key=lambda name: calendar.kinds.index(name.partition(":")[0])) + seasons
            return [_describe(calendar, name, states[name], now) for name in names]

        return await self._in_ledger(board, read)

    async def list_segments(
        self, board: str, *, window: str | None = None, after: str = "", limit: int = 1_000
    ) -> list[Segment]:
        check_count("limit", limit, 1, limits.MAX_PAGE)
        check_text(after, "after", 0, limits.MAX_ID_BYTES)

        def read(session: Session, board_id: int) -> list[Segment]:
            calendar = existing(session.board(board_id)).calendar
            prefix = segments_prefix(
                board_id, "" if window is None else calendar.resolve(window, clock.now())
            )
            states = chain.from_iterable(pages_of_views(session, prefix, prefix + after))
            found = (Segment(name=s.view.segment, players=s.players) for s in states if s.view and s.players)
            return list(islice(found, limit))

        return await self._in_ledger(board, read)

    async def start_season(self, board: str, name: str) -> Board:
        entry = audit.entry("season")

        def start(session: Session, state: BoardState) -> BoardState:
            current = state.describe().season
            if current is not None and current == name:
                return state
            calendar = state.calendar.with_season(name, clock.now())
            if ended := current and session.board_named(view_name(state.id, f"{SEASON}:{current}")):
                session.save_board(ended.view_revised(closed=True, due_at=0))
            entry.record(session, state.name, f"{current} to {name}" if current else name)
            return state.revised(calendar=calendar)

        return (await self._boards.use(board, lambda b: b.projection.update(start))).describe()


def _describe(calendar: Calendar, name: str, view: BoardState | None, now: int) -> Window:
    (start, end), closes_at = calendar.span(name), calendar.closes_at(name)
    record = view and view.view
    if name == ROLLING:
        start = calendar.start_of((record and record.first_day) or calendar.first_rolling_day(now))
    state: WindowState = "open"
    if (record and record.closed) or (closes_at is not None and closes_at <= now):
        state = "closed" if view and (view.storage != "archived" or view.retired) else "archived"
    return Window(
        name=name,
        state=state,
        players=view.players if view else 0,
        starts_at=None if start is None else time_from_unix(start),
        ends_at=None if end is None else time_from_unix(end),
    )

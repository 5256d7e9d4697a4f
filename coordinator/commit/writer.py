"""The write path of one board: events are grouped, committed to the ledger, and then applied to Redis.

A group never waits for a player whom another coordinator has locked. It defers that player's events to a
second queue, whose groups do wait. The player's later events follow them there, which keeps their order.
"""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from time import perf_counter
from typing import TypeAlias, TypeVar, cast

from coordinator.base import metrics
from coordinator.commit.deferral import join
from coordinator.commit.single_events import Answer, DeferredEvent, JoinedGroup, Written
from coordinator.commit.submissions import Submission
from coordinator.commit.transaction import Outcome, commit_group
from coordinator.context import Context
from coordinator.ledger import DEFERRED, Session
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState
from coordinator.projection.board import Projection
from coordinator.projection.publisher import Publisher
from shardboard.columns import ResultColumns
from shardboard.errors import UnavailableError
from shardboard.events import Row
from shardboard.limits import MAX_BATCH
from shardboard.types import SubmitResult

T = TypeVar("T")
_Work: TypeAlias = Callable[[Session], tuple[Commits, T]]

_VIEW_CHANGES_PER_COMMIT = 2 * MAX_BATCH
_GROUP_PLAYERS_PER_COMMIT = 6 * MAX_BATCH
_BATCH_SIZE = metrics.BATCH_SIZE.labels("commit")
_ACCEPTED, _DUPLICATE, _REFUSED = map(metrics.EVENTS.labels, ("accepted", "duplicate", "refused"))


class _NewConnectionError(Exception):
    """Its argument is a ledger connection that has not been checked for a restore yet."""


class Writer:
    def __init__(self, context: Context, projection: Projection, views: Publisher) -> None:
        self._ledger = context.ledger
        self._projection = projection
        self._views = views
        self._retention_s = context.settings.event_retention_s
        self._checked_connections: dict[int, object] = {}
        """By lane."""
        self._deferred_players: dict[object, set[str]] = {}
        """By group, until its deferred events are committed. The ledger's thread reads and fills the sets."""
        self._checking = asyncio.Lock()
        # With two groups in flight, the ledger commits one while Redis applies the one before.
        self._groups = context.queue(self._write_joined, max_batch=_VIEW_CHANGES_PER_COMMIT, max_in_flight=2)
        self._deferred_groups = context.queue(
            self._write_deferred, max_batch=_VIEW_CHANGES_PER_COMMIT, max_in_flight=1
        )

    async def aclose(self) -> None:
        await self._groups.aclose()
        await self._deferred_groups.aclose()

    async def submit(self, submission: Submission) -> ResultColumns:
        """A batch that may change many views is committed in parts, which keeps each transaction short."""
        named = max(map(len, filter(None, submission.segments)), default=0)
        size, step = len(submission.players), self._limit_groups(named)
        self._check_room_to_defer(submission.players)
        result = await self._submit_part(submission if size <= step else submission.part(0, step))
        for first in range(step, size, step):
            result.extend(await self._submit_part(submission.part(first, first + step), admitted=True))
        return result

    async def submit_single(self, event: Row) -> SubmitResult:
        """For an event that `can_join` others, which costs far less than a batch of one."""
        self._limit_groups(0)
        self._check_room_to_defer(event[:1])
        answer = await self._groups.submit(event)
        return await answer.result() if isinstance(answer, DeferredEvent) else cast(SubmitResult, answer)

    async def _submit_part(self, part: Submission, *, admitted: bool = False) -> ResultColumns:
        written = await self._groups.submit(part, len(part.players) or 1, admitted=admitted)
        (result, deferred), later = cast(Written, written)
        # Shielded, so that the players' later events stay behind these even if the caller gives up.
        return join(result, await asyncio.shield(later), deferred) if deferred and later else result

    def _all_deferred(self) -> set[str]:
        return set[str]().union(*list(self._deferred_players.values()))

    def _check_room_to_defer(self, players: Iterable[str]) -> None:
        """Later is too late: the other events of the call are committed by then."""
        if any(self._deferred_players.values()):
            deferred = self._all_deferred()
            if count := sum(player in deferred for player in players):
                self._deferred_groups.check_room(count)

    def _limit_groups(self, named_segments: int) -> int:
        """Sets how many events one commit may take, and returns that."""
        state = self._projection.state
        windows, views_per_window = (
            1 + len(state.calendar.kinds),
            1 + max(state.most_segments, named_segments),
        )
        events = _VIEW_CHANGES_PER_COMMIT // (windows * views_per_window)
        if state.leagues:  # Just after a rollover, each event may have to read the scores of a whole group.
            events = min(events, _GROUP_PLAYERS_PER_COMMIT // state.leagues.size)
        self._groups.max_batch = self._deferred_groups.max_batch = events
        return events

    async def _write_joined(self, items: list[Submission | Row]) -> list[Answer]:
        group = JoinedGroup(self._projection.state.rules, items)
        return group.answers(await self._write(group.submissions))

    async def _write(self, submissions: list[Submission]) -> list[Written]:
        board_id, ticket, started = self._projection.state.id, object(), perf_counter()
        deferred = self._deferred_players[ticket] = set()

        def work(session: Session) -> tuple[Commits, list[Outcome]]:
            commits, outcomes = commit_group(
                session, board_id, submissions, self._retention_s, wait=False, defer=self._all_deferred()
            )
            # Noted here, because the next group may begin before the event loop hears of this one.
            deferred.update([player for _, d in outcomes if d for player in d.submission.players])
            return commits, outcomes

        # A plain import has no event ids, and its players lie side by side.
        with_ids = (s.players for s in submissions if any(s.event_ids))
        self._ledger.read_ahead(board_id, list(chain.from_iterable(with_ids)))
        try:
            known, commits, outcomes = await self._commit(work, board_id)
        except BaseException:
            del self._deferred_players[ticket]
            raise
        later = [
            d and self._deferred_groups.submit(d.submission, len(d.positions), admitted=True)
            for _, d in outcomes
        ]
        if waiting := [future for future in later if future]:
            all_done = asyncio.gather(*waiting, return_exceptions=True)
            all_done.add_done_callback(lambda _: self._deferred_players.pop(ticket))
        else:
            del self._deferred_players[ticket]
        await self._finish(known, commits, [result for result, _ in outcomes], started)
        return list(zip(outcomes, later, strict=True))

    async def _write_deferred(self, submissions: list[Submission]) -> list[ResultColumns]:
        board_id, started = self._projection.state.id, perf_counter()
        known, commits, outcomes = await self._commit(
            lambda session: commit_group(session, board_id, submissions, self._retention_s, wait=True),
            DEFERRED,
        )
        results = [result for result, _ in outcomes]
        await self._finish(known, commits, results, started)
        return results

    async def _finish(
        self, known: BoardState, commits: Commits, results: list[ResultColumns], started: float
    ) -> None:
        """Counts a committed group, applies it to Redis, and marks its results visible."""
        metrics.COMMIT_SECONDS.observe(perf_counter() - started)
        events = sum(len(result.score_units) for result in results)
        refused = sum(len(result.errors) for result in results)
        duplicates = sum(len(result.duplicates) for result in results)
        _BATCH_SIZE.observe(events)
        _ACCEPTED.inc(events - refused - duplicates)
        _DUPLICATE.inc(duplicates)
        _REFUSED.inc(refused)

        # An event that changed nothing is visible only if the earlier commit of that score has reached Redis.
        some_changed_nothing = events - refused > commits.root.after.head - commits.root.before.head
        if await self._apply(known, commits, confirm_earlier=some_changed_nothing or commits.only_views):
            for result in results:
                result.visible = True

    async def change(self, work: _Work[T]) -> T:
        """Commits a change that is not an event, such as a ban, and applies it to Redis."""
        known, commits, result = await self._commit(work, self._projection.state.id)
        await self._apply(known, commits, confirm_earlier=True)
        return result

    async def _apply(self, known: BoardState, commits: Commits, *, confirm_earlier: bool) -> bool:
        """Returns whether the commits are visible. `known` is the board's state from before they began."""
        visible = False
        if commits.root.before.is_before(known):
            with suppress(UnavailableError):
                await self._projection.recover_from_restore(known)
        elif commits.started or commits.logged or commits.unlogged:
            root = self._projection.apply(commits.root, confirm_earlier=confirm_earlier)
            views = self._views.apply(commits, confirm_earlier=confirm_earlier)
            visible = all(await asyncio.gather(root, views))
        else:
            visible = await self._projection.apply(commits.root, confirm_earlier=confirm_earlier)
        if not visible:
            metrics.INVISIBLE_COMMITS.inc()
        return visible

    async def _commit(self, work: _Work[T], lane: int) -> tuple[BoardState, Commits, T]:
        """Runs `work` in a transaction. If the connection is new, it first checks for a restored ledger.

        A restore is noticed because Redis is ahead of the ledger, and new commits would close that gap.
        """

        def if_checked(checked: object, session: Session) -> tuple[Commits, T]:
            if session.connection is not checked:
                raise _NewConnectionError(session.connection)
            return work(session)

        known = self._projection.state
        while True:
            try:
                guarded = partial(if_checked, self._checked_connections.get(lane))
                return known, *await self._ledger.write(guarded, lane)
            except _NewConnectionError as error:
                async with self._checking:  # The lock is fair, so groups keep their order.
                    if (connection := error.args[0]) is not self._checked_connections.get(lane):
                        await self._projection.check_for_restore()
                        self._checked_connections[lane] = connection

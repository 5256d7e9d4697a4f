"""`Coordinator.contests`: every contest operation, in this process."""

import asyncio
import secrets
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from coordinator.contests import metrics, rules, transitions
from coordinator.contests.final import FinalView
from coordinator.contests.holdings import Holdings
from coordinator.contests.live import LiveView
from coordinator.contests.prizes import checked_table
from coordinator.contests.reads import Place, Reads, place_of
from coordinator.ledger import Ledger, Session
from coordinator.model.match import FORMAT, MatchState, existing
from coordinator.model.rules import check_count
from coordinator.service.running import Parts
from shardboard.contests import limits
from shardboard.contests.columns import Ints, TeamArrays, points_text
from shardboard.contests.types import (
    Contest,
    ContestLeaderboard,
    Match,
    PointsOutcome,
    PointsReceipt,
    Prize,
    Settlement,
    TeamContests,
    TeamRank,
)
from shardboard.errors import (
    AlreadyExistsError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)
from shardboard.limits import MAX_AROUND, MAX_PAGE
from shardboard.operations import OnProgress
from shardboard.operations.contests import ContestOperations
from shardboard.types import Number

_READY_TIMEOUT_S = 2.0


class Contests(ContestOperations):
    """Every call starts from the match's row in the ledger, so no reader sees a version go back."""

    def __init__(self, parts: Callable[[], Parts]) -> None:
        self._parts = parts

    @property
    def _holdings(self) -> Holdings:
        return self._parts().holdings

    def _ledger(self) -> Ledger:
        return self._parts().context.ledger

    async def is_ready(self) -> bool:
        with suppress(UnavailableError, TimeoutError):
            async with asyncio.timeout(_READY_TIMEOUT_S):
                await self._ledger().read(lambda session: session.contests.match(0))
                return True
        return False

    async def create_match(
        self,
        name: str,
        *,
        athletes: int = 22,
        team_size: int = 11,
        captain_multiplier: Number = 2,
        vice_multiplier: Number = "1.5",
        deadline: datetime | None = None,
    ) -> Match:
        rules.check_match_name(name)
        match_rules = rules.new_rules(athletes, team_size, captain_multiplier, vice_multiplier)

        def insert(session: Session) -> Match:
            while not session.contests.match_named(name):
                # A sequence would go back with a restore, and give out an id that a coordinator still holds.
                state = MatchState(
                    format=FORMAT,
                    id=1 + secrets.randbelow(2**31 - 1),
                    name=name,
                    rules=match_rules,
                    cursor_secret=secrets.token_bytes(16),
                    deadline=rules.checked_deadline(deadline, session.contests.now()),
                )
                if session.contests.add_match(state):
                    return state.describe()
            raise AlreadyExistsError(f"there is a match named {name!r} already")

        return await self._ledger().write(insert)

    async def get_match(self, match: str) -> Match:
        return (await self._state(match)).describe()

    async def list_matches(self) -> list[Match]:
        states, now = await self._ledger().read(lambda s: (s.contests.matches(), s.contests.now()))
        return [state.at(now).describe() for state in states]

    async def delete_match(self, match: str) -> Match:
        async def delete() -> Match:
            state = await self._ledger().write(
                lambda s: s.contests.save_match(replace(_named(match, s), deleted=True))
            )
            self._holdings.purge_deleted()
            return state.describe()

        return await self._holdings.run_to_the_end("delete match", delete)

    async def set_deadline(self, match: str, deadline: datetime | None) -> Match:
        def move(session: Session) -> Match:
            state = _named(match, session)
            state.check_open()
            checked = rules.checked_deadline(deadline, session.contests.now())
            return session.contests.save_match(replace(state, deadline=checked)).describe()

        return await self._ledger().write(move)

    async def store_contests(self, match: str, contest_ids: Ints, prizes: tuple[Prize, ...]) -> None:
        table = checked_table(prizes)
        await self._ledger().write(
            lambda s: transitions.add_contests(s, _named(match, s).id, contest_ids, table)
        )

    async def get_contest(self, contest_id: int) -> Contest:
        return await self._ledger().read(
            lambda s: _contests(s, _of_contest(contest_id, s), contest_id - 1, 1)[0]
        )

    async def list_contests(self, match: str, limit: int = 100, *, after: int | None = None) -> list[Contest]:
        check_count("limit", limit, 1, limits.MAX_LISTED_CONTESTS)
        if after is not None:
            check_count("after", after, 0, limits.MAX_ID)
        return await self._ledger().read(
            lambda s: _contests(s, _named(match, s), -1 if after is None else after, limit)
        )

    async def store_teams(self, match: str, teams: TeamArrays) -> None:
        state = await self._state(match)
        state.check_open()
        await self._holdings.hold(state).intake.put_teams(state, teams)

    async def store_entries(self, match: str, entries: Ints, *, withdraw: bool) -> None:
        state = await self._state(match)
        state.check_open()
        await self._holdings.hold(state).intake.enter(state, entries, withdraw=withdraw)

    async def freeze(self, match: str, *, on_progress: OnProgress = None) -> Match:
        state = await self._ledger().write(
            lambda s: transitions.freeze(s, _named(match, s).id, only_if_due=False)
        )
        if state.phase == "settled":
            return state.describe()
        held = self._holdings.hold(state)
        await held.rankings.result(on_progress)
        return (await held.publish()).describe()

    async def post_points(
        self, match: str, version: int, points: Iterable[Number], *, wait: bool = True
    ) -> PointsReceipt:
        check_count("version", version, 1, limits.MAX_VERSION)
        texts = points_text(points)

        def store(session: Session) -> tuple[PointsOutcome, MatchState]:
            state = _named(match, session)
            return transitions.post_points(session, state.id, version, rules.pack_points(state.rules, texts))

        outcome, state = await self._ledger().write(store)
        metrics.POINTS.labels(outcome).inc()
        if state.served < version:
            held = self._holdings.hold(state)
            if wait:
                state = await held.publish()
            else:
                held.changed.set()
        return PointsReceipt(outcome=outcome, served_version=state.served)

    async def leaderboard(
        self, contest_id: int, limit: int = 10, *, cursor: str | None = None, from_rank: int | None = None
    ) -> ContestLeaderboard:
        check_count("limit", limit, 1, MAX_PAGE)
        if from_rank is not None:
            check_count("from_rank", from_rank, 1, limits.MAX_ID)
            if cursor is not None:
                raise InvalidArgumentError("give a cursor or from_rank, not both")

        def place(state: MatchState) -> Place:
            return (
                Place(state.served, from_rank - 1)
                if from_rank
                else place_of(state, f"contest {contest_id}", cursor)
            )

        return await (await self._reads(partial(_of_contest, contest_id), place)).leaderboard(
            contest_id, limit
        )

    async def rank(self, contest_id: int, team_id: int, *, around: int | None = None) -> TeamRank | None:
        check_count("team_id", team_id, 0, limits.MAX_ID)
        if around is not None:
            check_count("around", around, 0, MAX_AROUND)
        reads = await self._reads(partial(_of_contest, contest_id), lambda state: Place(state.served))
        return await reads.rank(contest_id, team_id, around)

    async def team(
        self, match: str, team_id: int, limit: int = 1_000, *, cursor: str | None = None
    ) -> TeamContests | None:
        check_count("team_id", team_id, 0, limits.MAX_ID)
        check_count("limit", limit, 1, MAX_PAGE)
        reads = await self._reads(
            partial(_named, match), lambda state: place_of(state, f"team {team_id}", cursor)
        )
        return await reads.team(team_id, limit)

    async def settle(
        self, match: str, *, version: int | None = None, on_progress: OnProgress = None
    ) -> Settlement:
        if version is not None:
            check_count("version", version, 1, limits.MAX_VERSION)

        async def settle() -> Settlement:
            state = await self._ledger().write(
                lambda s: transitions.begin_settlement(s, _named(match, s).id, version)
            )
            return state.settlement or await self._holdings.hold(state).settlement.result(on_progress)

        return await self._holdings.run_to_the_end("settle", settle)

    async def result_rows(self, match: str, limit: int, offset: int) -> Ints:
        check_count("limit", limit, 1, limits.MAX_RESULT_ROWS)
        check_count("offset", offset, 0, limits.MAX_ID)
        state = await self._state(match)
        if not state.settlement:
            raise FailedPreconditionError(f"match {match!r} has no results until it is settled")
        start, stop = (min(row, state.settlement.entries) for row in (offset, offset + limit))
        return await FinalView(self._ledger(), state).results(start, stop)

    async def _state(self, match: str) -> MatchState:
        return await self._ledger().read(partial(_named, match))

    async def _reads(
        self, find: Callable[[Session], MatchState], locate: Callable[[MatchState], Place]
    ) -> Reads:
        def look_up(session: Session) -> tuple[MatchState, Place, bytes]:
            state = find(session)
            state.check_frozen()
            place = locate(state)
            return state, place, transitions.points_of(session, state, place.version)

        state, place, points = await self._ledger().read(look_up)
        if state.settlement:
            return Reads(state, place, FinalView(self._ledger(), state))
        return Reads(state, place, LiveView(await self._holdings.hold(state).rankings.result(), points))


def _named(match: str, session: Session) -> MatchState:
    rules.check_match_name(match)
    state = existing(session.contests.match_named(match), f"there is no match named {match!r}")
    return state.at(session.contests.now())


def _of_contest(contest_id: int, session: Session) -> MatchState:
    check_count("contest_id", contest_id, 0, limits.MAX_ID)
    state = existing(
        session.contests.match_of_contest(contest_id), f"there is no contest {contest_id}", "contest"
    )
    return state.at(session.contests.now())


def _contests(session: Session, state: MatchState, after: int, limit: int) -> list[Contest]:
    rows = session.contests.contests_after(state.id, after, limit)
    tables = session.contests.prize_tables(state.id, {digest for _, digest in rows})
    return [Contest(contest_id=id_, match=state.name, prizes=tables[digest]) for id_, digest in rows]

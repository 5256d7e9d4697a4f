"""The operations that set a match up, and play it."""

import secrets
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime

from msgspec.structs import replace

from coordinator.contests import actions, metrics, rules, rulings, transitions
from coordinator.contests.prizes import checked_table, digest_of
from coordinator.ledger import Session
from coordinator.model.match import FORMAT, MatchRules, MatchState, Terms
from coordinator.model.rules import check_count
from coordinator.service.contests.base import ContestsBase
from shardboard.contests import limits
from shardboard.contests.columns import Ints, TeamArrays, changes_text, points_text
from shardboard.contests.types import Match, PointsOutcome, PointsReceipt, Prize
from shardboard.errors import AlreadyExistsError, FailedPreconditionError
from shardboard.operations import OnProgress
from shardboard.types import Number


class MatchService(ContestsBase):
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
        action = actions.entry("create")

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
                    actions.record(session, name, action)
                    return state.describe()
            raise AlreadyExistsError(f"there is a match named {name!r} already")

        return await self._ledger().write(insert)

    async def get_match(self, match: str) -> Match:
        return (await self._state(match)).describe()

    async def list_matches(self) -> list[Match]:
        states, now = await self._ledger().read(lambda s: (s.contests.matches(), s.contests.now()))
        return [state.at(now).describe() for state in states]

    async def delete_match(self, match: str) -> Match:
        action = actions.entry("delete")

        def mark(session: Session, state: MatchState) -> MatchState:
            actions.record(session, match, action, f"it was {state.phase}")
            return session.contests.save_match(replace(state, deleted=True))

        async def delete() -> Match:
            state = await self._change(match, mark)
            self._holdings.purge_deleted()
            return state.describe()

        return await self._holdings.run_to_the_end("delete match", delete)

    async def set_deadline(self, match: str, deadline: datetime | None) -> Match:
        action = actions.entry("deadline")

        def move(session: Session, state: MatchState) -> Match:
            state.check_open()
            checked = rules.checked_deadline(deadline, session.contests.now())
            if checked != state.deadline:
                actions.record(session, match, action, checked.isoformat() if checked else "none")
            return session.contests.save_match(replace(state, deadline=checked)).describe()

        return await self._change(match, move)

    async def store_contests(
        self,
        match: str,
        contest_ids: Ints,
        prizes: tuple[Prize, ...],
        capacity: int | None = None,
        max_entries_per_owner: int | None = None,
    ) -> None:
        for name, limit in (("capacity", capacity), ("max_entries_per_owner", max_entries_per_owner)):
            if limit is not None:
                check_count(name, limit, 1, limits.MAX_RECORDS["teams"])
        table, action = checked_table(prizes), actions.entry("limit")
        terms = Terms(digest_of(table), capacity, max_entries_per_owner)
        await self._change(
            match, lambda s, state: transitions.add_contests(s, state.id, contest_ids, table, terms, action)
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
        action = actions.entry("freeze")
        state = await self._change(match, lambda session, state: transitions.freeze(session, state, action))
        if state.phase == "settled":
            return state.describe()
        held = self._holdings.hold(state)
        await held.rankings.result(on_progress)
        return (await held.publish()).describe()

    async def unfreeze(self, match: str, *, deadline: datetime | None = None, reason: str = "") -> Match:
        action = actions.entry("unfreeze", reason)
        state = await self._change(match, lambda s, state: rulings.unfreeze(s, state, deadline, action))
        self._holdings.drop_unneeded_fields()
        return state.describe()

    async def post_points(
        self, match: str, version: int, points: Iterable[Number], *, wait: bool = True
    ) -> PointsReceipt:
        texts = points_text(points)
        return await self._post(match, version, lambda of_match, _: rules.pack_points(of_match, texts), wait)

    async def update_points(
        self, match: str, version: int, points: Mapping[int, Number], *, wait: bool = True
    ) -> PointsReceipt:
        texts = changes_text(points)
        receipt = await self._post(
            match, version, lambda of_match, before: rules.changed_points(of_match, before, texts), wait
        )
        if receipt.outcome == "stale":  # A newer version makes up for stale totals, but not for changes.
            raise FailedPreconditionError(
                f"a version above {version} came first, and lacks these changes: post them as a new version"
            )
        return receipt

    async def _post(
        self, match: str, version: int, pack: Callable[[MatchRules, bytes], bytes], wait: bool
    ) -> PointsReceipt:
        """`pack` makes the version's points, given those of the version before it."""
        check_count("version", version, 1, limits.MAX_VERSION)

        def store(session: Session, state: MatchState) -> tuple[PointsOutcome, MatchState, tuple[int, ...]]:
            before = transitions.points_before(session, state, version)
            points = pack(state.rules, before)
            outcome, state = transitions.post_points(session, state.id, version, points)
            return outcome, state, rules.zeroed_athletes(before, points) if outcome == "accepted" else ()

        outcome, state, zeroed = await self._change(match, store)
        metrics.POINTS.labels(outcome).inc()
        if state.served < version:
            held = self._holdings.hold(state)
            if wait:
                state = await held.publish()
            else:
                held.changed.set()
        return PointsReceipt(outcome=outcome, served_version=state.served, zeroed=zeroed)

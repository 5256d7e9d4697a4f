"""The operations that end a match or a part of it, and those that list what came of that."""

from collections.abc import Iterable
from functools import partial

from coordinator.contests import actions, rulings, transitions
from coordinator.contests.final import FinalView
from coordinator.contests.reads import owners_of
from coordinator.contests.rules import check_match_name
from coordinator.ledger import Session
from coordinator.model.match import MatchState
from coordinator.model.rules import check_count
from coordinator.service.contests.base import ContestsBase, named, of_contest
from shardboard.contests import limits
from shardboard.contests.columns import Ints, id_array
from shardboard.contests.types import Match, PrizeChange, PrizeChanges, Refund, Refunds, Settlement
from shardboard.errors import InvalidArgumentError, NotFoundError, UnavailableError
from shardboard.events import check_text
from shardboard.limits import MAX_BATCH, MAX_PAGE, MAX_REASON_BYTES
from shardboard.operations import OnProgress
from shardboard.player_types import Action

_MAX_KIND_BYTES = 64


class OutcomeService(ContestsBase):
    async def disqualify(self, contest_id: int, team_id: int, *, reason: str) -> bool:
        check_count("team_id", team_id, 0, limits.MAX_ID)
        check_text(reason, "reason", 1, MAX_REASON_BYTES)
        action = actions.entry("disqualify", reason)

        def look_up(session: Session) -> tuple[MatchState, bool]:
            state = of_contest(contest_id, session)
            return state, rulings.is_disqualified(session, state, contest_id, team_id)

        seen, is_out = await self._ledger().read(look_up)
        if is_out:
            return False
        held = self._holdings.hold(seen)
        if not (await held.field()).has_entry(contest_id, team_id):
            raise NotFoundError(f"team {team_id} is not in contest {contest_id}", missing="team")

        def remove(session: Session) -> bool:
            state = transitions.current(session, seen.id)
            if state.field_id != held.field_id:  # Its entries may differ from those that were searched.
                raise UnavailableError(f"match {state.name!r} was unfrozen, reopened or restored; retry")
            return rulings.disqualify(session, state, contest_id, team_id, action)

        return await self._ledger().write(remove)

    async def cancel_contests(self, match: str, contest_ids: Iterable[int], *, reason: str = "") -> bool:
        ids, action = id_array(contest_ids, "contest ids"), actions.entry("cancel contests", reason)
        if len(ids) > MAX_BATCH:
            raise InvalidArgumentError(f"a call cancels at most {MAX_BATCH:,} contests, not {len(ids):,}")
        return await self._change(
            match, lambda s, state: rulings.cancel_contests(s, state, ids.tolist(), action)
        )

    async def cancel_match(self, match: str, *, reason: str = "") -> Match:
        cancel = partial(rulings.cancel_match, action=actions.entry("cancel", reason))
        return (await self._change(match, cancel)).describe()

    async def refunds(
        self, match: str, limit: int = 1_000, *, offset: int = 0, contest_id: int | None = None
    ) -> Refunds:
        _check_page(limit, offset, MAX_PAGE)
        if contest_id is not None:
            check_count("contest_id", contest_id, 0, limits.MAX_ID)
        state = await self._state(match)
        rows, total = (await self._holdings.hold(state).refunds(state)).page(offset, limit, contest_id)
        owners = await owners_of(self._ledger(), state, rows[:, 1].tolist())
        entries = (Refund(contest, team, owners.get(team)) for contest, team in rows.tolist())
        return Refunds(entries=tuple(entries), total=total)

    async def settle(
        self, match: str, *, version: int | None = None, on_progress: OnProgress = None
    ) -> Settlement:
        if version is not None:
            check_count("version", version, 1, limits.MAX_VERSION)
        action = actions.entry("settle")

        async def settle() -> Settlement:
            state = await self._change(
                match, lambda s, m: transitions.begin_settlement(s, m.id, version, action)
            )
            settlement = state.settlement or await self._holdings.hold(state).settlement.result(on_progress)
            self._holdings.drop_unneeded_fields()
            return settlement

        return await self._holdings.run_to_the_end("settle", settle)

    async def result_rows(self, match: str, limit: int, offset: int, revision: int | None = None) -> Ints:
        _check_page(limit, offset, limits.MAX_RESULT_ROWS)
        state, settlement = await self._revision(match, revision)
        start, stop = (min(row, settlement.entries) for row in (offset, offset + limit))
        return await FinalView(self._ledger(), state, settlement).results(start, stop)

    async def reopen(self, match: str, *, reason: str = "") -> Match:
        state = await self._change(match, partial(rulings.reopen, action=actions.entry("reopen", reason)))
        self._holdings.hold(state)  # This starts to load it, ahead of its readers.
        return state.describe()

    async def list_settlements(self, match: str) -> list[Settlement]:
        return list((await self._state(match)).settlements)

    async def prize_changes(
        self, match: str, limit: int = 1_000, *, offset: int = 0, revision: int | None = None
    ) -> PrizeChanges:
        _check_page(limit, offset, MAX_PAGE)
        state, settlement = await self._revision(match, revision)
        rows, total = await FinalView(self._ledger(), state, settlement).changes(offset, limit)
        owners = await owners_of(self._ledger(), state, rows[:, 1].tolist())
        entries = (
            PrizeChange(contest, team, owners.get(team), old, new)
            for contest, team, old, new in rows.tolist()
        )
        return PrizeChanges(revision=settlement.revision, entries=tuple(entries), total=total)

    async def list_actions(
        self, match: str, *, action: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[Action]:
        check_match_name(match)
        check_count("limit", limit, 1, MAX_PAGE)
        if action is not None:
            check_text(action, "action", 1, _MAX_KIND_BYTES)
        if before is not None:
            check_count("before", before, 1, limits.MAX_ID)

        def read(session: Session) -> list[Action]:
            if not actions.recorded(session, match, None, limits.MAX_ID, 1):
                named(match, session)  # This tells of a misspelt name.
            return actions.recorded(session, match, action, before or limits.MAX_ID, limit)

        return await self._ledger().read(read)

    async def _revision(self, match: str, revision: int | None) -> tuple[MatchState, Settlement]:
        if revision is not None:
            check_count("revision", revision, 1, limits.MAX_REVISIONS)
        state = await self._state(match)
        return state, state.settled_as(revision)


def _check_page(limit: int, offset: int, most: int) -> None:
    check_count("limit", limit, 1, most)
    check_count("offset", offset, 0, limits.MAX_ID)

"""`Coordinator`'s operations on players: profiles and moderation."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from decimal import Decimal

from msgspec.structs import asdict

from coordinator.base import clock
from coordinator.commit import audit, moderation
from coordinator.commit.changeset import ALL_TIME, Changeset
from coordinator.commit.leagues import Seating
from coordinator.commit.review import describe_flag
from coordinator.commit.submissions import check_batch_size
from coordinator.ledger import Session
from coordinator.ledger.event_records import DELTA, VALUE, EventRow
from coordinator.model.bounds import unit_bounds
from coordinator.model.commits import Commits
from coordinator.model.rules import FIRST_TIME, LAST_TIME, check_count, check_name
from coordinator.model.state import BoardState, existing
from coordinator.service.registry import OpenBoard
from coordinator.service.running import Running
from shardboard.columns import time_from_unix
from shardboard.errors import InvalidArgumentError
from shardboard.events import check_id, checked_ids, number_text, time_text
from shardboard.limits import MAX_PAGE
from shardboard.player_types import Action, FlagPage, History, RetainedEvent
from shardboard.profiles import checked_profiles
from shardboard.types import Board, Bounds, Number, Profile, Score

_LAST_ACTION = 2**62


class PlayerService(Running):
    async def set_profiles(self, board: str, profiles: Mapping[str, Profile]) -> None:
        checked_profiles(profiles)
        given = dict(profiles)

        def store(session: Session, state: BoardState) -> BoardState:
            session.players.store_profiles(state.id, given)
            return state

        await self._boards.use(board, lambda b: b.projection.update(store))

    async def get_profiles(self, board: str, player_ids: Iterable[str]) -> dict[str, Profile]:
        ids = checked_ids(player_ids)
        check_batch_size(len(ids))
        return await self._in_ledger(
            board, lambda s, board_id: s.players.profiles(existing(s.board(board_id)).id, ids)
        )

    async def set_bounds(self, board: str, bounds: Bounds) -> Board:
        entry = audit.entry("bounds")

        def store(session: Session, state: BoardState) -> BoardState:
            plausible = unit_bounds(state.rules, bounds)
            given = asdict(plausible.describe(state.rules)).items()
            entry.record(
                session, state.name, ", ".join(f"{k} {v}" for k, v in given if v is not None) or "none"
            )
            return state.revised(bounds=plausible)

        return (await self._boards.use(board, lambda b: b.projection.update(store))).describe()

    async def ban(self, board: str, player_id: str, *, reason: str = "") -> bool:
        entry = audit.entry_about(player_id, "ban", reason)
        return await self._boards.use(
            board, lambda b: _act(b, entry, lambda s, d: moderation.set_banned(s, d, player_id, banned=True))
        )

    async def unban(self, board: str, player_id: str, *, reason: str = "") -> bool:
        entry = audit.entry_about(player_id, "unban", reason)
        return await self._boards.use(
            board, lambda b: _act(b, entry, lambda s, d: moderation.set_banned(s, d, player_id, banned=False))
        )

    async def list_flags(
        self, board: str, *, player_id: str | None = None, limit: int = 100, cursor: str | None = None
    ) -> FlagPage:
        check_count("limit", limit, 1, MAX_PAGE)
        if player_id is not None:
            check_id(player_id)
        if cursor is not None and not (isinstance(cursor, str) and re.fullmatch("[0-9]{1,18}", cursor)):
            raise InvalidArgumentError("the cursor did not come from a page of flags")

        def read(session: Session, board_id: int) -> FlagPage:
            existing(session.board(board_id))
            found = session.review.flags(board_id, player_id, int(cursor or 0), limit + 1)
            members = session.views.members_of(board_id, {flag.player for flag in found})
            return FlagPage(
                flags=tuple(describe_flag(flag, members[flag.player].on_hold) for flag in found[:limit]),
                next_cursor=str(found[limit - 1].number) if len(found) > limit else None,
            )

        return await self._in_ledger(board, read)

    async def clear_flags(self, board: str, player_id: str, *, reason: str = "") -> bool:
        entry = audit.entry_about(player_id, "clear", reason)
        return await self._boards.use(
            board, lambda b: _act(b, entry, lambda s, d: moderation.clear_flags(s, d, player_id))
        )

    async def correct(
        self,
        board: str,
        player_id: str,
        score: Number,
        *,
        window: str | None = None,
        subscore: int | None = None,
        time: datetime | None = None,
        reason: str = "",
    ) -> bool:
        entry = audit.entry_about(player_id, "correct", reason)
        if time is not None:
            time_text(time)
        correction = moderation.Correction(window, number_text(score, "score"), subscore, time)
        return await self._boards.use(
            board, lambda b: _act(b, entry, lambda _, d: moderation.correct(d, player_id, correction))
        )

    async def erase(self, board: str, player_id: str, *, reason: str = "") -> bool:
        entry = audit.entry_about(player_id, "erase", reason)._replace(player=None)

        async def erase(b: OpenBoard) -> bool:
            board_id = b.projection.state.id
            sightings = await self._context.ledger.scan(lambda s: moderation.search(s, board_id, player_id))
            return await _act(
                b, entry, lambda s, changeset: moderation.erase(s, changeset, player_id, sightings)
            )

        return await self._boards.use(board, erase)

    async def history(self, board: str, player_id: str, limit: int = 100) -> History:
        check_id(player_id)
        check_count("limit", limit, 1, MAX_PAGE)

        def read(session: Session, board_id: int) -> History:
            changeset = Changeset(session, existing(session.board(board_id)), clock.now())
            changeset.load({ALL_TIME: [player_id]})
            row, rules = changeset.rows[ALL_TIME][player_id], changeset.root.rules
            events = session.events(board_id).latest(
                player_id, self._context.settings.event_retention_s, limit
            )
            return History(
                player_id=player_id,
                score=None if row.key is None else rules.score(rules.codec.unpack(row.key)[0]),
                banned=row.member.is_banned_by_admin,
                held=row.member.on_hold,
                segments=dict(segment.split("=", 1) for segment in row.member.segments),
                events=tuple(_retained(changeset.root, event) for event in events),
            )

        ledger = self._context.ledger
        return await self._boards.use(board, lambda b: ledger.scan(lambda s: read(s, b.projection.state.id)))

    async def list_actions(
        self, board: str, *, player_id: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[Action]:
        check_name(board)
        check_count("limit", limit, 1, MAX_PAGE)
        if player_id is not None:
            check_id(player_id)
        if before is not None:
            check_count("before", before, 1, _LAST_ACTION)

        def read(session: Session) -> tuple[list[Action], bool]:
            found = session.players.actions(board, player_id, before or _LAST_ACTION, limit)
            return found, bool(found or session.players.actions(board, None, _LAST_ACTION, 1))

        actions, has_any = await self._context.ledger.read(read)
        if not has_any:
            await self.get_board(board)  # tells of a misspelt name
        return actions


async def _act(
    board: OpenBoard, entry: audit.Entry, change: Callable[[Session, Changeset], str | None]
) -> bool:
    """Changes a player in every view and records that, in one transaction."""

    def work(session: Session) -> tuple[Commits, bool]:
        changeset = Changeset(session, existing(session.board(board.projection.state.id)), clock.now())
        if (detail := change(session, changeset)) is not None:
            entry.record(session, changeset.root.name, detail)
        seating = Seating(session, changeset, changeset.rows[ALL_TIME])  # A hidden player may show again.
        commits = changeset.commit(erasing=entry.action == "erase")
        seating.finish()
        return commits, detail is not None

    return await board.writer.change(work)


def _amount(board: BoardState, event: EventRow) -> Score:
    """It keeps decimals that the board no longer has."""
    if not board.formers:
        return board.rules.score(int(event.amount))
    units = Decimal(event.amount).scaleb(board.formers[0].conversion.digits)
    return board.rules.score(int(units)) if units == int(units) else units.scaleb(-board.rules.decimals)


def _retained(board: BoardState, event: EventRow) -> RetainedEvent:
    amount = _amount(board, event)
    return RetainedEvent(
        event_id=event.event_id,
        accepted_at=time_from_unix(event.accepted_at - 1),
        delta=amount if event.is_delta == DELTA else None,
        value=amount if event.is_delta == VALUE else None,
        time=None if event.time is None else time_from_unix(min(max(event.time, FIRST_TIME), LAST_TIME)),
        subscore=event.subscore,
        missed=tuple((event.missed or "").split()),
        version=event.version,
        stale=event.stale,
    )

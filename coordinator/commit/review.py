"""Flags the events that are far beyond the usual, in the transaction that scores them."""

from decimal import Decimal

from msgspec.structs import asdict, replace

from coordinator.commit import audit
from coordinator.commit.changeset import ALL_TIME, Row
from coordinator.commit.metadata_scoring import MetadataScoring
from coordinator.commit.scoring import Group, Scored
from coordinator.commit.submissions import Submission
from coordinator.ledger import Session
from coordinator.ledger.review import OpenFlag
from coordinator.model.commits import Commits
from coordinator.model.review import Excess, FlagRecord, Sample, reason_for, size_of
from coordinator.model.state import BoardState
from shardboard.columns import time_from_unix
from shardboard.limits import MAX_OPEN_FLAGS
from shardboard.metadata import read_metadata
from shardboard.player_types import Flag
from shardboard.wire.scalars import read_score


class ReviewScoring(MetadataScoring):
    """Groups that are scored at the same time overwrite each other's sample, which only thins it out."""

    def __init__(self, session: Session, state: BoardState, group: Group) -> None:
        super().__init__(session, state, group)
        assert state.review
        self._review = state.review
        self._samples: dict[bool, Sample] = {}
        """By whether they are of deltas."""
        self._flags: list[tuple[str, FlagRecord]] = []
        self._newly_held: list[str] = []
        self._restarted = False

    def _score_event(self, s: Submission, at: int, player: str, units: int) -> Scored:
        before = self._keys_of(player) if s.versions else None
        _, _, stale = scored = super()._score_event(s, at, player, units)
        row, is_delta = self._rows[ALL_TIME][player], s.is_delta[at]
        # A stale value may still have counted in a window of its own time.
        if row.member.is_banned_by_admin or (stale and self._keys_of(player) == before):
            return scored
        sample = self._sample(is_delta)
        size = size_of(units / 10**self._rules.decimals, is_delta, self._rules.order)
        cleared = row.member.cleared_delta if is_delta else row.member.cleared_value
        is_from_admin = s.backfill and not s.lagged
        if not (excess := sample.excess(size, self._review.factor, cleared)):
            sample.add(player, size)
        elif not is_from_admin:
            if not row.member.flags:
                self._restarted |= sample.note_flagged_player()
            self._flag(row, s, at, units, excess)
        return scored

    def _keys_of(self, player: str) -> list[int | None]:
        return [rows[player].key for rows in self._rows.values() if player in rows]

    def _sample(self, of_deltas: bool) -> Sample:
        if of_deltas not in self._samples:
            record = self._session.review.sample(self._state.id, of_deltas)
            self._samples[of_deltas] = Sample(record, of_deltas=of_deltas)
        return self._samples[of_deltas]

    def _flag(self, row: Row, s: Submission, at: int, units: int, excess: Excess) -> None:
        if self._review.hold and not row.member.on_hold:
            row.member = replace(row.member, banned=True, on_hold=True)
            self._newly_held.append(s.players[at])
        if row.member.flags >= MAX_OPEN_FLAGS:
            return
        row.member = replace(row.member, flags=row.member.flags + 1)
        amount, is_delta = f"{Decimal(self._rules.score(units)):f}", s.is_delta[at]
        record = FlagRecord(
            raised_at=self._now,
            event_id=s.event_ids[at] or None,
            is_delta=is_delta,
            amount=amount,
            size=excess.size,
            reason=reason_for(amount, is_delta, self._rules.order, excess),
            metadata=self._metadata_of(s, at),
        )
        self._flags.append((s.players[at], record))

    def _commit(self) -> Commits:
        if self._newly_held:  # They leave the windows that these events are not in, too.
            self._changeset.load_all_windows(self._newly_held)
        commits, session, board = super()._commit(), self._session, self._state
        for of_deltas, sample in self._samples.items():
            session.review.store_sample(board.id, of_deltas, sample.record())
        for player, record in self._flags:
            held = self._rows[ALL_TIME][player].member.on_hold
            entry = audit.Entry("flag", None, player, record.reason)
            flag = OpenFlag(entry.record(session, board.name, "held" * held), player, record)
            session.review.add_flag(board.id, flag)
            session.outbox.add(board, "flag.raised", asdict(describe_flag(flag, held)))
        if self._restarted:
            audit.Entry("relearn", None).record(session, board.name, "most events were being flagged")
        return commits


def describe_flag(flag: OpenFlag, held: bool) -> Flag:
    record = flag.record
    return Flag(
        player_id=flag.player,
        event_id=record.event_id,
        reason=record.reason,
        raised_at=time_from_unix(record.raised_at),
        held=held,
        delta=read_score(record.amount) if record.is_delta else None,
        value=None if record.is_delta else read_score(record.amount),
        metadata=read_metadata(record.metadata) if record.metadata else None,
    )

"""Scores a group of events in order, against the ledger's rows. It runs in the ledger's thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import compress, count, repeat
from operator import ne, neg
from typing import NamedTuple, TypeAlias, cast

from msgspec.structs import replace

from coordinator.commit.log import commit_changes
from coordinator.commit.submissions import Submission
from coordinator.ledger import EventKey, Payload, Session
from coordinator.ledger.event_records import MOVE
from coordinator.ledger.events import EventMemory
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState, existing
from coordinator.model.views import Member
from shardboard.columns import ResultColumns
from shardboard.errors import AlreadyExistsError, ShardboardError
from sharding.changes import Changes

Scored: TypeAlias = tuple[int | None, str | None, bool]
"""(the player's all-time key after an event, the windows that it missed, whether it was stale)."""


class Group(NamedTuple):
    """Events whose players the transaction has locked."""

    submissions: list[Submission]
    keys: dict[str, int]
    """The all-time keys of those players who are ranked."""
    members: dict[str, Member]
    """The all-time records of those players who have one."""
    memory: EventMemory | None
    """None if no event has an id."""


class Scoring(ABC):
    """Counts each event once. Subclasses say what an event does."""

    def __init__(self, session: Session, state: BoardState, group: Group) -> None:
        self._session = session
        self._state = state
        self._rules, self._codec = state.rules, state.rules.codec
        self._submissions = group.submissions
        self._memory = group.memory
        event_keys = [
            event
            for submission in group.submissions
            if any(submission.event_ids)
            for event in zip(submission.event_ids, submission.players, strict=True)
            if event[0]
        ]
        self._seen = group.memory.seen(event_keys) if group.memory else {}
        self._new_events: dict[EventKey, Payload] = {}
        """Also the repeated events that now miss fewer windows."""

    def run(self) -> tuple[Commits, list[ResultColumns]]:
        results = [self._score_with_previous(s) if s.standing else self._score(s) for s in self._submissions]
        return self._commit(), results

    def _score_with_previous(self, s: Submission) -> ResultColumns:
        """Works out the previous scores afterwards, so that other batches do not pay for them."""
        keys = {player: key for player in s.players if player and (key := self._key(player)) is not None}
        latest = dict(zip(keys, self._rules.columns(list(keys.values()))[0], strict=True))
        result = self._score(s)
        without_score = {*result.errors, *result.scoreless}
        for at, player in enumerate(s.players):
            if at not in without_score:
                if s.standing[at] and player in latest:
                    result.previous_units[at] = latest[player]
                latest[player] = result.score_units[at]
        return result

    def _store(self, changes: Changes, ranked_key: Callable[[str], int | None]) -> None:
        """Stores the all-time keys and the new events. A key that has an event goes in the same statement."""
        if not (self._memory and self._new_events):
            self._session.store_keys(self._state.id, changes)
            return
        with_events = {player for _, player in self._new_events}
        alone = [
            new is None or p not in with_events
            for p, new in zip(changes.players, changes.new_keys, strict=True)
        ]
        self._session.store_keys(self._state.id, _only(changes, alone))
        self._memory.store(self._new_events, ranked_key)

    @abstractmethod
    def _key(self, player: str) -> int | None:
        """The player's all-time key, after the events so far."""

    @abstractmethod
    def _score_event(self, s: Submission, at: int, player: str, units: int) -> Scored:
        """An error changes nothing."""

    @abstractmethod
    def _move_or_remove(self, s: Submission, at: int, player: str) -> None: ...

    def _backfill_missed(self, s: Submission, at: int, player: str, units: int, missed: str) -> str | None:
        """Counts a repeated event in the windows that it missed. Returns those that it still misses."""
        return missed

    @abstractmethod
    def _commit(self) -> Commits: ...

    def _score(self, s: Submission) -> ResultColumns:
        errors, reached = dict(s.errors), [0] * len(s.players)
        result = ResultColumns(decimals=self._rules.decimals, score_units=[], visible=False, errors=errors)
        versions, if_absent, new_events = s.versions or repeat(None), s.if_absent, self._new_events
        for at, player, units, event_id, version in zip(count(), s.players, s.units, s.event_ids, versions):
            if not player:
                continue
            key: int | None
            event, missed, stale = (event_id, player), None, False
            try:
                earlier = (new_events.get(event) or self._seen.get(event)) if event_id else None
                if earlier and (units is not None or s.lagged):
                    key, missed, stale = self._score_repeat(s, at, units, earlier)
                    result.duplicates.append(at)
                elif units is None:
                    key = self._key(player)
                    self._move_or_remove(s, at, player)
                    if s.lagged and event_id:  # A queue may deliver it again, after later moves.
                        new_events[event] = MOVE, 0, None, None, None, None, False
                elif if_absent and (key := self._key(player)) is not None:
                    result.skipped.append(at)
                else:
                    key, missed, stale = self._score_event(s, at, player, units)
                    if event_id:
                        is_delta, time, subscore = int(s.is_delta[at]), s.times[at], s.subscores[at]
                        new_events[event] = is_delta, units, time, subscore, missed, version, stale
            except ShardboardError as error:
                errors[at] = error.with_traceback(None)
                continue
            if missed:
                result.missed[at] = tuple(missed.split())
            if stale:
                result.stale.append(at)
            if key is None:
                result.scoreless.append(at)
            else:
                reached[at] = key
        result.score_units = self._rules.columns(reached)[0]
        return result

    def _score_repeat(self, s: Submission, at: int, units: int | None, earlier: Payload) -> Scored:
        event_id, player = event = s.event_ids[at], s.players[at]
        kind, amount, time, subscore, missed, version, stale = earlier
        sent_kind = MOVE if units is None else s.is_delta[at]
        sent = sent_kind, units or 0, s.subscores[at], s.versions[at] if s.versions else None
        # A queue gives its own time to an event that has none, so an event that was queued twice has two.
        if sent != (kind, amount, subscore, version) or not (s.lagged or s.times[at] == time):
            raise AlreadyExistsError(f"event_id {event_id!r} was used with another payload")
        key = self._key(player)
        if missed and s.backfill and key is not None and s.times[at] == time:
            missed = self._backfill_missed(s, at, player, amount, missed)
            self._new_events[event] = kind, amount, time, subscore, missed, version, stale
        return key, missed, stale


class PlainScoring(Scoring):
    """For events that change one score each, and nothing else."""

    def __init__(self, session: Session, state: BoardState, group: Group) -> None:
        super().__init__(session, state, group)
        self._old = group.keys
        self._keys: dict[str, int | None] = dict(self._old)

    def _score(self, s: Submission) -> ResultColumns:
        rules = self._rules
        if (rules.keep, rules.ties) != ("latest", "shared") or not s.has_only_values:
            return super()._score(s)
        # This fast path serves a plain import, where each value is the new score whatever the old one was.
        units = cast(list[int], s.units)
        keys = zip(s.players, map(neg, units) if rules.codec.sign < 0 else units, strict=True)
        result = ResultColumns(decimals=rules.decimals, score_units=units, visible=False)
        if not s.if_absent:
            self._keys.update(keys)
            return result
        result.score_units = units.copy()
        for at, (player, key) in enumerate(keys):
            if (old := self._keys.get(player)) is None:
                self._keys[player] = key
            else:
                result.score_units[at] = rules.codec.sign * old
                result.skipped.append(at)
        return result

    def _key(self, player: str) -> int | None:
        return self._keys.get(player)

    def _score_event(self, s: Submission, at: int, player: str, units: int) -> Scored:
        old = self._keys.get(player)
        key = self._keys[player] = self._rules.next_key(self._codec, old, s.is_delta[at], units, s.ties[at])
        return key, None, False

    def _move_or_remove(self, s: Submission, at: int, player: str) -> None:
        self._keys[player] = None

    def _commit(self) -> Commits:
        players, new_keys = list(self._keys), list(self._keys.values())
        changes = Changes(0, players, list(map(self._old.get, players)), new_keys)
        changes = _only(changes, list(map(ne, changes.old_keys, new_keys)))
        self._store(changes, self._keys.get)
        state = existing(self._session.lock_record(self._state)) if changes.players else self._state
        return Commits(commit_changes(self._session, state, replace(changes, start=state.head)))


def _only(changes: Changes, wanted: list[bool]) -> Changes:
    if all(wanted):
        return changes
    players, old_keys, new_keys = changes.players, changes.old_keys, changes.new_keys
    return Changes(
        0, list(compress(players, wanted)), list(compress(old_keys, wanted)), list(compress(new_keys, wanted))
    )

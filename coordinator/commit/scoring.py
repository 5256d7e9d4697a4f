"""Scores a group of events in order, against the ledger's rows. It runs in the ledger's thread."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import compress, count
from operator import ne, neg
from typing import NamedTuple, cast

from msgspec.structs import replace

from coordinator.commit.log import commit_changes
from coordinator.commit.submissions import Submission
from coordinator.ledger import EventKey, Payload, Session
from coordinator.ledger.events import EventMemory
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState, existing
from shardboard.columns import ResultColumns
from shardboard.errors import AlreadyExistsError, ShardboardError
from sharding.changes import Changes


class Group(NamedTuple):
    """Events whose players the transaction has locked."""

    submissions: list[Submission]
    keys: dict[str, int]
    """The all-time keys of those players who are ranked."""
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
        results = [self._score(submission) for submission in self._submissions]
        return self._commit(), results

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
    def _score_event(self, s: Submission, at: int, player: str, units: int) -> tuple[int, str | None]:
        """Returns the new all-time key and the windows that the event missed. An error changes nothing."""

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
        for at, player, units, event_id in zip(count(), s.players, s.units, s.event_ids):
            if not player:
                continue
            key: int | None
            missed = None
            try:
                if units is None:
                    key = self._key(player)
                    self._move_or_remove(s, at, player)
                elif not event_id:
                    key, missed = self._score_event(s, at, player, units)
                else:
                    event = event_id, player
                    sent = int(s.is_delta[at]), units, s.times[at], s.subscores[at]
                    earlier = self._new_events.get(event) or self._seen.get(event)
                    if earlier is None:
                        key, missed = self._score_event(s, at, player, units)
                        self._new_events[event] = (*sent, missed)
                    elif earlier[:4] != sent:
                        raise AlreadyExistsError(f"event_id {event_id!r} was used with another payload")
                    else:
                        key, missed = self._key(player), earlier[4]
                        if missed and s.backfill and key is not None:
                            missed = self._backfill_missed(s, at, player, units, missed)
                            self._new_events[event] = (*sent, missed)
                        result.duplicates.append(at)
            except ShardboardError as error:
                errors[at] = error.with_traceback(None)
                continue
            if missed:
                result.missed[at] = tuple(missed.split())
            if key is None:
                result.scoreless.append(at)
            else:
                reached[at] = key
        result.score_units = self._rules.columns(reached)[0]
        return result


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
        self._keys.update(zip(s.players, map(neg, units) if rules.codec.sign < 0 else units, strict=True))
        return ResultColumns(decimals=rules.decimals, score_units=units, visible=False)

    def _key(self, player: str) -> int | None:
        return self._keys.get(player)

    def _score_event(self, s: Submission, at: int, player: str, units: int) -> tuple[int, None]:
        old = self._keys.get(player)
        key = self._keys[player] = self._rules.next_key(self._codec, old, s.is_delta[at], units, s.ties[at])
        return key, None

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

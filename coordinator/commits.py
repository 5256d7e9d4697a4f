"""The ledger transactions that change a board's scores. These functions run in the ledger's thread."""

from itertools import chain, compress, count
from operator import ne, neg
from typing import NamedTuple, cast

from coordinator.ledger.base import EventKey, Payload, Session
from coordinator.rules import Rules
from coordinator.state import BoardState, existing
from coordinator.submissions import Submission
from shardboard.columns import ResultColumns
from shardboard.errors import AlreadyExistsError, ShardboardError
from sharding.bands import quantile_bounds, with_bounds
from sharding.changes import Changes
from sharding.generation import Generation
from sharding.routing import Routes, route

_MIN_SEED_PLAYERS_PER_BAND = 8


class Commit(NamedTuple):
    before: BoardState
    after: BoardState
    routes: Routes

    @property
    def cursors(self) -> dict[int, int]:
        """For each shard that the commit touches, the cursor it needs first."""
        pairs = enumerate(zip(self.before.heads, self.after.heads, strict=True))
        return {shard: old for shard, (old, new) in pairs if old != new}


def append(session: Session, before: BoardState, changes: Changes, active: Generation) -> Commit:
    """Writes changes, and with them `active`, whose bands may have moved."""
    session.record(before.id, changes)
    routes = route(active, changes, before.active.bounds)
    touched = set(routes) | {band for band, version in enumerate(active.versions) if version == changes.end}
    after = before.revised(
        active=active,
        head=changes.end,
        heads=tuple(changes.end if shard in touched else head for shard, head in enumerate(before.heads)),
        players=before.players + changes.old_keys.count(None) - changes.new_keys.count(None),
    )
    session.save_board(after)
    return Commit(before, after, routes)


def commit_submissions(
    session: Session, board_id: int, submissions: list[Submission]
) -> tuple[Commit, list[ResultColumns]]:
    state = existing(session.board(board_id))
    old = session.keys(board_id, list(chain.from_iterable(s.players for s in submissions)))
    event_keys = [
        event
        for submission in submissions
        if any(submission.event_ids)
        for event in zip(submission.event_ids, submission.players, strict=True)
        if event[0]
    ]
    scoring = _Scoring(state.rules, old, session.seen_events(board_id, event_keys) if event_keys else {})
    results = [scoring.score(submission) for submission in submissions]
    if scoring.new_events:
        session.remember_events(board_id, scoring.new_events.items())

    players, new_keys = list(scoring.keys), list(scoring.keys.values())
    old_keys = list(map(old.get, players))
    if not all(changed := list(map(ne, old_keys, new_keys))):
        players = list(compress(players, changed))
        old_keys, new_keys = list(compress(old_keys, changed)), list(compress(new_keys, changed))
    if not players:
        return Commit(state, state, {}), results
    changes = Changes(state.head, players, old_keys, new_keys)
    return append(session, state, changes, _seeded(state, changes)), results


def _seeded(state: BoardState, changes: Changes) -> Generation:
    """An empty range board takes its bands from the quantiles of its first batch, if that is large."""
    active = state.active
    if (
        state.players
        or not active.bounds
        or len(changes.players) < _MIN_SEED_PLAYERS_PER_BAND * active.shards
    ):
        return active
    points = [(key or 0, player) for key, player in zip(changes.new_keys, changes.players, strict=True)]
    return with_bounds(active, quantile_bounds(points, active.shards), changes.end)


class _Scoring:
    """Plays events, in order, over the rows that the ledger has for them."""

    def __init__(self, rules: Rules, keys: dict[str, int], seen: dict[EventKey, Payload]) -> None:
        self._rules = rules
        self._seen = seen
        self.keys: dict[str, int | None] = dict(keys)
        self.new_events: dict[EventKey, Payload] = {}

    def score(self, s: Submission) -> ResultColumns:
        rules = self._rules
        if (rules.keep, rules.ties) != ("latest", "shared") or not s.has_only_values:
            return self._score_each(s)
        # What a plain import sends: each value is the new score, whatever the old one was.
        units = cast(list[int], s.units)
        self.keys.update(zip(s.players, map(neg, units) if rules.codec.sign < 0 else units, strict=True))
        return ResultColumns(decimals=rules.decimals, score_units=units, visible=False)

    def _score_each(self, s: Submission) -> ResultColumns:
        rules, keys, codec = self._rules, self.keys, self._rules.codec
        errors, reached = dict(s.errors), [0] * len(s.players)
        result = ResultColumns(decimals=rules.decimals, score_units=[], visible=False, errors=errors)
        rows = zip(count(), s.players, s.units, s.is_delta, s.event_ids, s.ties)
        for at, player, units, is_delta, event_id, tie in rows:
            if not player:
                continue
            key = keys.get(player)
            if units is None:
                keys[player] = None
                if key is None:
                    result.scoreless.append(at)
                continue
            try:
                if not event_id:
                    key = keys[player] = rules.next_key(codec, key, is_delta, units, tie)
                else:
                    event, payload = (event_id, player), (int(is_delta), units, s.times[at], s.subscores[at])
                    earlier = self._seen.get(event) or self.new_events.get(event)
                    if earlier is None:
                        key = keys[player] = rules.next_key(codec, key, is_delta, units, tie)
                        self.new_events[event] = payload
                    elif earlier != payload:
                        raise AlreadyExistsError(f"event_id {event_id!r} was used with another payload")
                    else:
                        result.duplicates.append(at)
            except ShardboardError as error:
                errors[at] = error.with_traceback(None)
                continue
            if key is None:
                result.scoreless.append(at)
            else:
                reached[at] = key
        result.score_units = rules.columns(reached)[0]
        return result

"""Commits one group of events: it locks their players, scores them, and logs the changes.

It runs in the ledger's thread. Groups with different players can do all but the last step at the same time.
"""

from collections.abc import Set
from typing import NamedTuple

from coordinator.commit.deferral import Deferred, split
from coordinator.commit.metadata_scoring import MetadataScoring
from coordinator.commit.review import ReviewScoring
from coordinator.commit.scoring import Group, PlainScoring, Scoring
from coordinator.commit.submissions import Submission
from coordinator.commit.view_scoring import ViewScoring
from coordinator.ledger import Session
from coordinator.model.bounds import NO_BOUNDS
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState, existing
from shardboard.columns import ResultColumns


class Outcome(NamedTuple):
    result: ResultColumns
    deferred: Deferred | None
    """The submission's events that were left out, because their players were busy."""


def commit_group(
    session: Session,
    board_id: int,
    submissions: list[Submission],
    retention_s: float,
    *,
    wait: bool,
    defer: Set[str] = frozenset(),
) -> tuple[Commits, list[Outcome]]:
    """Unless it may `wait`, it defers the events of players who are locked or in `defer`."""
    players = dict.fromkeys(player for s in submissions for player in s.players)
    for player in "", *defer:
        players.pop(player, None)
    has_ids = any(any(s.event_ids) for s in submissions)
    claim = session.claim(board_id, players, wait=wait, with_events=has_ids)
    state = existing(session.board_record(board_id))
    if not all(s.fits(state.rules) for s in submissions):  # The claim keeps them from changing again.
        fitted = [s.fitted(state.rules) for s in submissions]
        return commit_group(session, board_id, fitted, retention_s, wait=wait, defer=defer)

    busy = claim.busy | defer
    parts = [split(s, busy) if busy else (s, None) for s in submissions]
    memory = session.event_memory(board_id, retention_s, claim) if has_ids else None
    members = session.views.members_of(board_id, players) if state.has_members else {}
    group = Group([now for now, _ in parts], session.claimed_keys(board_id, claim), members, memory)
    commits, results = _scoring_for(state, group)(session, state, group).run()
    return commits, [Outcome(result, later) for result, (_, later) in zip(results, parts, strict=True)]


def _scoring_for(state: BoardState, group: Group) -> type[Scoring]:
    """The cheapest that can do the job."""
    if state.review:
        return ReviewScoring
    if any(s.metadata for s in group.submissions):
        return MetadataScoring
    if _is_plain(state, group):
        return PlainScoring
    return MetadataScoring if state.has_metadata else ViewScoring


def _is_plain(state: BoardState, group: Group) -> bool:
    """It goes by the group's own members, so that a few bans do not slow everyone else down."""
    checks_writes = state.bounds != NO_BOUNDS or (state.change and state.change.narrows)
    if state.calendar.kinds or checks_writes or group.members:
        return False
    return not any(s.segments or s.versions for s in group.submissions)

"""Logs the changes to a board, once their keys are stored. These functions run in the ledger's thread."""

from coordinator.ledger import Session
from coordinator.model.commits import Commit
from coordinator.model.state import BoardState
from sharding.bands import quantile_bounds, with_bounds
from sharding.changes import Changes
from sharding.generation import Generation
from sharding.routing import route

_MIN_SEED_PLAYERS_PER_BAND = 8


def append(session: Session, before: BoardState, changes: Changes, active: Generation) -> Commit:
    """Logs the changes, and saves `active` as the board's generation, since its bands may have moved."""
    session.append_log(before.id, changes)
    routes = route(active, changes, before.active.bounds)
    touched = set(routes) | {band for band, version in enumerate(active.versions) if version == changes.end}
    touched = touched or {0}  # Some cursor must move, or a restore to before this commit would go unnoticed.
    after = before.revised(
        active=active,
        head=changes.end,
        heads=tuple(changes.end if shard in touched else head for shard, head in enumerate(before.heads)),
        players=before.players + changes.net_players,
    )
    session.save_board(after)
    return Commit(before, after, routes)


def commit_changes(session: Session, state: BoardState, changes: Changes) -> Commit:
    if not changes.players:
        return Commit(state, state, {})
    return append(session, state, changes, _with_initial_bands(state, changes))


def _with_initial_bands(state: BoardState, changes: Changes) -> Generation:
    """An empty range board takes its bands from the quantiles of its first batch, if that is large."""
    active, min_players = state.active, _MIN_SEED_PLAYERS_PER_BAND * state.active.shards
    if state.players or not active.bounds or len(changes.players) < min_players:
        return active
    points = [(key or 0, player) for key, player in zip(changes.new_keys, changes.players, strict=True)]
    return with_bounds(active, quantile_bounds(points, active.shards), changes.end)

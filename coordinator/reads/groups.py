"""Reads the league groups of one window. Concurrent callers share each trip to the ledger and to Redis."""

from typing import NamedTuple

from coordinator.context import Context
from coordinator.ledger import Session
from coordinator.model.leagues import GroupKey, LeagueGroup, Moves, destinations, known_division, moves_in
from coordinator.reads.source import Source
from shardboard.types import Leagues
from sharding.keys import Point

_MAX_BATCH = 1_000
_MAX_IN_FLIGHT = 3


class GroupStandings(NamedTuple):
    key: GroupKey
    moves: Moves | None
    points: list[Point]
    """Those of its players who are ranked, best first."""


class GroupReader:
    def __init__(self, context: Context, source: Source) -> None:
        self._ledger, self._source = context.ledger, source
        self._batches = context.queue(self._read_together, max_batch=_MAX_BATCH, max_in_flight=_MAX_IN_FLIGHT)

    async def aclose(self) -> None:
        await self._batches.aclose()

    async def read(self, player: str, size: int) -> GroupStandings | None:
        """The player's group, if they have one. `size` is what the read counts for in the queue."""
        return await self._batches.submit(player, size)

    async def _read_together(self, players: list[str]) -> list[GroupStandings | None]:
        def find(session: Session) -> tuple[dict[str, GroupKey], dict[GroupKey, LeagueGroup]]:
            seats = session.leagues.seats(self._source.projection.state.id, players)
            return seats, session.leagues.groups(set(seats.values()))

        seats, groups = await self._ledger.read(find)
        members = [player for group in groups.values() for player in group.players]
        sort_keys = iter(await self._source.query(lambda layout: layout.lookup(members)) if members else ())
        found: dict[GroupKey | None, GroupStandings] = {}
        for key, group in groups.items():
            points = sorted((sort_key, p) for p in group.players if (sort_key := next(sort_keys)) is not None)
            found[key] = GroupStandings(key, group.moves, points)
        return [found.get(seats.get(player)) for player in players]


def next_division(session: Session, board_id: int, leagues: Leagues, player: str) -> str | None:
    """The division that the player's next event would put them in. None if they have never had a group."""
    if not (career := session.leagues.careers(board_id, [player]).get(player)):
        return None
    key, division = career.group, career.division
    group = session.leagues.groups([key]).get(key)
    if group and group.moves is None and (window := session.board_record(key.view)) and not window.deleted:
        points = sorted((sort_key, p) for p, sort_key in session.keys(key.view, group.players).items())
        rules = window.leagues_or(leagues)
        moves = moves_in(rules, key.division, points)
        division = destinations(rules, key.division, moves).get(player, division)
    return known_division(leagues, division)

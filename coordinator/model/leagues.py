"""A board's league rules, the ledger's records of groups, and who moves between divisions. Pure."""

from bisect import bisect_left
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from coordinator.model.calendar import ROLLING, Calendar
from coordinator.model.rules import check_count
from shardboard.errors import FailedPreconditionError, InvalidArgumentError
from shardboard.events import check_text
from shardboard.limits import MAX_DIVISION_NAME_BYTES, MAX_DIVISIONS, MAX_GROUP_PLAYERS
from shardboard.types import Leagues
from sharding.keys import Point


class GroupKey(NamedTuple):
    view: int
    """The id of the window's view."""
    division: str
    number: int
    """From 1, in each division of each window."""


class Moves(Struct, frozen=True, omit_defaults=True):
    promoted: tuple[str, ...] = ()
    demoted: tuple[str, ...] = ()


class LeagueGroup(Struct, frozen=True, omit_defaults=True):
    players: tuple[str, ...] = ()
    moves: Moves | None = None
    """None until they are decided. That happens once, and they never change."""

    def without(self, player: str) -> "LeagueGroup":
        def others(players: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(other for other in players if other != player)

        moves = self.moves and Moves(others(self.moves.promoted), others(self.moves.demoted))
        return LeagueGroup(others(self.players), moves)


class Career(Struct, frozen=True, array_like=True, gc=False):
    """A player's division, and their latest group with the kind and the start of its window."""

    division: str
    group: GroupKey
    kind: str
    starts_at: int


def ranks_of(points: list[Point]) -> list[int]:
    """`points` must be sorted."""
    return [bisect_left(points, (key, "")) + 1 for key, _ in points]


def moves_in(leagues: Leagues, division: str, points: list[Point]) -> Moves:
    """`points` are a group's standings. Players who tie at the edge of a zone get the better outcome."""
    if division not in leagues.divisions:
        return Moves()
    ranked = [(rank, player) for rank, (_, player) in zip(ranks_of(points), points, strict=True)]
    last_safe = max(leagues.promote, len(points) - leagues.demote, 1)
    is_highest, is_lowest = division == leagues.divisions[-1], division == leagues.divisions[0]
    return Moves(
        () if is_highest else tuple(player for rank, player in ranked if rank <= leagues.promote),
        () if is_lowest else tuple(player for rank, player in ranked if rank > last_safe),
    )


def destinations(leagues: Leagues, division: str, moves: Moves) -> dict[str, str]:
    """The new division of each player who moves."""
    return {
        player: leagues.divisions[leagues.divisions.index(division) + step]
        for players, step in ((moves.promoted, 1), (moves.demoted, -1))
        for player in players
    }


def known_division(leagues: Leagues, division: str | None) -> str:
    """A newcomer starts in the lowest. So does a player whose division is from leagues that were cleared."""
    return division if division and division in leagues.divisions else leagues.divisions[0]


def checked_leagues(given: Leagues, before: Leagues | None) -> Leagues:
    if not isinstance(given, Leagues):
        raise InvalidArgumentError("leagues must be a Leagues")
    check_count("a league's size", given.size, 2, MAX_GROUP_PLAYERS)
    check_count("promote", given.promote, 0, given.size)
    check_count("demote", given.demote, 0, given.size)
    if given.promote + given.demote > given.size:
        raise InvalidArgumentError("promote and demote together must not be above a league's size")
    divisions = given.divisions
    if not isinstance(divisions, list | tuple) or not 1 <= len(divisions) <= MAX_DIVISIONS:
        raise InvalidArgumentError(f"divisions must be a list of 1 to {MAX_DIVISIONS} names, lowest first")
    for name in divisions:
        check_text(name, "a division's name", 1, MAX_DIVISION_NAME_BYTES)
    if len(set(divisions)) < len(divisions):
        raise InvalidArgumentError("no two divisions may have the same name")
    if lost := [name for name in (before.divisions if before else ()) if name not in divisions]:
        raise FailedPreconditionError(
            f"the players of division {lost[0]!r} would lose their place. To send them to the lowest "
            "division, clear leagues, and then give the new ones"
        )
    return replace(given, divisions=tuple(divisions))


def check_league_window(leagues: Leagues, calendar: Calendar) -> None:
    if leagues.window not in (kinds := [kind for kind in calendar.kinds if kind != ROLLING]):
        has = f"only {', '.join(kinds)}" if kinds else "none"
        raise InvalidArgumentError(
            f"leagues names {leagues.window!r:.80}, but of windows that close the board would have {has}"
        )

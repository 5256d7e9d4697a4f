"""Puts players in league groups, and moves them between divisions. It runs in the ledger's thread."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from coordinator.commit.changeset import ALL_TIME, Changeset
from coordinator.ledger import Session
from coordinator.model.leagues import Career, GroupKey, LeagueGroup, destinations, known_division, moves_in
from shardboard.types import Leagues

_GROUPS_AT_ONCE = 200


class Seating:
    """Seats each of a changeset's players who is ranked in a running league window, and has no group there.

    Create it before the changeset's commit, and call `finish` after it, when the board's record is locked.
    """

    def __init__(self, session: Session, changeset: Changeset, players: Iterable[str]) -> None:
        """Newcomers join in the order of `players`, which is not read on a board without leagues."""
        self._session, self._changeset = session, changeset
        self._newcomers: list[tuple[int, str, list[str]]] = []
        """(the window's start, the window, its newcomers)."""
        if not (leagues := changeset.root.leagues):
            return
        overall = changeset.rows[ALL_TIME]
        shown = [player for player in dict.fromkeys(players) if player and not overall[player].member.banned]
        for window, rows in changeset.rows.items():
            if (
                window.partition(":")[0] == leagues.window
                and (start := self._running_since(window)) is not None
            ):
                ranked = [player for player in shown if player in rows and rows[player].key is not None]
                seated = session.leagues.seats(changeset.view_id(window), ranked)
                if newcomers := [player for player in ranked if player not in seated]:
                    self._newcomers.append((start, window, newcomers))

    def _running_since(self, window: str) -> int | None:
        """An event that is dated ahead seats nobody, or it would decide a group that is still playing."""
        calendar, now = self._changeset.root.calendar, self._changeset.now
        if self._changeset.is_closed(window):
            return None
        start = calendar.span(window)[0] or 0
        return start if start <= now or window in calendar.current_windows(now) else None

    def finish(self) -> None:
        if leagues := self._changeset.root.leagues:
            for start, window, players in sorted(self._newcomers):
                self._seat(leagues, self._changeset.view_id(window), start, players)

    def _seat(self, leagues: Leagues, view_id: int, start: int, players: list[str]) -> None:
        rows, board_id = self._session.leagues, self._changeset.root.id
        careers = rows.careers(board_id, players)
        # A late event cannot seat a player who has gone on to a later window.
        gone_on = {
            p for p, career in careers.items() if career.kind == leagues.window and career.starts_at > start
        }
        divisions = {player: career.division for player, career in careers.items()}
        earlier = list({career.group for player, career in careers.items() if player not in gone_on})
        for at in range(0, len(earlier), _GROUPS_AT_ONCE):
            divisions |= decide(
                self._session, board_id, leagues, rows.groups(earlier[at : at + _GROUPS_AT_ONCE])
            )

        by_division = defaultdict(list)
        for player in players:
            if player not in gone_on:
                by_division[known_division(leagues, divisions.get(player))].append(player)
        seats: dict[str, GroupKey] = {}
        groups: dict[GroupKey, LeagueGroup] = {}
        for division, joining in by_division.items():
            key, group = rows.last_group(view_id, division)
            for player in joining:
                if len(group.players) >= leagues.size:
                    key, group = key._replace(number=key.number + 1), LeagueGroup()
                group = groups[key] = replace(group, players=(*group.players, player))
                seats[player] = key
        rows.store_groups(groups)
        rows.store_seats(seats)
        rows.store_careers(
            board_id, {p: Career(k.division, k, leagues.window, start) for p, k in seats.items()}
        )


def decide(
    session: Session, board_id: int, leagues: Leagues, groups: Mapping[GroupKey, LeagueGroup]
) -> dict[str, str]:
    """Makes the moves of those groups that have not had theirs. Returns the movers' new divisions."""
    windows = map(session.board_record, {key.view for key, group in groups.items() if group.moves is None})
    # A window that is being dropped may have lost some of its scores already.
    rules = {window.id: window.leagues_or(leagues) for window in windows if window and not window.deleted}
    undecided = {key: group for key, group in groups.items() if group.moves is None and key.view in rules}
    sort_keys = iter(
        session.views.keys([(key.view, p) for key, group in undecided.items() for p in group.players])
    )
    moved: dict[str, str] = {}
    for key, group in undecided.items():
        points = sorted((sort_key, p) for p in group.players if (sort_key := next(sort_keys)) is not None)
        moves = moves_in(rules[key.view], key.division, points)
        undecided[key] = replace(group, moves=moves)
        moved |= destinations(rules[key.view], key.division, moves)
    session.leagues.store_groups(undecided)
    careers = session.leagues.careers(board_id, moved)
    session.leagues.store_careers(board_id, {p: replace(c, division=moved[p]) for p, c in careers.items()})
    return moved

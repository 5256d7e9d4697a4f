"""Holds a group of writes to the rules that depend on earlier writes: owners, capacities and caps.

Each class lives for one transaction, under the match's lock, so its checks hold across coordinators. It reads
what the whole group needs at once, takes or refuses each call in turn, and saves what it took.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np

from coordinator.contests.arrays import contains, distinct
from coordinator.contests.removals import read_removals
from coordinator.ledger import Session
from coordinator.ledger.entrants import Seat
from coordinator.model.match import MatchState
from shardboard.contests.columns import NO_OWNER, Ints
from shardboard.errors import AlreadyExistsError, FailedPreconditionError


class Owners:
    """Takes rows of a team id and an owner id. An owner cannot change, or a cap could be got round."""

    def __init__(self, session: Session, state: MatchState, group: Ints) -> None:
        self._rows = session.contests.entrants(state.id)
        self._stored = self._rows.owners(distinct(group[:, 0]).tolist()) if state.has_owners else {}
        self._added: dict[int, int] = {}

    def take(self, rows: Ints) -> None:
        added: dict[int, int] = {}
        for team_id, owner_id in rows[rows[:, 1] != NO_OWNER].tolist():
            if (known := self._stored.get(team_id, self._added.get(team_id))) is None:
                known = added.setdefault(team_id, owner_id)
            if known != owner_id:
                raise AlreadyExistsError(f"team {team_id} belongs to owner {known}, and cannot get another")
        self._added |= added

    def save(self) -> bool:
        """Returns whether any team got an owner."""
        self._rows.add_owners(self._added)
        return bool(self._added)


class Seats:
    """Takes rows of a contest id and a team id. Only an entry of a contest with a limit has a seat."""

    def __init__(self, session: Session, state: MatchState, group: Ints) -> None:
        self._rows = rows = session.contests.entrants(state.id)
        contest_ids = distinct(group[:, 0]).tolist()
        self._removals = read_removals(session, state, contest_ids)
        terms = session.contests.terms(state.id, contest_ids) if state.has_limits else {}
        self._terms = {contest_id: each for contest_id, each in terms.items() if each.is_limited}
        self._limited = _sorted_ids(self._terms)
        self._affected = _sorted_ids(self._removals.cancelled | self._removals.disqualified)

        capped = _sorted_ids({contest_id: each for contest_id, each in terms.items() if each.per_owner})
        self._owners = rows.owners(distinct(_in_contests(group, capped)[:, 1]).tolist())
        seats = sorted(self._seats_of(group))
        self._stored = rows.taken_among(seats)
        self._taken = set(self._stored)
        self._in_contest = Counter(rows.seats_taken(self._terms))
        pairs = list(dict.fromkeys(seat[:2] for seat in seats if seat[1] != NO_OWNER))
        self._of_owner = Counter(dict(zip(pairs, rows.seats_of_owners(pairs), strict=True)))

    def take(self, rows: Ints, *, withdraw: bool) -> None:
        for contest_id, team_id in _in_contests(rows, self._affected).tolist():
            self._removals.check_not_cancelled(contest_id)
            if team_id in self._removals.teams_out_of(contest_id):
                raise FailedPreconditionError(f"team {team_id} is disqualified from contest {contest_id}")
        seats = self._seats_of(rows)
        changed = seats & self._taken if withdraw else seats - self._taken
        in_contest, of_owner = Counter(seat[0] for seat in changed), Counter(seat[:2] for seat in changed)
        if withdraw:
            self._taken -= changed
            self._in_contest.subtract(in_contest)
            self._of_owner.subtract(of_owner)
        else:
            self._check_room(changed, in_contest, of_owner)
            self._taken |= changed
            self._in_contest.update(in_contest)
            self._of_owner.update(of_owner)

    def save(self) -> None:
        taken, freed = self._taken - self._stored, self._stored - self._taken
        self._rows.change_seats(taken, freed, {seat[0]: self._in_contest[seat[0]] for seat in taken | freed})

    def _seats_of(self, rows: Ints) -> set[Seat]:
        return {
            (contest, self._owners.get(team, NO_OWNER) if self._terms[contest].per_owner else NO_OWNER, team)
            for contest, team in _in_contests(rows, self._limited).tolist()
        }

    def _check_room(
        self, new: set[Seat], in_contest: Counter[int], of_owner: Counter[tuple[int, int]]
    ) -> None:
        for contest_id, count in in_contest.items():
            has = self._in_contest[contest_id] - len(self._removals.teams_out_of(contest_id))
            if (capacity := self._terms[contest_id].capacity) and has + count > capacity:
                problem = "is full" if has >= capacity else f"has no room for {count:,} more"
                raise FailedPreconditionError(
                    f"contest {contest_id} {problem}: it has {has:,} of {capacity:,} entries"
                )
        for (contest_id, owner_id), count in of_owner.items():
            if not (cap := self._terms[contest_id].per_owner):
                continue
            if owner_id == NO_OWNER:
                team_id = min(seat[2] for seat in new if seat[:2] == (contest_id, owner_id))
                raise FailedPreconditionError(
                    f"contest {contest_id} limits the entries of each owner, and team {team_id} has no owner"
                )
            if (total := self._of_owner[contest_id, owner_id] + count) > cap:
                raise FailedPreconditionError(
                    f"owner {owner_id} would have {total:,} entries in contest {contest_id}, "
                    f"which allows {cap:,}"
                )


def _sorted_ids(by_id: Collection[int]) -> Ints:
    return np.array(sorted(by_id), np.int64)


def _in_contests(rows: Ints, contest_ids: Ints) -> Ints:
    return rows[contains(contest_ids, rows[:, 0])]

"""Plays events that reach further than one score: into windows, segments, bounds or a ban."""

from collections import defaultdict

from msgspec.structs import replace

from coordinator.base import clock
from coordinator.commit import audit
from coordinator.commit.changeset import ALL_TIME, Changeset, Row
from coordinator.commit.scoring import PlainScoring, Scoring
from coordinator.commit.submissions import Submission
from coordinator.ledger import Session
from coordinator.model import rolling
from coordinator.model.bounds import NO_BOUNDS
from coordinator.model.calendar import ROLLING, check_event_time
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState, existing
from coordinator.model.views import NOBODY, Member
from shardboard.columns import ResultColumns
from shardboard.errors import OutOfRangeError, ResourceExhaustedError
from shardboard.segments import check_segment_count

_UNCHECKED_S = 2
"""By then every reader has compared a view with the ledger, and needs no help from a repeat."""


def commit_submissions(
    session: Session, board_id: int, submissions: list[Submission]
) -> tuple[Commits, list[ResultColumns]]:
    state = existing(session.board(board_id))
    plain = not (state.calendar.kinds or state.bounds != NO_BOUNDS or any(s.segments for s in submissions))
    if plain and state.has_members:  # a few bans must not slow everyone else down
        places = [(board_id, player) for s in submissions for player in s.players]
        plain = session.views.members(places).count(NOBODY) == len(places)
    return (PlainScoring if plain else _ViewScoring)(session, state, submissions).run()


class _ViewScoring(Scoring):
    def __init__(self, session: Session, state: BoardState, submissions: list[Submission]) -> None:
        super().__init__(session, state, submissions)
        self._calendar, self._now = state.calendar, clock.now()
        self._has_bounds = state.bounds != NO_BOUNDS
        self._windows: dict[int | None, list[str]] = {None: self._calendar.current_windows(self._now)}
        self._open = self._calendar.open_windows(self._now)
        self._backfilled: set[str] = set()
        # A repeat with no time may belong to the windows of a moment ago, and has to make sure of them.
        just_ended = self._windows_at(self._now - _UNCHECKED_S) if self._seen else []
        players = defaultdict[str, set[str]](set, {ALL_TIME: set()})
        for s in submissions:
            for player, units, moment in zip(s.players, s.units, s.times, strict=True):
                if player:
                    for window in (
                        ALL_TIME,
                        *(self._open if units is None else self._windows_at(moment)),
                        *just_ended,
                    ):
                        players[window].add(player)
        self._changeset = Changeset(session, state, self._now)
        self._changeset.load(players)
        self._rows, self._first_day = self._changeset.rows, self._changeset.first_rolling_day()

    def _windows_at(self, moment: int | None) -> list[str]:
        if moment is not None and moment not in self._windows:
            try:
                check_event_time(moment, self._now)
            except OutOfRangeError:  # `_play` reports it
                return []
            self._windows[moment] = self._calendar.windows_at(moment)
        return self._windows[moment]

    def _score(self, s: Submission) -> ResultColumns:
        result, rows = super()._score(s), self._rows[ALL_TIME]
        result.banned = [
            at
            for at, player in enumerate(s.players)
            if at not in result.errors and rows[player].member.banned
        ]
        if self._backfilled:
            first, last = min(self._backfilled), max(self._backfilled)
            detail = first if first == last else f"{len(self._backfilled)} closed windows, {first} to {last}"
            audit.Entry("backfill", s.actor).record(self._session, self._state.name, detail)
            self._backfilled.clear()
        return result

    def _key(self, player: str) -> int | None:
        return self._rows[ALL_TIME][player].key

    def _play(self, s: Submission, at: int, player: str, units: int) -> tuple[int, str | None]:
        overall, moment = self._rows[ALL_TIME][player], s.times[at]
        member = overall.member
        if moment is not None and self._windows[None]:
            check_event_time(moment, self._now)
        if self._has_bounds:
            self._state.bounds.check(
                self._rules, self._codec.unpack(overall.key or 0)[0], s.is_delta[at], units
            )
            member = member if s.backfill else self._counted(member)
        if s.segments and (named := s.segments[at]):
            member = _moved(member, named)
        key = self._rules.next_key(self._codec, overall.key, s.is_delta[at], units, s.ties[at])
        missed = self._play_in(self._windows_at(moment), s, at, units, key, member.segments)
        overall.key, overall.member = key, member
        return key, missed

    def _make_up(self, s: Submission, at: int, player: str, units: int, missed: str) -> str | None:
        if s.times[at] is None:
            return missed
        windows = [window for window in self._windows_at(s.times[at]) if window in missed.split()]
        overall = self._rows[ALL_TIME][player]
        segments = _moved(overall.member, (s.segments and s.segments[at]) or {}).segments
        return self._play_in(windows, s, at, units, overall.key or 0, segments)

    def _play_in(
        self,
        windows: list[str],
        s: Submission,
        at: int,
        units: int,
        overall_key: int,
        segments: tuple[str, ...],
    ) -> str | None:
        """Changes every window that takes the event, or if it raises, none. Returns the others."""
        rules, player, is_delta, moment, tie = (
            self._rules,
            s.players[at],
            s.is_delta[at],
            s.times[at],
            s.ties[at],
        )
        tie = self._codec.unpack(overall_key)[1] if tie is None else tie
        played: list[tuple[Row, int | None, Member]] = []
        missed, closed = [], []
        for window in windows:
            row = self._rows[window][player]
            member = _in_segments(row.member, segments)
            if window == ROLLING:
                day = self._calendar.day_of(self._now if moment is None else moment)
                if day >= self._first_day:
                    days = rolling.since(member.days, self._first_day)
                    days = rolling.with_event(rules, days, day, is_delta, units, tie)
                    played.append((row, rolling.key_over(rules, days), replace(member, days=days)))
                elif not s.backfill:
                    missed.append(window)
            elif (is_closed := self._changeset.is_closed(window)) and not s.backfill:
                missed.append(window)
            else:
                closed += [window] * is_closed
                played.append((row, rules.next_key(self._codec, row.key, is_delta, units, tie), member))
        for row, key, member in played:
            row.key, row.member = key, member
        self._backfilled.update(closed)
        return " ".join(missed) or None

    def _counted(self, member: Member) -> Member:
        limit, minute = self._state.bounds.events_per_minute, self._now // 60
        if limit is None:
            return member
        events = member.events if member.minute >= minute else 0
        if events >= limit:
            raise ResourceExhaustedError(f"the player has had this minute's {limit:,} events already")
        return replace(member, minute=max(minute, member.minute), events=events + 1)

    def _move_or_remove(self, s: Submission, at: int, player: str) -> None:
        overall = self._rows[ALL_TIME][player]
        rows = [self._rows[window][player] for window in self._open if not self._changeset.is_closed(window)]
        if s.segments and (named := s.segments[at]):
            overall.member = _moved(overall.member, named)
            for row in rows:
                if row.key is not None:
                    row.member = _in_segments(row.member, overall.member.segments)
        else:
            for row in overall, *rows:
                row.key, row.member = None, replace(row.member, segments=(), left=(), days=())

    def _commit(self) -> Commits:
        return self._changeset.commit()


def _moved(member: Member, named: dict[str, str]) -> Member:
    kept = [segment for segment in member.segments if segment.partition("=")[0] not in named]
    segments = tuple(sorted([*kept, *(f"{key}={value}" for key, value in named.items() if value)]))
    check_segment_count(len(segments))
    return _in_segments(member, segments)


def _in_segments(member: Member, segments: tuple[str, ...]) -> Member:
    if segments == member.segments:
        return member
    return replace(member, segments=segments, left=tuple(s for s in member.segments if s not in segments))

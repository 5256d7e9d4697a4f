"""Scores events that involve more than one score: windows, segments, bounds, bans or versions."""

from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from coordinator.base import clock
from coordinator.commit import audit
from coordinator.commit.changeset import ALL_TIME, Changeset, Row, Stored
from coordinator.commit.leagues import Seating
from coordinator.commit.scoring import Group, Scored, Scoring
from coordinator.commit.submissions import Submission
from coordinator.ledger import Session
from coordinator.model import rolling
from coordinator.model.bounds import NO_BOUNDS
from coordinator.model.calendar import ROLLING, check_event_time
from coordinator.model.commits import Commits
from coordinator.model.state import BoardState
from coordinator.model.views import Member
from shardboard.columns import ResultColumns
from shardboard.errors import OutOfRangeError, ResourceExhaustedError
from shardboard.segments import check_segment_count

_Segments = tuple[str, ...]

_READER_LAG_S = 2
"""Within this time every reader compares a view with the ledger, and so finds a missed commit by itself."""


class ViewScoring(Scoring):
    def __init__(self, session: Session, state: BoardState, group: Group) -> None:
        super().__init__(session, state, group)
        self._calendar, self._now = state.calendar, clock.now()
        self._has_bounds = state.bounds != NO_BOUNDS
        self._windows: dict[int | None, list[str]] = {None: self._calendar.current_windows(self._now)}
        self._has_windows = bool(self._calendar.kinds)
        self._backfilled: set[str] = set()
        self._backfills: list[tuple[audit.Entry, str]] = []
        self._changeset = Changeset(session, state, self._now)
        self._open: set[str] = set()
        """The windows that a move or a removal may change."""
        self._changeset.load(self._players_by_window(), Stored(group.keys, group.members))
        self._rows, self._first_day = self._changeset.rows, self._changeset.first_rolling_day()
        self._caps = self._attempts_allowed()

    def _players_by_window(self) -> dict[str, set[str]]:
        # A repeated event with no time may first have counted in a window that has just ended. Loading
        # that window has it checked in Redis before the repeat is reported as visible.
        always = [ALL_TIME, *(self._windows_at(self._now - _READER_LAG_S) if self._seen else [])]
        players = defaultdict[str, set[str]](set, {ALL_TIME: set()})
        movers = set()
        for s in self._submissions:
            for player, units, moment in zip(s.players, s.units, s.times, strict=True):
                if player:
                    if units is None:
                        movers.add(player)
                    for window in *(() if units is None else self._windows_at(moment)), *always:
                        players[window].add(player)
        if movers:  # A frequent schedule has a hundred open windows, and nearly all are still empty.
            windows = self._calendar.open_windows(self._now)
            self._open = windows & (players.keys() | self._changeset.written(windows | players.keys()))
            for window in self._open:
                players[window] |= movers
        return players

    def _attempts_allowed(self) -> dict[str, int]:
        """For those windows that limit them. One that has been dropped allows none."""
        caps = dict.fromkeys(filter(self._changeset.is_dropped, self._rows), 0)
        if self._calendar.timelines:
            return {w: cap for w in self._rows if (cap := self._calendar.max_attempts(w))} | caps
        return caps

    def _windows_at(self, moment: int | None) -> list[str]:
        if moment is not None and moment not in self._windows:
            try:
                check_event_time(moment, self._now)
            except OutOfRangeError:  # `_score_event` reports the error.
                return []
            self._windows[moment] = self._calendar.windows_at(moment)
        return self._windows[moment]

    def _score(self, s: Submission) -> ResultColumns:
        result, rows = super()._score(s), self._rows[ALL_TIME]
        accepted = ((at, player) for at, player in enumerate(s.players) if at not in result.errors)
        result.banned = [at for at, player in accepted if rows[player].member.banned]
        if hidden := result.banned:
            result.held = [at for at in hidden if rows[s.players[at]].member.on_hold]
            result.banned = [at for at in hidden if rows[s.players[at]].member.is_banned_by_admin]
        if self._backfilled:
            first, last = min(self._backfilled), max(self._backfilled)
            detail = first if first == last else f"{len(self._backfilled)} closed windows, {first} to {last}"
            self._backfills.append((audit.Entry("backfill", s.actor), detail))
            self._backfilled.clear()
        return result

    def _key(self, player: str) -> int | None:
        return self._rows[ALL_TIME][player].key

    def _score_event(self, s: Submission, at: int, player: str, units: int) -> Scored:
        overall, moment = self._rows[ALL_TIME][player], s.times[at]
        member = overall.member
        if moment is not None and self._has_windows:
            check_event_time(moment, self._now)
        if self._has_bounds:
            score, _ = self._codec.unpack(overall.key or 0)
            self._state.bounds.check(self._rules, score, s.is_delta[at], units)
            if s.lagged or not s.backfill:
                member = self._rate_limited(member, moment if s.lagged else None)
        if s.versions and (version := s.versions[at]) is not None:
            if is_stale(member, version, s.is_delta[at]):
                missed = self._score_stale(s, at, units, version)
                overall.member = member
                return overall.key, missed, True
            member = _with_version(member, version)
        if s.segments and (named := s.segments[at]):
            member = _moved(member, named)
        key = self._rules.next_key(self._codec, overall.key, s.is_delta[at], units, s.ties[at])
        missed = self._score_in_windows(self._windows_at(moment), s, at, units, key, member.segments)
        overall.key, overall.member = key, member
        return key, missed, False

    def _score_stale(self, s: Submission, at: int, units: int, version: int) -> str | None:
        """A stale value may still be the newest in a window of its own time, such as yesterday's.

        It counts nowhere if its time is unknown, if its version is the last one, or after a removal.
        """
        overall = self._rows[ALL_TIME][s.players[at]]
        if s.times[at] is None or version == overall.member.version or overall.key is None:
            return None
        return self._score_in_windows_only(self._windows_at(s.times[at]), s, at, units)

    def _backfill_missed(self, s: Submission, at: int, player: str, units: int, missed: str) -> str | None:
        if s.times[at] is None:
            return missed
        windows = [window for window in self._windows_at(s.times[at]) if window in missed.split()]
        return self._score_in_windows_only(windows, s, at, units)

    def _score_in_windows_only(self, windows: list[str], s: Submission, at: int, units: int) -> str | None:
        overall = self._rows[ALL_TIME][s.players[at]]
        segments = _moved(overall.member, (s.segments and s.segments[at]) or {}).segments
        return self._score_in_windows(windows, s, at, units, overall.key or 0, segments)

    def _score_in_windows(
        self, windows: list[str], s: Submission, at: int, units: int, overall_key: int, segments: _Segments
    ) -> str | None:
        """Counts the event in each window that accepts it, and names the others. An error changes nothing."""
        rules, player, is_delta, moment = self._rules, s.players[at], s.is_delta[at], s.times[at]
        if (tie := s.ties[at]) is None:
            _, tie = self._codec.unpack(overall_key)
        updates: list[tuple[Row, int | None, Member]] = []
        missed, closed, version = [], [], s.versions[at] if s.versions else None
        for window in windows:
            row = self._rows[window][player]
            member = _in_segments(row.member, segments)
            if version is not None:
                if is_stale(member, version, is_delta):
                    continue
                member = _with_version(member, version)
            if window in self._caps:
                if member.attempts >= self._caps[window]:
                    missed.append(window)
                    continue
                member = replace(member, attempts=member.attempts + 1)
            if window == ROLLING:
                day = self._calendar.day_of(self._now if moment is None else moment)
                if day >= self._first_day:
                    days = rolling.since(member.days, self._first_day)
                    if version is not None and not is_delta and rules.keep == "latest":
                        days = rolling.without_values_after(days, day)  # The version overrules the time.
                    days = rolling.with_event(rules, days, day, is_delta, units, tie)
                    updates.append((row, rolling.key_over(rules, days), replace(member, days=days)))
                elif not s.backfill:
                    missed.append(window)
            elif (is_closed := self._changeset.is_closed(window)) and not s.backfill:
                missed.append(window)
            else:
                if is_closed:
                    closed.append(window)
                updates.append((row, rules.next_key(self._codec, row.key, is_delta, units, tie), member))
        if change := self._state.change:
            keys = [overall_key, *(key or 0 for _, key, _ in updates)]
            change.check_write(rules, keys, (member for _, _, member in updates))
        for row, key, member in updates:
            row.key, row.member = key, member
        self._backfilled.update(closed)
        return " ".join(missed) or None

    def _rate_limited(self, member: Member, lagged_from: int | None) -> Member:
        """A lagged event counts in its own minute. Only the player's latest minute has a count to check."""
        limit = self._state.bounds.events_per_minute
        minute = (self._now if lagged_from is None else min(lagged_from, self._now)) // 60
        if limit is None or (lagged_from is not None and minute < member.minute):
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
                row.key, row.member = (
                    None,
                    replace(row.member.without_metadata(), segments=(), left=(), days=()),
                )

    def _commit(self) -> Commits:
        seating = Seating(self._session, self._changeset, (p for s in self._submissions for p in s.players))
        commits = self._changeset.commit(store_all_time=partial(self._store, ranked_key=self._ranked_key))
        seating.finish()
        for entry, detail in self._backfills:
            entry.record(self._session, self._state.name, detail)
        return commits

    def _ranked_key(self, player: str) -> int | None:
        row = self._rows[ALL_TIME][player]
        return None if row.member.banned else row.key


def is_stale(member: Member, version: int, is_delta: bool) -> bool:
    """Deltas add up to the same in any order, so none is stale."""
    return not is_delta and member.version is not None and version <= member.version


def _with_version(member: Member, version: int) -> Member:
    return replace(member, version=max(version, member.version or 0))


def _moved(member: Member, named: dict[str, str]) -> Member:
    """Each named key replaces the player's segment of that key. An empty value takes them out of it."""
    kept = [segment for segment in member.segments if segment.partition("=")[0] not in named]
    segments = tuple(sorted([*kept, *(f"{key}={value}" for key, value in named.items() if value)]))
    check_segment_count(len(segments))
    return _in_segments(member, segments)


def _in_segments(member: Member, segments: _Segments) -> Member:
    if segments == member.segments:
        return member
    return replace(member, segments=segments, left=tuple(s for s in member.segments if s not in segments))

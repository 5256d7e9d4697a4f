"""Plays events that reach further than one score: into windows, segments, bounds or a ban."""

from collections import defaultdict

from msgspec.structs import replace

from coordinator import audit, clock
from coordinator.commits import Commits
from coordinator.ledger import Session
from coordinator.moderation.bounds import NO_BOUNDS
from coordinator.scoring import PlainScoring, Scoring
from coordinator.state import BoardState, existing
from coordinator.submissions import Submission
from coordinator.views import rolling
from coordinator.views.calendar import ROLLING, check_event_time
from coordinator.views.draft import ALL_TIME, Draft
from coordinator.views.records import NOBODY, Member
from shardboard.columns import ResultColumns
from shardboard.errors import OutOfRangeError, ResourceExhaustedError
from shardboard.segments import check_segment_count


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
        self._first_day = self._calendar.first_rolling_day(self._now)
        self._windows: dict[int | None, list[str]] = {None: self._calendar.current_windows(self._now)}
        self._backfilled: set[str] = set()
        players = defaultdict[str, set[str]](set, {ALL_TIME: set()})
        for s in submissions:
            for player, units, moment in zip(s.players, s.units, s.times, strict=True):
                if player:
                    players[ALL_TIME].add(player)
                    windows = (
                        self._calendar.open_windows(self._now) if units is None else self._windows_at(moment)
                    )
                    for window in windows:
                        players[window].add(player)
        self._draft = Draft(session, state, self._now)
        self._draft.load(players)
        self._rows = self._draft.rows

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
        rules, codec, is_delta, moment, tie = (
            self._rules,
            self._codec,
            s.is_delta[at],
            s.times[at],
            s.ties[at],
        )
        overall = self._rows[ALL_TIME][player]
        member = overall.member
        if moment is not None and self._windows[None]:
            check_event_time(moment, self._now)
        if self._has_bounds:
            self._state.bounds.check(rules, codec.unpack(overall.key or 0)[0], is_delta, units)
            member = member if s.backfill else self._counted(member)
        if s.segments and (named := s.segments[at]):
            member = _moved(member, named)
        key = rules.next_key(codec, overall.key, is_delta, units, tie)
        tie = codec.unpack(key)[1] if tie is None else tie

        played, missed, closed = [(overall, key, member)], list[str](), list[str]()
        for window in self._windows_at(moment):
            row = self._rows[window][player]
            its_member = row.member
            if its_member.segments != member.segments:
                its_member = replace(its_member, segments=member.segments)
            if window == ROLLING:
                day = self._calendar.day_of(self._now if moment is None else moment)
                if day < self._first_day:
                    missed += [] if s.backfill else [window]
                    continue
                days = rolling.with_event(
                    rules, rolling.since(its_member.days, self._first_day), day, is_delta, units, tie
                )
                played.append((row, rolling.key_over(rules, days) or 0, replace(its_member, days=days)))
                continue
            if self._draft.is_closed(window):
                (closed if s.backfill else missed).append(window)
                if not s.backfill:
                    continue
            played.append((row, rules.next_key(codec, row.key, is_delta, units, tie), its_member))
        for row, its_key, its_member in played:  # only now, when no window can refuse the event
            row.key, row.member = its_key, its_member
        self._backfilled.update(closed)
        return key, " ".join(missed) or None

    def _counted(self, member: Member) -> Member:
        limit, minute = self._state.bounds.events_per_minute, self._now // 60
        if limit is None:
            return member
        events = member.events if member.minute >= minute else 0
        if events >= limit:
            raise ResourceExhaustedError(f"the player has had this minute's {limit:,} events already")
        return replace(member, minute=max(minute, member.minute), events=events + 1)

    def _remove(self, player: str) -> None:
        for window in (ALL_TIME, *self._calendar.open_windows(self._now)):
            if not self._draft.is_closed(window):
                row = self._rows[window][player]
                row.key, row.member = None, replace(row.member, segments=(), days=())

    def _commit(self) -> Commits:
        return self._draft.commit()


def _moved(member: Member, named: dict[str, str]) -> Member:
    kept = [segment for segment in member.segments if segment.partition("=")[0] not in named]
    segments = tuple(sorted([*kept, *(f"{key}={value}" for key, value in named.items() if value)]))
    check_segment_count(len(segments))
    return member if segments == member.segments else replace(member, segments=segments)

"""Keeps, in each window, the metadata of the event that set the player's score."""

from msgspec.structs import replace

from coordinator.commit.changeset import ALL_TIME, Row
from coordinator.commit.scoring import Scored
from coordinator.commit.submissions import Submission
from coordinator.commit.view_scoring import ViewScoring, is_stale
from coordinator.model import rolling
from coordinator.model.calendar import ROLLING
from coordinator.model.commits import Commits
from coordinator.model.views import Member


class MetadataScoring(ViewScoring):
    """It also serves the events that have no metadata, since they must clear that of an earlier score."""

    def _commit(self) -> Commits:
        self._changeset.has_metadata = any(s.metadata for s in self._submissions)
        return super()._commit()

    def _score_event(self, s: Submission, at: int, player: str, units: int) -> Scored:
        overall = self._rows[ALL_TIME][player]
        old_key = overall.key
        key, missed, stale = super()._score_event(s, at, player, units)
        if not stale:
            self._note(overall, old_key, s, at)
        return key, missed, stale

    def _score_in_windows(
        self,
        windows: list[str],
        s: Submission,
        at: int,
        units: int,
        overall_key: int,
        segments: tuple[str, ...],
    ) -> str | None:
        rows = [self._rows[window][s.players[at]] for window in windows]
        before = [(row.key, row.member) for row in rows]
        missed = super()._score_in_windows(windows, s, at, units, overall_key, segments)
        version, missed_windows = s.versions[at] if s.versions else None, (missed or "").split()
        for window, row, (old_key, old_member) in zip(windows, rows, before, strict=True):
            if window in missed_windows or (
                version is not None and is_stale(old_member, version, s.is_delta[at])
            ):
                continue
            if window == ROLLING:
                self._note_in_day(row, old_member, s, at)
            else:
                self._note(row, old_key, s, at)
        return missed

    def _note(self, row: Row, old_key: int | None, s: Submission, at: int) -> None:
        metadata = self._metadata_of(s, at)
        if row.member.metadata != metadata and self._rules.sets_score(old_key, row.key, s.is_delta[at]):
            row.member = replace(row.member, metadata=metadata)

    def _note_in_day(self, row: Row, before: Member, s: Submission, at: int) -> None:
        """Any of the player's days may come to set their rolling score, once the earlier ones expire."""
        metadata, moment = self._metadata_of(s, at), s.times[at]
        if not (metadata or before.day_metadata):
            return
        day = self._calendar.day_of(self._now if moment is None else moment)
        by_day = dict(before.day_metadata)
        old_key, new_key = rolling.key_of_day(before.days, day), rolling.key_of_day(row.member.days, day)
        if new_key is not None and self._rules.sets_score(old_key, new_key, s.is_delta[at]):
            by_day[day] = metadata or ""
        setting_day = rolling.setting_day(self._rules, row.member.days) or 0
        kept = tuple(sorted((day, text) for day, text in by_day.items() if text and day >= setting_day))
        row.member = replace(row.member, day_metadata=kept)

    def _metadata_of(self, s: Submission, at: int) -> str | None:
        return s.metadata[at] if s.metadata else None

"""Checks a batch of events against a board's rules, before it is queued for the ledger."""

from collections.abc import Callable, Sized
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import asdict, replace

from coordinator.base import clock
from coordinator.base.actor import ACTOR
from coordinator.base.errors import drop_frames
from coordinator.model.numbers import parse_time, parse_units, unix_ms
from coordinator.model.rules import Rules
from shardboard.columns import EventColumns
from shardboard.errors import InvalidArgumentError, ShardboardError
from shardboard.events import check_id, id_errors
from shardboard.limits import MAX_BATCH, MAX_NUMBER_CHARS, MAX_VERSION
from shardboard.metadata import compact_metadata
from shardboard.segments import parse_segments

_NOT_INTEGER = str.maketrans("", "", "0123456789-")


class Submission(Struct):
    """Parallel lists with one item for each event. The items of an event in `errors` are placeholders."""

    players: list[str]
    units: list[int | None]
    """An event with None moves the player if it names segments, and otherwise removes the player."""
    is_delta: list[bool]
    event_ids: list[str]
    times: list[int | None]
    subscores: list[int | None]
    ties: list[int | None]
    errors: dict[int, ShardboardError]
    segments: list[dict[str, str] | None] = []
    """Empty if no event names any."""
    backfill: bool = False
    """Whether closed windows take the events. It is set for lagged events too."""
    actor: str | None = None
    versions: list[int | None] = []
    """Empty if no event has one."""
    if_absent: bool = False
    lagged: bool = False
    metadata: list[str | None] = []
    """Empty if no event has any."""
    standing: list[bool] = []
    """Empty if no event asks for its previous score and new standing."""
    rules: Rules | None = None
    """Those that it was checked against. None if it needs no rules."""
    under: Callable[[Rules], "Submission"] | None = None
    """Checks the same events against other rules, if the board's change before they are committed."""

    def part(self, first: int, end: int) -> "Submission":
        columns = {name: value[first:end] for name, value in asdict(self).items() if isinstance(value, list)}
        errors = {at - first: error for at, error in self.errors.items() if first <= at < end}
        return replace(
            self, under=lambda rules: self.fitted(rules).part(first, end), errors=errors, **columns
        )

    def pick(self, positions: list[int]) -> "Submission":
        columns = {
            name: [value[at] for at in positions]
            for name, value in asdict(self).items()
            if value and isinstance(value, list)
        }
        errors = {new: self.errors[at] for new, at in enumerate(positions) if at in self.errors}
        return replace(self, under=lambda rules: self.fitted(rules).pick(positions), errors=errors, **columns)

    def fits(self, rules: Rules) -> bool:
        return self.rules is None or self.rules == rules

    def fitted(self, rules: Rules) -> "Submission":
        return self if self.fits(rules) or not self.under else replace(self.under(rules), actor=self.actor)

    @property
    def has_only_values(self) -> bool:
        """Whether the batch has no deltas, removals, refused events or event ids."""
        return not (self.errors or any(self.is_delta) or any(self.event_ids) or None in self.units)


def removal(player: str) -> Submission:
    check_id(player)
    return Submission([player], [None], [False], [""], [None], [None], [None], {})


def check_batch_size(count: int) -> None:
    if count > MAX_BATCH:
        raise InvalidArgumentError(f"a batch holds at most {MAX_BATCH:,} items, not {count:,}")


def parse_events(rules: Rules, events: EventColumns) -> Submission:
    count = len(events.player_ids)
    check_batch_size(count)
    optional: tuple[Sized, ...] = (
        events.event_ids,
        events.times,
        events.subscores,
        events.segments,
        events.versions,
    )
    optional += (events.metadata, events.standing)
    if {len(events.amounts), len(events.is_delta), *(len(c) for c in optional if c)} != {count}:
        raise InvalidArgumentError("the columns of a batch must be equally long")

    errors: dict[int, ShardboardError] = dict(id_errors(events.player_ids))
    event_ids = events.event_ids or [""] * count
    if events.event_ids:
        errors = id_errors([event_id or "-" for event_id in event_ids], "event_id") | errors
    if any(events.is_delta) and not all(event_ids):
        for at in range(count):
            if events.is_delta[at] and not event_ids[at]:
                errors.setdefault(at, InvalidArgumentError("a delta needs an event_id, to count only once"))

    units = _parse_amounts(rules, events, errors)
    if events.if_absent and (any(events.is_delta) or None in units):
        for at in range(count):
            if events.is_delta[at] or units[at] is None:
                errors.setdefault(at, InvalidArgumentError("if_absent takes only values"))
    submission = Submission(
        events.player_ids,
        units,
        events.is_delta,
        event_ids,
        [None] * count,
        [None] * count,
        [0] * count,
        errors,
        _parse_segments(events.segments, errors),
        events.backfill or events.lagged,
        ACTOR.get(),
        _parse_versions(events.versions, units, errors) if events.versions else [],
        events.if_absent,
        events.lagged and not events.backfill,
        _parse_metadata(events.metadata, units, errors) if any(events.metadata) else [],
        events.standing,
        rules=rules,
        under=partial(parse_events, events=events),
    )
    if events.times or events.subscores or rules.ties != "shared":
        _parse_ties(rules, events, submission)
    if errors:
        for error in errors.values():
            drop_frames(error)
        submission.players = ["" if at in errors else player for at, player in enumerate(events.player_ids)]
        submission.event_ids = ["" if at in errors else event_id for at, event_id in enumerate(event_ids)]
    return submission


def _parse_amounts(
    rules: Rules, events: EventColumns, errors: dict[int, ShardboardError]
) -> list[int | None]:
    amounts = events.amounts
    plain = not "".join(amounts).translate(_NOT_INTEGER)
    if amounts and plain and max(map(len, amounts)) <= MAX_NUMBER_CHARS:
        with suppress(ValueError):
            whole, scale = list(map(int, amounts)), 10**rules.decimals
            if rules.decimals:
                whole = [number * scale for number in whole]
            if max(max(whole), -min(whole)) <= rules.max_units:
                return list(whole)
    units: list[int | None] = [0] * len(amounts)
    for at, (amount, is_delta) in enumerate(zip(amounts, events.is_delta, strict=True)):
        if not (amount or is_delta) and events.segments and events.segments[at]:
            units[at] = None
            continue
        try:
            parsed = parse_units(amount, rules.decimals, "delta" if is_delta else "value")
            units[at] = parsed if is_delta else rules.checked(parsed, "value")
        except ShardboardError as error:
            errors.setdefault(at, error)
    return units


def _parse_segments(texts: list[str], errors: dict[int, ShardboardError]) -> list[dict[str, str] | None]:
    parsed: dict[str, dict[str, str]] = {}
    for at, text in enumerate(texts):
        if text and text not in parsed:
            try:
                parsed[text] = parse_segments(text)
            except ShardboardError as error:
                errors.setdefault(at, error)
    return list(map(parsed.get, texts)) if parsed else []


def _parse_versions(
    texts: list[str], units: list[int | None], errors: dict[int, ShardboardError]
) -> list[int | None]:
    versions: list[int | None] = [None] * len(texts)
    for at, text in enumerate(texts):
        if not text:
            continue
        is_whole = text.isascii() and text.isdigit() and len(text) <= MAX_NUMBER_CHARS
        if not is_whole or (version := int(text)) > MAX_VERSION:
            errors.setdefault(at, InvalidArgumentError("version must be a whole number from 0 to 2^63 - 1"))
        elif units[at] is None:
            errors.setdefault(at, InvalidArgumentError("a move happens now, and takes no version"))
        else:
            versions[at] = version
    return versions


def _parse_metadata(
    texts: list[str], units: list[int | None], errors: dict[int, ShardboardError]
) -> list[str | None]:
    metadata: list[str | None] = [None] * len(texts)
    for at, text in enumerate(texts):
        try:
            if text and units[at] is None:
                raise InvalidArgumentError("a move sets no score, and takes no metadata")
            metadata[at] = compact_metadata(text) if text else None
        except ShardboardError as error:
            errors.setdefault(at, error)
    return metadata


def _parse_ties(rules: Rules, events: EventColumns, submission: Submission) -> None:
    now, absent = clock.now(), [""] * len(events.player_ids)
    now_ms = clock.now_ms() if rules.tie_resolution == "ms" else 1_000 * now
    for at, (given_time, given_subscore) in enumerate(
        zip(events.times or absent, events.subscores or absent, strict=True)
    ):
        try:
            if submission.units[at] is None and (given_time or given_subscore):
                raise InvalidArgumentError("a move happens now, and takes no time or subscore")
            time_ms = now_ms
            if given_time:
                time_ms = unix_ms(parse_time(given_time))
                submission.times[at] = time_ms // 1_000
            if given_subscore and rules.ties != "subscore":
                raise InvalidArgumentError("a subscore needs a board whose ties are subscore")
            if rules.ties == "earliest":
                submission.ties[at] = rules.tie_of_time(time_ms, now)
            elif given_subscore:
                subscore = submission.subscores[at] = parse_units(given_subscore, 0, "subscore")
                submission.ties[at] = rules.tie_of_subscore(subscore)
            elif rules.ties == "subscore" and submission.units[at] is not None:
                if not events.is_delta[at]:
                    raise InvalidArgumentError("a value on this board needs a subscore")
                submission.ties[at] = None
        except ShardboardError as error:
            submission.errors.setdefault(at, error)

"""Splits a batch whose players are not all free, and joins the results of its two parts."""

from collections.abc import Container
from typing import NamedTuple

from coordinator.commit.submissions import Submission
from shardboard.columns import ResultColumns


class Deferred(NamedTuple):
    positions: list[int]
    """Where its events were in the whole batch."""
    submission: Submission


def split(whole: Submission, busy: Container[str]) -> tuple[Submission, Deferred | None]:
    """Returns the events that can be scored now, and the others. Both keep their order."""
    later = [at for at, player in enumerate(whole.players) if player in busy]
    if not later:
        return whole, None
    now = [at for at, player in enumerate(whole.players) if player not in busy]
    return whole.pick(now), Deferred(later, whole.pick(later))


def join(first: ResultColumns, later: ResultColumns, deferred: Deferred) -> ResultColumns:
    first.share_decimals(later)
    size, taken = len(first.score_units) + len(later.score_units), set(deferred.positions)
    whole = ResultColumns(
        decimals=first.decimals, score_units=[0] * size, visible=first.visible and later.visible
    )
    for part, places in (first, [at for at in range(size) if at not in taken]), (later, deferred.positions):
        for at, units in zip(places, part.score_units, strict=True):
            whole.score_units[at] = units
        whole.duplicates = sorted([*whole.duplicates, *(places[at] for at in part.duplicates)])
        whole.scoreless = sorted([*whole.scoreless, *(places[at] for at in part.scoreless)])
        whole.banned = sorted([*whole.banned, *(places[at] for at in part.banned)])
        whole.held = sorted([*whole.held, *(places[at] for at in part.held)])
        whole.stale = sorted([*whole.stale, *(places[at] for at in part.stale)])
        whole.skipped = sorted([*whole.skipped, *(places[at] for at in part.skipped)])
        whole.missed |= {places[at]: windows for at, windows in part.missed.items()}
        whole.errors |= {places[at]: error for at, error in part.errors.items()}
        whole.previous_units |= {places[at]: units for at, units in part.previous_units.items()}
    return whole

"""`shardboard-bench review`: how many honest events review flags. It needs no server, and times nothing."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import Annotated

import typer
from msgspec import Struct

from bench.counts import parse_count
from bench.journal import Journal
from bench.options import JsonFile
from bench.population import DISTRIBUTIONS, Population, player_ids
from coordinator.cli.common import CommandError
from coordinator.model.review import Sample, SampleRecord, checked_review, size_of
from shardboard.types import Order, Review


class Flagged(Struct, frozen=True, kw_only=True):
    factor: float
    events: int
    judged: int
    """The events that came once there was enough history."""
    flagged: int
    usual: float | None
    """At the end."""

    def line(self) -> str:
        if self.usual is None:
            return f"factor {self.factor:g}: {self.events:,} events are not enough history"
        share = f"{self.flagged:,} of {self.judged:,} flagged ({self.flagged / max(1, self.judged):.3%})"
        decimals = 0 if abs(self.usual) >= 100 else 2
        return f"factor {self.factor:g}: {share}; the usual ends at {self.usual:,.{decimals}f}"


def review_command(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="A CSV file of honest events. Default: each generated distribution."
        ),
    ] = None,
    player: Annotated[str, typer.Option(metavar="COL", help="The file's column of player ids.")] = "player",
    score: Annotated[str, typer.Option(metavar="COL", help="Its column of amounts.")] = "score",
    time: Annotated[str | None, typer.Option(metavar="COL", help="A column to sort it by, as text.")] = None,
    add: Annotated[bool, typer.Option("--add", help="The amounts are deltas, and not values.")] = False,
    order: Annotated[Order, typer.Option(help="With `asc`, a lower value is better.")] = "desc",
    factor: Annotated[list[float] | None, typer.Option(help="Repeatable. Default: 3, 10 and 100.")] = None,
    events: Annotated[str, typer.Option(metavar="COUNT", help="How many to generate, one a player.")] = "1M",
    json_file: JsonFile = None,
) -> None:
    """Count the false flags that review raises on a file of honest events, or on generated ones."""
    factors = [checked_review(Review(factor=each)).factor for each in factor or (3, 10, 100)]
    journal = Journal(json_file, "review", {"file": file and str(file), "add": add, "order": order})

    def report(name: str, streams: Iterable[Iterable[tuple[str, float]]]) -> None:
        counts = [count_flags(s, f, is_delta=add, order=order) for s, f in zip(streams, factors, strict=True)]
        journal.add(name, counts, *(count.line() for count in counts))

    if file:
        report(file.name, [_read(file, player, score, time)] * len(factors))
    else:
        for name in DISTRIBUTIONS:
            report(name, (generated(Population(parse_count(events), name)) for _ in factors))
    journal.finish(checked=False)


def count_flags(
    events: Iterable[tuple[str, float]], factor: float, *, is_delta: bool, order: Order
) -> Flagged:
    """Judges the events in order, as a new board does if no admin clears anyone."""
    sample, players = Sample(SampleRecord(), of_deltas=is_delta), set[str]()
    total = judged = flagged = 0
    for player, amount in events:
        total, judged = total + 1, judged + (sample.usual is not None)
        if sample.excess(size := size_of(amount, is_delta, order), factor):
            flagged += 1
            if player not in players:
                players.add(player)
                sample.note_flagged_player()
        else:
            sample.add(player, size)
    usual = None if sample.usual is None else size_of(sample.usual, is_delta, order)
    return Flagged(factor=factor, events=total, judged=judged, flagged=flagged, usual=usual)


def generated(population: Population) -> Iterator[tuple[str, float]]:
    return chain.from_iterable(
        zip(player_ids(chunk), population.scores(chunk).tolist(), strict=True)
        for chunk in population.chunks()
    )


def _read(file: Path, player: str, score: str, time: str | None) -> list[tuple[str, float]]:
    with file.open(newline="", encoding="utf-8-sig") as text:
        reader, rows = csv.DictReader(text, restval=""), []
        for column in filter(None, (player, score, time)):
            if column not in (reader.fieldnames or ()):
                raise CommandError(f"{file} has no column {column!r} among {reader.fieldnames}")
        for row in reader:
            rows.append((row[time] if time else "", row[player], _amount(row[score], reader.line_num)))
    rows.sort(key=lambda row: row[0])
    return [(who, amount) for _, who, amount in rows]


def _amount(cell: str, line: int) -> float:
    try:
        if isfinite(amount := float(cell)):
            return amount
    except ValueError:
        pass
    raise CommandError(f"line {line}: {cell!r:.40} is not a number")

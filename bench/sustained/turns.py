"""The steps by which a baseline build, and then this one, write to one aged ledger."""

import asyncio
import os
from time import perf_counter, time

from bench.builds import THIS_BUILD, Build
from bench.journal import Journal
from bench.stack import Stack
from bench.subject import Subject
from bench.sustained import aging, phases
from bench.sustained.phases import Rates, Sustained

DISK_BYTES_PER_EVENT = 200
_AGING_EVENTS_PER_S = 20_000


async def age(subject: Subject, build: Build, events: int, journal: Journal) -> bool:
    """Adds events in the ledger's format, and has `build` serve it. Returns whether they are in one table.

    The events of such a table must be replaced, by another call of this, once this build has upgraded it.
    """
    started = perf_counter()
    async with subject.stack.stopped(build) as path:
        has_table = aging.has_table_of_events(path)
        (aging.fill_table if has_table else aging.fill_players)(path, subject.population, events)
        os.sync()
    seconds = perf_counter() - started
    name = "aging" if build is THIS_BUILD else "baseline aging"
    journal.add(name, {"seconds": seconds}, f"{events:,} events added to the ledger in {seconds:,.1f} s")
    return has_table


async def baseline_writes(
    subject: Subject, build: Build, journal: Journal, seconds: float, *, has_table: bool
) -> Sustained:
    if has_table:
        # In the long run as many events expire as arrive. Expiring one costs at most as much as storing it,
        # so half of the rate without expiry is a low guess, which favours the baseline.
        per_s = int(await subject.writes(random_ids=True).per_s(seconds / 8)) // 2 + 1
        length_s = int(phases.length_s(seconds)) + 1
        start = int(time()) + per_s * length_s // _AGING_EVENTS_PER_S + 3
        async with subject.stack.stopped(build) as path:
            aging.expire_from_table(path, subject.population, per_s, start, length_s)
            os.sync()
        await asyncio.sleep(start - time())
        journal.add("baseline expires", per_s, f"{per_s:,} events/s")
    return await phases.shardboard(subject, seconds)


async def upgrade(stack: Stack, journal: Journal) -> None:
    """Has this build serve the ledger that the baseline wrote."""
    async with stack.stopped(THIS_BUILD) as path:
        aging.checkpoint(path)
        before_bytes, started = stack.ledger_bytes(), perf_counter()
    seconds, added_bytes = perf_counter() - started, stack.ledger_bytes() - before_bytes
    line = f"this build served the ledger after {seconds:.1f} s, with {added_bytes:,} bytes more disk"
    journal.add("upgrade", {"seconds": seconds, "added_bytes": added_bytes}, line)


def report_ratios(journal: Journal, name: str, ours: Rates, baselines: dict[str, Rates]) -> None:
    worst_per_s = min(ours.slices_per_s)
    ratios = {other: (ours.mean / its.mean, worst_per_s / its.mean) for other, its in baselines.items()}
    lines = (
        f"{mean:.2f}x {other}; in its worst 10 s {worst:.2f}x" for other, (mean, worst) in ratios.items()
    )
    journal.add(name, ratios, *lines)

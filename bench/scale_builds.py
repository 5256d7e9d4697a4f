"""The phases of `scale` that a baseline build and this one both go through, on the same board."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, cast

from bench.builds import THIS_BUILD, Build
from bench.busy_reads import PHASES, measure_phase
from bench.journal import Journal
from bench.load import settle
from bench.rank_sources import warm_up
from bench.rising import RisingChecks
from bench.scale_options import ScaleOptions
from bench.subject import Subject
from bench.sustained import phases, turns
from bench.sustained.phases import Sustained

_BASELINE = "baseline "
_REST_LIMIT_S = 60.0


class ScaleRun:
    """A loaded board, which is too costly to lose to one phase's failure."""

    def __init__(self, subject: Subject, options: ScaleOptions, journal: Journal) -> None:
        self._subject = subject
        self._options = options
        self._journal = journal
        self.checks = RisingChecks(subject.population)

    @asynccontextmanager
    async def phase(self, name: str) -> AsyncIterator[None]:
        """Reports a failure and goes on, with a new coordinator if the last one has gone."""
        with self._journal.attempt(f"restart before {name}"):
            await self._subject.stack.revive()
        with self._journal.attempt(name):
            yield

    async def measure_baseline(self, build: Build) -> bool:
        """Leaves this build serving the ledger. Returns whether that has no events in this build's format."""
        subject, options, journal, has_table = self._subject, self._options, self._journal, True
        if options.events:
            async with self.phase("baseline aging"):
                has_table = await turns.age(subject, build, options.events, journal)
        await self._busy_reads(_BASELINE)
        if options.events:
            async with self.phase("baseline sustained"):
                theirs = await turns.baseline_writes(
                    subject, build, journal, options.sustained_seconds, has_table=has_table
                )
                await self._report_sustained("baseline sustained", theirs)
        async with self.phase("upgrade"):
            await turns.upgrade(subject.stack, journal)
            await settle(subject.stack.client, subject.board)
            self.checks.add("upgrade", await subject.sample(), subject.population)
        return has_table

    async def measure_this_build(self, *, needs_aging: bool) -> None:
        subject, options, journal = self._subject, self._options, self._journal
        if options.events and needs_aging:
            async with self.phase("aging"):
                await turns.age(subject, THIS_BUILD, options.events, journal)
        await self._busy_reads("")
        if options.events:
            async with self.phase("sustained"):
                ours = await phases.shardboard(subject, options.sustained_seconds)
                await self._report_sustained("sustained", ours)
                if isinstance(theirs := journal.results.get("baseline sustained"), Sustained):
                    turns.report_ratios(
                        journal, "sustained ratio", ours.peak, {"the baseline build": theirs.peak}
                    )

    async def _busy_reads(self, prefix: str) -> None:
        subject, options, journal = self._subject, self._options, self._journal
        if not options.reads_under_writes:
            return
        async with self.phase(f"{prefix}warm-up"):
            await warm_up(subject, journal, f"{prefix}warm-up", options.warm_up_s)
            if prefix == _BASELINE:
                with suppress(TimeoutError):  # Work that is left from its start must not count against it.
                    await asyncio.wait_for(subject.stack.await_freed(), _REST_LIMIT_S)
        for phase in PHASES:
            name = prefix + phase.name
            async with self.phase(name):
                await measure_phase(
                    phase, name, subject, self.checks, journal, options.busy_writes, options.seconds
                )
            ours, theirs = (cast(Any, journal.results.get(each + phase.name)) for each in ("", _BASELINE))
            if ours and theirs:
                ratio = ours["per_s"] / theirs["per_s"]
                journal.add(f"{name} ratio", ratio, f"{ratio:.2f}x the baseline build, {phase.sent_as}")

    async def _report_sustained(self, name: str, result: Sustained) -> None:
        self._journal.add(name, result, *result.lines())
        self.checks.add(name, await self._subject.sample(), self._subject.population)

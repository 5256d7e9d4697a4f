"""Stops a real coordinator at a chosen moment, by wrapping its calls to Redis and to the ledger."""

import asyncio

import msgspec

from coordinator import Coordinator
from shardboard import UnavailableError
from sharding.shards import Condition


def tuned(settings, **changes):
    return Coordinator(settings.model_copy(update=changes))


class Steps:
    """Awaits `on_step(name)` each time that a coordinator has changed the ledger or Redis, one at a time.

    A trip to several shards is two steps, as a crash can let only some of it arrive. Reads and lease
    renewals are none. So "just before a step" is the same state as "just after the one before".
    """

    def __init__(self, coordinator, on_step):
        self.dead = False
        self._on_step, self._reactions = on_step, []
        self._turn = asyncio.Lock()
        ledger, link = coordinator._context.ledger, coordinator._context.link
        self._real_write, ledger.write = ledger.write, self._write
        self._real_run, link.run = link.run, self._run

    def _check_alive(self):
        if self.dead:
            raise UnavailableError("this coordinator has died")

    async def _step(self, name):
        self._check_alive()
        if self._on_step:
            # Shielded, so that a coordinator that gives up a call does not cut the test's work short.
            self._reactions.append(asyncio.ensure_future(self._react(self._on_step, name)))
            await asyncio.shield(self._reactions[-1])
        self._check_alive()

    async def _react(self, on_step, name):
        async with self._turn:
            await on_step(name)

    async def stop(self):
        """Waits for the calls of `on_step` that are under way, and makes no more."""
        self._on_step = None
        await asyncio.gather(*self._reactions)

    async def _write(self, work, lane=None):
        def watched(session):
            self._check_alive()
            before = _records(session)
            return work(session), _records(session) != before

        result, changed = await self._real_write(watched, lane)
        if changed:
            await self._step("ledger")
        return result

    async def _run(self, calls):
        self._check_alive()
        if all(b"no-writes" in call.script.source.partition(b"\n")[0] for call in calls):
            return await self._real_run(calls)
        half, results = len(calls) // 2, []
        if half:
            results += await self._real_run(calls[:half])
            await self._step("some shards")
        results += await self._real_run(calls[half:])
        await self._step("shards")
        return results


def _records(session):
    return [(b.revision, [lease.holder for lease in session.leases(b.id)]) for b in session.boards()]


class Crash(Steps):
    """Death `after` so many steps, or at the first one `when` a check holds. Not even clean-up follows."""

    def __init__(self, coordinator, after=None, when=None):
        super().__init__(coordinator, self._count)
        self.steps = []
        self._after, self._when = after, when
        self._died = asyncio.Event()

    async def _count(self, name):
        self.steps.append(name)
        if len(self.steps) == self._after or (self._when and await self._when()):
            self.dead = True
            self._died.set()

    async def during(self, job):
        """Runs the job until it ends or the coordinator dies. Returns whether it died."""
        tasks = [asyncio.ensure_future(job), asyncio.ensure_future(self._died.wait())]
        await asyncio.wait(tasks, timeout=60, return_when=asyncio.FIRST_COMPLETED)
        try:
            if not self.dead:
                self._after = None
                tasks[0].result()
            return self.dead
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


class Pause(Steps):
    """Freezes a coordinator after so many steps, as a stopped process is. Its leases run out."""

    def __init__(self, coordinator, after):
        super().__init__(coordinator, self._count)
        self.began = asyncio.Event()
        self._remaining = after
        self._job_may_go, self._ledger_may_go = asyncio.Event(), asyncio.Event()

    async def _count(self, _):
        self._remaining -= 1
        if not self._remaining:
            self.began.set()
            await self._job_may_go.wait()

    async def _run(self, calls):
        if self.began.is_set():
            await self._job_may_go.wait()
        return await super()._run(calls)

    async def _write(self, work, lane=None):
        if self.began.is_set():
            await self._ledger_may_go.wait()
        return await super()._write(work, lane)

    async def end(self):
        """The job gets a head start, to do its worst in Redis before it learns that its lease is gone."""
        self._remaining = -1
        self._job_may_go.set()
        await asyncio.sleep(0.05)
        self._ledger_may_go.set()


def bar_from_jobs(coordinator):
    """The coordinator wins no lease, and so leaves moves and builds to others."""
    ledger = coordinator._context.ledger
    real_write = ledger.write

    async def write(work, lane=None):
        def without_leases(session):
            session.take_lease = lambda *_: False
            return work(session)

        return await real_write(without_leases, lane)

    ledger.write = write


class OldMap:
    """Holds back a coordinator's news from the ledger until a shard refuses one of its calls."""

    def __init__(self, coordinator):
        self.refusals = set()
        self._refused = asyncio.Event()
        ledger, link = coordinator._context.ledger, coordinator._context.link
        self._real_read, ledger.read = ledger.read, self._read
        self._real_run, link.run = link.run, self._run

    async def _read(self, work):
        await self._refused.wait()
        return await self._real_read(work)

    async def _run(self, calls):
        results = await self._real_run(calls)
        self.refusals |= {Condition(msgspec.msgpack.decode(result)[0]) for result in results} - {Condition.OK}
        if self.refusals:
            self._refused.set()
        return results

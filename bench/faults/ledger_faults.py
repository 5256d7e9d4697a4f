"""Faults in the ledger, and on the way to it."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from bench.faults.proxy import Proxy
from bench.faults.rig import Rig
from bench.faults.scene import LANDING_S, Meanwhile, Scene, comes_true
from coordinator.ledger import Session

# Each outage lasts for longer than a coordinator may trust its view of the ledger.
_OUTAGE_S = 1.2, 3.0


async def ledger_crash(scene: Scene, meanwhile: Meanwhile) -> bool:
    """An immediate shutdown of PostgreSQL just after a commit, and a restart through crash recovery."""
    traffic = scene.any_board()
    await traffic.write(scene.rng.choice(scene.rig.hasty.writers), traffic.new_batch())
    await asyncio.to_thread(scene.rig.postgres.crash)
    await asyncio.gather(meanwhile(), scene.linger(0, 1.5))
    await asyncio.to_thread(scene.rig.postgres.start)
    return True


async def ledger_cut_off(scene: Scene, meanwhile: Meanwhile) -> bool:
    """Some coordinators lose their connections to PostgreSQL, and are refused new ones."""
    proxies = _some_proxies(scene)
    with ExitStack() as outage:
        for proxy in proxies:
            outage.enter_context(proxy.cut())
        return await _is_felt(scene, meanwhile, proxies)


async def ledger_partition(scene: Scene, meanwhile: Meanwhile) -> bool:
    """Nothing passes between some coordinators and PostgreSQL, and no connection is closed."""
    proxies = _some_proxies(scene)
    with ExitStack() as outage:
        for proxy in proxies:
            outage.enter_context(proxy.silenced())
        return await _is_felt(scene, meanwhile, proxies)


async def ledger_hang(scene: Scene, meanwhile: Meanwhile) -> bool:
    """SIGSTOP of every PostgreSQL process, or another program that holds SQLite's write lock."""
    traffic = scene.any_board()
    async with _hung(scene.rig):
        writing = asyncio.create_task(
            traffic.write(scene.rng.choice(scene.rig.hasty.writers), traffic.new_batch())
        )
        await asyncio.gather(meanwhile(), scene.linger(*_OUTAGE_S))
        got_through = writing.done() and writing.result()
    await writing
    return not got_through


def _some_proxies(scene: Scene) -> list[Proxy]:
    return scene.rng.sample(scene.rig.proxies, scene.rng.randint(1, len(scene.rig.proxies)))


async def _is_felt(scene: Scene, meanwhile: Meanwhile, proxies: list[Proxy]) -> bool:
    before = sum(proxy.hindered for proxy in proxies)
    await asyncio.gather(meanwhile(), scene.linger(*_OUTAGE_S))
    return await comes_true(lambda: sum(proxy.hindered for proxy in proxies) > before, _OUTAGE_S[1])


@asynccontextmanager
async def _hung(rig: Rig) -> AsyncIterator[None]:
    if rig.ledger.kind == "postgresql":
        with rig.postgres.paused():
            yield
        return
    locked, released = threading.Event(), threading.Event()

    def hold(_: Session) -> None:
        locked.set()
        released.wait()

    holding = asyncio.create_task(rig.ledger.write(hold))
    try:
        await comes_true(locked.is_set, LANDING_S)
        yield
    finally:
        released.set()
        await holding

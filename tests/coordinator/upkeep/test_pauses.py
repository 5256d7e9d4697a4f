"""A coordinator that stalls, loses its lease and then carries on does no harm."""

import asyncio
from itertools import count

import pytest

from coordinator import Coordinator
from tests.support.boards import BOARD, add_points, assert_sound, skewed, until_idle
from tests.support.faults import Pause, tuned
from tests.support.model import assert_agrees, eventually
from tests.support.nodes import everywhere


async def reshard(api):
    await api.reshard(BOARD, shards=2)


async def rebalance(api):
    await api.rebalance(BOARD)


@pytest.mark.parametrize("job", [reshard, rebalance])
async def test_a_job_that_wakes_up_after_another_finished_it_does_no_harm(settings, cluster, tmp_path, job):
    for step in count(1):
        everywhere(cluster, "FLUSHALL")
        shared = settings.model_copy(update={"ledger_url": f"sqlite:///{tmp_path}/{step}.db"})
        async with tuned(shared, lease_s=0.1) as sleeper:
            scores = await skewed(sleeper, 0)
            await until_idle(sleeper)
            pause = Pause(sleeper, after=step)
            running = asyncio.create_task(job(sleeper))
            running.add_done_callback(lambda _, pause=pause: pause.began.set())
            await pause.began.wait()
            if running.done():
                await pause.end()
                await running
                break
            async with Coordinator(shared) as heir:
                try:
                    await until_idle(heir)
                    await add_points(heir, scores, step)
                finally:
                    await pause.end()
                await running
                await assert_agrees(heir, BOARD, scores)
                await assert_agrees(sleeper, BOARD, scores)
                await eventually(lambda heir=heir, scores=scores: assert_sound(heir, cluster, scores))
    assert step > 8

"""A board's status covers the jobs on its sharded views."""

import asyncio

import pytest

from shardboard import Progress
from sharding import lifecycle
from tests.support.server import until

pytestmark = pytest.mark.usefixtures("tiny_views")


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"view_shard_players": 30})


@pytest.mark.parametrize("job", ["reshard", "rebuild"])
async def test_a_job_is_listed_until_the_last_view_is_done(coordinator, create, monkeypatch, job):
    async def publish_when_allowed(*arguments):
        await allowed.acquire()
        await publish(*arguments)

    async def jobs(board="b"):
        return (await coordinator.board_status(board)).jobs

    async def is_settled():
        states = await coordinator._context.ledger.read(lambda session: session.boards())
        return [state.active.shards for state in states] == [4] * 3 and not await jobs()

    async def only_the_view_is_left():
        return await jobs() == (Progress(job=job, done=100, total=100, views=1),)

    await create({f"p{n}": n for n in range(100)}, season="one")
    await coordinator.create_board("other", shards=4)
    await until(is_settled)
    allowed, publish = asyncio.Semaphore(1), lifecycle.publish
    monkeypatch.setattr(lifecycle, "publish", publish_when_allowed)
    running = asyncio.create_task(
        coordinator.reshard("b", shards=2) if job == "reshard" else coordinator.rebuild("b")
    )
    await until(only_the_view_is_left)
    assert await jobs("other") == ()
    allowed.release()
    await running
    assert not any(each.views for each in await jobs())

"""Building a new generation beside the old one."""

from itertools import count

import pytest

from coordinator import Coordinator
from shardboard import FailedPreconditionError, ResourceExhaustedError
from tests.support.boards import BOARD, Traffic, add_points, assert_sound, filled, recorded, until_idle
from tests.support.faults import Crash, Steps, bar_from_jobs, tuned
from tests.support.model import assert_agrees
from tests.support.nodes import command, everywhere, generations, keys, limit_memory


@pytest.mark.parametrize(
    ("old", "new"), [("hash", "hash"), ("hash", "range"), ("range", "tiered"), ("tiered", "hash")]
)
async def test_another_coordinator_finishes_a_reshard_cut_short_at_any_step(
    settings, cluster, tmp_path, old, new
):
    async def whole_job(coordinator):
        await coordinator.reshard(BOARD, layout=new, shards=2)
        await until_idle(coordinator)

    stages = set()
    for step in count(1):
        everywhere(cluster, "FLUSHALL")
        shared = settings.model_copy(update={"ledger_url": f"sqlite:///{tmp_path}/{step}.db"})
        async with tuned(shared, lease_s=0.1) as doomed:
            scores = await filled(doomed, old)
            await until_idle(doomed)
            crash = Crash(doomed, after=step)
            if not await crash.during(whole_job(doomed)):
                break
            left = await recorded(doomed)
            stages.add("building" if left.building else "freeing" if left.fenced else "switched")
        async with Coordinator(shared) as heir:
            assert all(result.visible for result in await add_points(heir, scores, step))
            await assert_agrees(heir, BOARD, scores)
            await until_idle(heir)
            board = await heir.get_board(BOARD)
            assert (board.layout, board.shards) == (new, 2), crash.steps
            await assert_sound(heir, cluster, scores)
    assert stages == {"building", "switched", "freeing"}


async def test_a_coordinator_that_nobody_calls_takes_over_a_reshard(settings, cluster):
    async with tuned(settings, lease_s=0.1) as doomed:
        scores = await filled(doomed, "hash")
        await until_idle(doomed)
        assert await Crash(doomed, after=8).during(doomed.reshard(BOARD, shards=5))
        assert (await recorded(doomed)).building
    async with Coordinator(settings) as heir:
        await until_idle(heir)
        assert (await recorded(heir)).active.shards == 5
        await assert_sound(heir, cluster, scores)


async def test_no_call_fails_while_a_board_goes_through_every_layout(coordinator, settings, cluster):
    scores = await filled(coordinator, "hash", 2_000)
    shapes = [("range", 5), ("tiered", 2), ("range", 3), ("hash", 7), ("tiered", 4), ("hash", 1)]
    async with Coordinator(settings) as other, Traffic(coordinator, other, scores).flowing() as traffic:
        for layout, shards in shapes:
            board = await other.reshard(BOARD, layout=layout, shards=shards)
            assert (board.layout, board.shards) == (layout, shards)
            await traffic.more_rounds()
    await assert_sound(coordinator, cluster, scores)


async def test_a_reshard_takes_in_writes_that_land_between_its_steps(settings, cluster, layout):
    async with tuned(settings, lease_s=60) as builder:
        scores = await filled(builder, "hash")
        await until_idle(builder)
        async with Coordinator(settings) as writer:
            bar_from_jobs(writer)
            seeds, visible = count(), []

            async def write(step):
                if step != "ledger":
                    visible.extend(r.visible for r in await add_points(writer, scores, next(seeds)))
                    if scores.pop(leaver := f"p{next(seeds)}", None) is not None:
                        visible.append(await writer.remove(BOARD, leaver))

            steps = Steps(builder, write)
            await builder.reshard(BOARD, layout=layout, shards=4)
            await until_idle(builder)
            await steps.stop()
            await assert_sound(writer, cluster, scores)
    assert len(visible) >= 300
    assert all(visible)


async def test_a_reshard_starts_again_when_its_new_shards_are_flushed(coordinator, cluster, layout):
    scores = await filled(coordinator, "hash")
    await until_idle(coordinator)
    old, flushed = generations(cluster), []

    async def flush_once(step):
        if step == "shards" and not flushed and generations(cluster) != old:
            flushed.append(command(cluster.addresses[1], "FLUSHALL"))

    Steps(coordinator, flush_once)
    assert (await coordinator.reshard(BOARD, layout=layout, shards=6)).shards == 6
    assert flushed
    await assert_sound(coordinator, cluster, scores)


async def test_a_reshard_is_refused_up_front_without_room_for_both_generations(coordinator, cluster):
    scores = await filled(coordinator, "tiered", 20_000)
    before = keys(cluster)
    limit_memory(cluster.addresses[2], 200_000)

    with pytest.raises(ResourceExhaustedError, match=f"both generations: Redis at {cluster.addresses[2]}"):
        await coordinator.reshard(BOARD, layout="hash")

    state = await recorded(coordinator)
    assert (state.active.layout, state.building, state.retired) == ("tiered", None, ())
    assert keys(cluster) == before
    assert (await coordinator.top(BOARD, 1)).entries[0].score == max(scores.values())


async def test_a_reshard_that_runs_out_of_memory_is_given_up_and_freed(coordinator, cluster, layout):
    scores = await filled(coordinator, "hash")
    await until_idle(coordinator)
    old = generations(cluster)

    async def fill_up(step):
        if step == "shards" and generations(cluster) != old:
            command(cluster.addresses[0], "CONFIG", "SET", "maxmemory", 1)

    Steps(coordinator, fill_up)
    with pytest.raises(ResourceExhaustedError, match="given up"):
        await coordinator.reshard(BOARD, layout=layout, shards=6)
    await assert_sound(coordinator, cluster, scores)
    assert generations(cluster) == old


async def test_a_reshard_under_way_can_be_joined_but_not_redirected(settings, cluster):
    async with tuned(settings, lease_s=60) as doomed:
        await filled(doomed, "hash")
        await until_idle(doomed)
        assert await Crash(doomed, after=3).during(doomed.reshard(BOARD, shards=5))
    async with Coordinator(settings) as heir:
        with pytest.raises(FailedPreconditionError, match="being resharded to hash with 5 shards"):
            await heir.reshard(BOARD, shards=8)
        state = await recorded(heir)
        await heir._context.ledger.write(lambda s: s.release_lease(state.id, s.leases(state.id)[0]))
        assert (await heir.reshard(BOARD, shards=5)).shards == 5
        assert (await recorded(heir)).active.id == state.building.id

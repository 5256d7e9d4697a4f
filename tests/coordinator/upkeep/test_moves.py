"""Moving the bounds of a range board."""

from itertools import count

import pytest

from coordinator import Coordinator
from tests.support.boards import BOARD, Traffic, add_points, assert_sound, skewed, until_idle
from tests.support.faults import Crash, Steps, bar_from_jobs, tuned
from tests.support.model import assert_agrees, standings, triples
from tests.support.nodes import everywhere

either_way = pytest.mark.parametrize("tie", [10**6, 0], ids=["downward", "upward"])


async def band_sizes(coordinator):
    return [shard.players for shard in (await coordinator.board_status(BOARD)).shards]


def is_even(sizes):
    return max(sizes) <= 1.25 * sum(sizes) / len(sizes)


@either_way
async def test_another_coordinator_finishes_a_move_cut_short_at_any_step(settings, cluster, tmp_path, tie):
    for step in count(1):
        everywhere(cluster, "FLUSHALL")
        shared = settings.model_copy(
            update={"ledger_url": f"sqlite:///{tmp_path}/{step}.db", "move_step_players": 50}
        )
        async with tuned(shared, lease_s=0.1) as doomed:
            scores = await skewed(doomed, tie)
            await until_idle(doomed)
            assert not is_even(await band_sizes(doomed))
            crash = Crash(doomed, after=step)
            if not await crash.during(doomed.rebalance(BOARD)):
                break
        async with Coordinator(shared) as heir:
            await assert_agrees(heir, BOARD, scores)
            await until_idle(heir)
            assert is_even(await band_sizes(heir)), crash.steps
            await assert_sound(heir, cluster, scores)
    assert crash.steps.count("some shards") >= 4


@either_way
async def test_every_rank_is_exact_at_every_step_of_a_move(settings, cluster, tie):
    async with tuned(settings, move_step_players=25, lease_s=60) as mover, Coordinator(settings) as reader:
        bar_from_jobs(reader)
        scores = await skewed(mover, tie)
        want, seen = standings(scores), []
        await assert_agrees(reader, BOARD, scores)

        async def look(_):
            ranks = await reader.ranks(BOARD, [player for player, _, _ in want], mode="exact")
            page = await reader.top(BOARD, len(want), fresh=True)
            seen.append((triples(ranks), triples(page.entries), {s.total for s in ranks}))

        steps = Steps(mover, look)
        result = await mover.rebalance(BOARD)
        await steps.stop()
        await assert_sound(mover, cluster, scores)

    assert is_even(result.after)
    assert len(seen) >= 3 * result.moved // 25 >= 18
    assert all(view == (want, want, {len(want)}) for view in seen)


@either_way
async def test_a_move_takes_in_writes_that_land_between_its_steps(settings, cluster, tie):
    async with tuned(settings, move_step_players=25, lease_s=60) as mover:
        scores = await skewed(mover, tie)
        await until_idle(mover)
        async with Coordinator(settings) as writer:
            bar_from_jobs(writer)
            seeds, visible = count(), []

            async def write(_):
                visible.extend(r.visible for r in await add_points(writer, scores, next(seeds), events=3))

            steps = Steps(mover, write)
            await mover.rebalance(BOARD)
            await steps.stop()
            await assert_sound(writer, cluster, scores)
    assert len(visible) >= 45
    assert all(visible)


async def test_no_call_fails_while_bands_move(settings, cluster):
    async with (
        tuned(settings, move_step_players=10) as one,
        tuned(settings, move_step_players=10) as other,
    ):
        scores = await skewed(one, 0)
        async with Traffic(one, other, scores).flowing():
            result = await one.rebalance(BOARD)
        assert not is_even(result.before)
        assert is_even(result.after)
        await assert_sound(other, cluster, scores)

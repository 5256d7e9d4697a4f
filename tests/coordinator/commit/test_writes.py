"""An acknowledged event counts once, whatever crashes, is retried, or is sent twice at once."""

import asyncio
from collections import Counter

import pytest

from coordinator import Coordinator
from shardboard import Event, UnavailableError
from sharding.link import RedisUnavailableError
from tests.support.boards import BOARD, add_points, assert_sound, filled, until_idle
from tests.support.faults import Crash
from tests.support.model import assert_agrees, eventually, standings, triples
from tests.support.nodes import mark_shards, rebuilt_shards

# Far enough to cross bands, and enough players to touch every shard.
RAISES = [Event(player_id=f"p{n}", delta=1_000, event_id=f"raise-{n}") for n in range(20)]


def raised(scores):
    return scores | {event.player_id: scores[event.player_id] + event.delta for event in RAISES}


@pytest.mark.parametrize(("step", "name"), [(1, "ledger"), (2, "some shards"), (3, "shards")])
async def test_a_retry_after_a_crash_counts_once(coordinator, settings, cluster, layout, step, name):
    scores = raised(await filled(coordinator, layout))
    await until_idle(coordinator)
    async with Coordinator(settings) as doomed:
        await (await doomed._boards._find(BOARD)).upkeep.aclose()  # Its work would add steps.
        crash = Crash(doomed, after=step)
        assert await crash.during(doomed.submit_many(BOARD, RAISES))
        assert crash.steps[-1] == name

    results = await coordinator.submit_many(BOARD, RAISES)
    assert [(r.score, r.duplicate, r.visible) for r in results] == [
        (scores[event.player_id], True, True) for event in RAISES
    ]
    await assert_sound(coordinator, cluster, scores)


async def test_a_commit_that_never_reached_redis_shows_without_a_retry(
    coordinator, settings, cluster, layout
):
    scores = raised(await filled(coordinator, layout))
    await until_idle(coordinator)
    mark_shards(cluster)
    async with Coordinator(settings) as doomed:
        assert await Crash(doomed, after=1).during(doomed.submit_many(BOARD, RAISES))

    await eventually(lambda: assert_agrees(coordinator, BOARD, scores))
    assert rebuilt_shards(cluster) == 0


async def test_an_event_whose_commit_failed_counts_when_it_is_retried(coordinator, cluster, monkeypatch):
    scores = await filled(coordinator, "hash")
    ledger = coordinator._context.ledger
    real_write = ledger.write

    async def fail_before_commit(work, lane=None):
        def doomed(session):
            work(session)
            raise UnavailableError("the disk is full")

        await real_write(doomed, lane)

    with monkeypatch.context() as patch:
        patch.setattr(ledger, "write", fail_before_commit)
        with pytest.raises(UnavailableError, match="disk is full"):
            await coordinator.submit_many(BOARD, RAISES)
    await assert_agrees(coordinator, BOARD, scores)

    assert not any(result.duplicate for result in await coordinator.submit_many(BOARD, RAISES))
    await assert_sound(coordinator, cluster, raised(scores))


async def test_a_write_that_redis_ran_but_never_answered_counts_once(coordinator, cluster, layout):
    scores = raised(await filled(coordinator, layout))
    link, lost = coordinator._context.link, []
    real_run = link.run

    async def lose_the_replies(calls):
        results = await real_run(calls)
        if lost or not any(b"p19" in call.argument for call in calls):
            return results
        lost.extend(calls)
        return [RedisUnavailableError("timed out")] * len(calls)

    link.run = lose_the_replies
    assert all(result.visible for result in await coordinator.submit_many(BOARD, RAISES))
    assert lost
    await assert_sound(coordinator, cluster, scores)


async def test_an_apply_that_arrives_late_does_not_undo_later_writes(coordinator, cluster, layout):
    scores = await filled(coordinator, layout)
    link, sent = coordinator._context.link, []
    real_run = link.run

    async def overhear(calls):
        sent.extend(call for call in calls if b"p19" in call.argument)
        return await real_run(calls)

    link.run = overhear
    await coordinator.submit_many(BOARD, RAISES)
    link.run = real_run
    scores = raised(scores) | {"p19": -5}
    await coordinator.submit(BOARD, "p19", value=-5)

    assert sent
    assert all(isinstance(reply, bytes) for reply in await link.run(sent))
    await assert_sound(coordinator, cluster, scores)


async def test_two_coordinators_writing_at_once_lose_nothing(coordinator, settings, cluster, layout):
    scores = await filled(coordinator, layout)

    async def play(api, first_seed):
        for seed in range(first_seed, first_seed + 15):
            assert all(result.visible for result in await add_points(api, scores, seed))

    async with Coordinator(settings) as other:
        await asyncio.gather(*(play(api, 100 * n) for n, api in enumerate([coordinator, other] * 2)))
        await assert_agrees(other, BOARD, scores)
    await assert_sound(coordinator, cluster, scores)


async def test_an_event_sent_to_two_coordinators_at_once_counts_once(coordinator, settings, layout):
    scores = raised(await filled(coordinator, layout))
    async with Coordinator(settings) as other:
        sends = [api.submit_many(BOARD, [event]) for event in RAISES for api in (coordinator, other)]
        results = [result for (result,) in await asyncio.gather(*sends)]
        assert triples((await other.top(BOARD, 30, fresh=True)).entries) == standings(scores)[:30]

    assert Counter(r.player_id for r in results if not r.duplicate) == Counter(e.player_id for e in RAISES)
    assert all(r.visible and r.score == scores[r.player_id] for r in results)

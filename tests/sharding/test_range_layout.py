"""The range layout's bands: how they start, split and move."""

import asyncio

import pytest

from coordinator import Coordinator
from shardboard import UnavailableError
from tests.support.model import assert_agrees, eventually, load, population, standings, triples


@pytest.fixture
async def manual(settings):
    """A coordinator that moves bounds only when asked, in small steps."""
    changes = {"auto_rebalance": False, "move_step_players": 50}
    async with Coordinator(settings.model_copy(update=changes)) as running:
        yield running


async def band_sizes(api):
    return [shard.players for shard in (await api.board_status("b")).shards]


def assert_even(sizes, players):
    assert sum(sizes) == players
    assert max(sizes) <= 1.25 * players / len(sizes)


async def lopsided(api, zeros=0.3):
    """Eight bands, with everyone in the first: the batches are too small to take quantiles from."""
    scores = population(2_000, zeros=zeros)
    await api.create_board("b", layout="range", shards=8)
    await load(api, "b", {"p0": scores["p0"]})
    await load(api, "b", scores)
    assert await band_sizes(api) == [2_000] + [0] * 7
    return scores


async def test_a_large_first_batch_gives_the_bands_its_quantiles(manual):
    await manual.create_board("b", layout="range", shards=4)
    await load(manual, "b", {f"p{n}": n for n in range(1, 401)})
    bands = (await manual.board_status("b")).shards
    assert [(band.first_score, band.players) for band in bands] == [(s, 100) for s in (None, 300, 200, 100)]


async def test_a_reshard_to_range_starts_from_the_quantiles(manual):
    await manual.create_board("b", shards=2)
    await load(manual, "b", population(2_000, zeros=0.5))
    await manual.reshard("b", layout="range", shards=8)
    assert_even(await band_sizes(manual), 2_000)


async def test_a_board_that_starts_empty_splits_as_it_fills(coordinator):
    await coordinator.create_board("b", layout="range", shards=8)
    scores = {}

    async def bands_are_even():
        assert_even(await band_sizes(coordinator), len(scores))

    for size in (200, 800):  # every newcomer leads, so all land in the first band
        newcomers = {f"p{n}": n for n in range(len(scores), size)}
        await load(coordinator, "b", newcomers, batch=20)
        scores |= newcomers
        await eventually(bands_are_even)
        await assert_agrees(coordinator, "b", scores)


@pytest.mark.parametrize("zeros", [0, 0.5, 1])
async def test_a_rebalance_evens_the_bands_however_many_are_tied_at_zero(manual, zeros):
    scores = await lopsided(manual, zeros)
    result = await manual.rebalance("b")
    assert list(result.after) == await band_sizes(manual)
    assert_even(result.after, 2_000)
    await assert_agrees(manual, "b", scores, limit=190)
    assert (await manual.verify("b")).ok
    assert (await manual.rebalance("b")).moved == 0


async def test_bounds_move_back_when_the_players_pile_up_in_the_last_band(manual):
    scores = await lopsided(manual)
    await manual.rebalance("b")
    scores = {player: -1 - score for player, score in scores.items()}
    await load(manual, "b", scores)
    result = await manual.rebalance("b")
    assert result.before == (0,) * 7 + (2_000,)
    assert_even(result.after, 2_000)
    await assert_agrees(manual, "b", scores)


async def test_a_dry_run_gives_the_plan_and_changes_nothing(manual):
    await lopsided(manual)
    before = await manual.board_status("b")
    planned = await manual.rebalance("b", dry_run=True)
    assert (planned.after, planned.moved, planned.dry_run) == ((250,) * 8, 1_750, True)
    assert await manual.board_status("b") == before
    assert (await manual.rebalance("b")).after == planned.after


async def test_ranks_stay_exact_during_a_move_also_on_another_coordinator(manual, settings):
    want = standings(await lopsided(manual, zeros=0.5))
    async with Coordinator(settings.model_copy(update={"auto_rebalance": False})) as other:
        moving = asyncio.create_task(manual.rebalance("b"))
        while not moving.done():
            for api in (manual, other):
                found = await api.ranks("b", [row[0] for row in want[::20]], mode="exact")
                assert (triples(found), found[0].total) == (want[::20], 2_000)
                assert triples((await api.top("b", 600, from_rank=901)).entries) == want[900:1_500]
        await moving


async def test_players_who_cross_bounds_during_a_move_end_up_in_one_band(manual):
    scores = await lopsided(manual)
    moving, seed = asyncio.create_task(manual.rebalance("b")), 0
    while not moving.done():
        seed += 1
        changed = dict(list(population(2_000, seed).items())[seed % 10 :: 10])
        await load(manual, "b", changed)
        scores |= changed
        if seed == 40:
            await moving
    await moving
    assert sum(await band_sizes(manual)) == 2_000
    await assert_agrees(manual, "b", scores)
    assert (await manual.verify("b")).ok


async def test_the_top_is_read_from_the_first_bands_alone(own_cluster, settings):
    changes = {"redis_url": own_cluster.url, "read_patience_s": 0.1}
    scores = {f"p{n}": n for n in range(600)}
    async with Coordinator(settings.model_copy(update=changes)) as coordinator:
        await coordinator.create_board("b", layout="range", shards=3)
        await load(coordinator, "b", scores)
        _, second, third = (await coordinator.board_status("b")).shards
        for band, limit in [(third, 350), (second, 150)]:
            own_cluster.kill_node(own_cluster.addresses.index(band.node))
            page = await coordinator.top("b", limit, fresh=True)
            assert (triples(page.entries), page.total) == (standings(scores)[:limit], 600)
        with pytest.raises(UnavailableError):
            await coordinator.top("b", 201, fresh=True)


async def test_a_repeated_event_is_visible_while_another_coordinator_moves_bounds(settings):
    changes = {"auto_rebalance": False, "move_step_players": 10}
    settings = settings.model_copy(update=changes)
    async with Coordinator(settings) as mover, Coordinator(settings) as writer:
        await lopsided(mover)
        moving, visible = asyncio.create_task(mover.rebalance("b")), []
        while not moving.done():
            visible.append((await writer.submit("b", "p1", delta=1, event_id="e1")).visible)
        await moving
        assert visible.count(False) == 0

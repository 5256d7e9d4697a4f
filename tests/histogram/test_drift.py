"""Estimates through a coordinator, on a board too large for its sketch to hold every key."""

import asyncio

import numpy as np
import pytest

from coordinator import Coordinator
from tests.support.model import load

PLAYERS = 70_000
IDS = [f"p{n}" for n in range(PLAYERS)]


async def assert_close(api, scores):
    """Returns the widest bounds."""
    asked = list(range(0, len(scores), 23))
    true = np.searchsorted(np.sort(-scores), -scores[asked]) + 1
    found = await api.ranks("b", [IDS[at] for at in asked], mode="approx")
    for me, score, rank in zip(found, scores[asked].tolist(), true.tolist(), strict=True):
        assert (me.score, me.total, me.exact) == (score, len(scores), False)
        assert me.rank_low <= rank <= me.rank_high
        assert me.top_percent == pytest.approx(100 * rank / len(scores), abs=0.05)
    return max(me.rank_high - me.rank_low for me in found)


@pytest.mark.parametrize("layout", ["hash", "tiered"])
async def test_estimates_follow_a_board_whose_scores_drift(coordinator, settings, layout):
    rng = np.random.default_rng(0)
    await coordinator.create_board("b", layout=layout, shards=4, exact_top=100)
    scores = (rng.lognormal(8, 2, PLAYERS) * (rng.random(PLAYERS) < 0.5)).astype(np.int64)
    await load(coordinator, "b", dict(zip(IDS, scores.tolist(), strict=True)))
    assert await assert_close(coordinator, scores) > 0

    for part in np.array_split(np.arange(PLAYERS), 3):
        scores[part] = rng.normal(1e9, 5_000, len(part))
        await load(coordinator, "b", {IDS[at]: scores[at] for at in part})
        await assert_close(coordinator, scores)

    await asyncio.gather(*(coordinator.remove("b", player) for player in IDS[-1_000:]))
    async with Coordinator(settings) as newcomer:
        for api in (coordinator, newcomer):
            await assert_close(api, scores[:-1_000])

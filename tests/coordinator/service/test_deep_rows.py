"""A page by rank starts its search from the histogram, which may be far out of date."""

import pytest

from tests.support.model import load, standings, triples

PLAYERS = 3_000


@pytest.mark.parametrize("later", [lambda n: n, lambda n: 10**9 + n, lambda n: -n, lambda n: n % 2])
async def test_a_page_by_rank_is_right_whatever_the_histogram_last_saw(coordinator, layout, later):
    await coordinator.create_board("b", layout=layout, shards=4)
    await load(coordinator, "b", {f"p{n}": n for n in range(PLAYERS)})
    assert not (await coordinator.rank("b", "p0", mode="approx")).exact
    scores = {f"p{n}": later(n) for n in range(PLAYERS)}
    await load(coordinator, "b", scores)
    want = standings(scores)
    for row in (1_501, 100, 1_499, PLAYERS - 2, PLAYERS + 1):
        assert triples((await coordinator.top("b", 5, from_rank=row)).entries) == want[row - 1 : row + 4]

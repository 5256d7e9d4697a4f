from decimal import Decimal

import pytest

from shardboard import InvalidArgumentError, OutOfRangeError


async def test_scores_that_differ_in_the_last_decimal_rank_apart(coordinator, layout):
    for decimals, low, high in [
        (9, "0.987654321", "0.987654329"),
        (15, "9.00719925474099", "9.007199254740991"),
    ]:
        name = f"fine{decimals}"
        await coordinator.create_board(name, layout=layout, shards=2, decimals=decimals)
        for player, score in {"a": low, "b": high, "c": 0}.items():
            await coordinator.submit(name, player, value=score)
        entries = (await coordinator.top(name, fresh=True)).entries
        assert [(e.player_id, e.score, e.rank) for e in entries] == [
            ("b", Decimal(high), 1),
            ("a", Decimal(low), 2),
            ("c", 0, 3),
        ]
        assert (await coordinator.distribution(name)).total == 3
        with pytest.raises(InvalidArgumentError, match=f"more than {decimals} decimals"):
            await coordinator.submit(name, "a", value="1e-16")
    with pytest.raises(OutOfRangeError, match=r"max_score of 9\.007199254740991"):
        await coordinator.submit("fine15", "b", delta="1e-15")

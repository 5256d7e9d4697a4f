"""The model that boards are compared with: a sorted list."""

import asyncio
import random
import time
from bisect import bisect_left

from shardboard import ShardboardError
from shardboard.columns import EventColumns


def standings(scores, order="desc"):
    """(player, score, rank) from first to last."""
    sign = -1 if order == "desc" else 1
    rows = sorted((sign * score, player.encode()) for player, score in scores.items())
    return [(player.decode(), sign * key, bisect_left(rows, (key,)) + 1) for key, player in rows]


def triples(entries):
    return [entry and (entry.player_id, entry.score, entry.rank) for entry in entries]


def population(size, seed=0, zeros=0.3):
    """Skewed scores, with one large tie and many small ones."""
    rng = random.Random(seed)
    return {f"p{n}": int(rng.lognormvariate(4, 1.5)) * (rng.random() >= zeros) for n in range(size)}


async def load(api, board, scores, batch=10_000):
    players = list(scores)
    for at in range(0, len(players), batch):
        ids = players[at : at + batch]
        amounts = [str(scores[player]) for player in ids]
        events = EventColumns(player_ids=ids, amounts=amounts, is_delta=[False] * len(ids))
        assert not (await api.submit_columns(board, events)).errors


async def all_pages(api, board, limit=997):
    page = await api.top(board, limit, fresh=True)
    entries = list(page.entries)
    while page.next_cursor:
        assert page.exact
        page = await api.top(board, limit, cursor=page.next_cursor)
        entries += page.entries
    return triples(entries)


async def assert_agrees(api, board, scores, order="desc", limit=997):
    """Every page, a spread of exact ranks, and some neighbours and offsets equal the model."""
    want = standings(scores, order)
    assert await all_pages(api, board, limit) == want
    assert (await api.top(board, 1, fresh=True)).total == len(want)
    sample = want[:: len(want) // 1000 + 1]
    found = await api.ranks(board, [player for player, _, _ in sample], mode="exact")
    assert triples(found) == sample
    assert all(standing.exact and standing.total == len(want) for standing in found)
    for at in {0, len(want) // 3, len(want) * 5 // 6, len(want) - 1} if want else ():
        first = max(0, min(at - 3, len(want) - 7))
        assert triples((await api.rank(board, want[at][0], around=3)).neighbours) == want[first : first + 7]
        assert triples((await api.top(board, 5, from_rank=at + 1)).entries) == want[at : at + 5]


async def eventually(check, patience_s=20):
    """Awaits `check` until it neither raises nor returns False."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            result = await check()
            assert result is not False
            return result
        except (AssertionError, ShardboardError):
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.02)

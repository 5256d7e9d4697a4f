"""The model that boards are compared with: a sorted list."""

import asyncio
import random
import time
from bisect import bisect_left

from shardboard import AlreadyExistsError, OutOfRangeError, ShardboardError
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


class ModelBoard:
    """The score rules, written out plainly. A row is (score, the second or subscore that breaks ties)."""

    def __init__(self, order, keep, ties, max_score):
        self.sign = -1 if order == "desc" else 1
        self.keep, self.ties, self.max_score = keep, ties, max_score
        self.rows = {}
        self.events = {}

    def submit(self, player, kind, amount, tie, event_id):
        """(score, duplicate), or the type of the error."""
        payload, old = (kind, amount, tie), self.rows.get(player)
        if kind == "value" and abs(amount) > self.max_score:
            return OutOfRangeError
        if (player, event_id) in self.events:
            return (old and old[0], True) if self.events[player, event_id] == payload else AlreadyExistsError
        new = self.after(old, *payload) if old else (amount, tie)
        if abs(new[0]) > self.max_score:
            return OutOfRangeError
        self.rows[player], self.events[player, event_id] = new, payload
        return new[0], False

    def after(self, old, kind, amount, tie):
        if kind == "delta" and self.ties == "earliest":
            return (old[0] + amount, max(old[1], tie)) if amount else old
        if kind == "delta":
            return old[0] + amount, tie
        if self.keep == "best" or (self.ties == "earliest" and amount == old[0]):
            return min(old, (amount, tie), key=self._merit)
        return amount, tie

    def _merit(self, row):
        return self.sign * row[0], row[1]

    def standings(self):
        rows = sorted((self._merit(row), player.encode()) for player, row in self.rows.items())
        return [(p.decode(), self.sign * merit[0], bisect_left(rows, (merit,)) + 1) for merit, p in rows]

    def rank_for_score(self, score):
        return 1 + sum(self.sign * other < self.sign * score for other, _ in self.rows.values())

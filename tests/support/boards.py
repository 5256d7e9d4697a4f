"""Small boards, traffic for them, and checks of what a recovery leaves behind."""

import asyncio
import random
from contextlib import asynccontextmanager, closing
from itertools import count

import apsw

from shardboard import Event
from tests.support.model import assert_agrees, eventually, load, population
from tests.support.nodes import generations

BOARD = "season"


async def filled(coordinator, layout, size=300, shards=3, board=BOARD):
    """Creates a board, and returns its scores."""
    scores = population(size)
    await coordinator.create_board(board, layout=layout, shards=shards)
    await eventually(lambda: coordinator.top(board, from_rank=1))  # A slow machine may still be building.
    await load(coordinator, board, scores)
    return scores


async def skewed(coordinator, newcomers_score, board=BOARD):
    """A range board of four bands, one of which has taken a tie of half the players."""
    scores = await filled(coordinator, "range", 120, shards=4, board=board)
    newcomers = {f"tied{n}": newcomers_score for n in range(120)}
    await load(coordinator, board, newcomers)
    return scores | newcomers


async def add_points(coordinator, scores, seed, events=30, board=BOARD):
    """One batch of deltas, to old players and new ones. Updates `scores`, and returns the results."""
    rng = random.Random(seed)
    deltas = [(f"p{rng.randrange(400)}", rng.randint(-200, 200)) for _ in range(events)]
    results = await coordinator.submit_many(board, [Event(player_id=p, delta=d) for p, d in deltas])
    for (player, delta), result in zip(deltas, results, strict=True):
        assert not isinstance(result, Exception), result
        scores[player] = scores.get(player, 0) + delta
    return results


async def recorded(coordinator, board=BOARD):
    """The board's record in the ledger."""
    return await coordinator._context.ledger.read(lambda session: session.board_named(board))


async def rows_in(api, table):
    return await api._context.ledger.read(lambda s: s._sql.rows(f"SELECT * FROM {table}"))


async def until_idle(coordinator, board=BOARD):
    """Waits for every job to end. It only watches the ledger, so it prompts nothing."""

    def is_idle(session):
        state = session.board_named(board)
        return not (state.has_jobs or session.leases(state.id))

    await eventually(lambda: coordinator._context.ledger.read(is_idle))


async def assert_sound(coordinator, cluster, scores, board=BOARD):
    """The board equals the model, and Redis holds nothing but the shards in use."""
    in_ledger = {e.player_id: e.score async for chunk in coordinator.export(board) for e in chunk}
    assert in_ledger == scores, f"the ledger differs: {in_ledger.items() ^ scores.items()}"
    await assert_agrees(coordinator, board, scores)
    await until_idle(coordinator, board)
    verification = await coordinator.verify(board)
    assert (verification.checked, verification.examples) == (len(scores), ()), verification
    states = await coordinator._context.ledger.read(lambda session: session.boards())
    assert generations(cluster) == {state.active.id for state in states}, "keys have leaked"


class Traffic:
    """Writes on one coordinator, and reads each write back from another. Any failure is the test's."""

    def __init__(self, writer, reader, scores):
        self.rounds = 0
        self._writer, self._reader, self._scores = writer, reader, scores
        self._stopping = False
        self._task = None

    @asynccontextmanager
    async def flowing(self):
        self._task = asyncio.create_task(self._run())
        try:
            await self.more_rounds()
            yield self
            await self.more_rounds()
        finally:
            self._stopping = True
            await self._task

    async def more_rounds(self, rounds=2):
        wanted = self.rounds + rounds

        async def reached():
            return self.rounds >= wanted or self._task.done()

        await eventually(reached)

    async def _run(self):
        for seed in count(1_000):
            if self._stopping:
                return
            results = await add_points(self._writer, self._scores, seed, events=10)
            assert all(result.visible for result in results), "a write was not visible"
            players = [result.player_id for result in results]
            found = await self._reader.ranks(BOARD, players, mode="exact")
            assert [s and s.score for s in found] == [self._scores[p] for p in players], "a write was missed"
            page = await self._reader.top(BOARD, 20, fresh=True)
            assert len({entry.player_id for entry in page.entries}) == 20, page
            self.rounds += 1


def backed_up(settings):
    """Settings for a copy of the ledger as it is now."""
    path = settings.ledger_url.removeprefix("sqlite:///")
    with closing(apsw.Connection(path)) as connection:
        connection.execute("VACUUM INTO ?", (f"{path}.backup",))
    return settings.model_copy(update={"ledger_url": f"{settings.ledger_url}.backup"})

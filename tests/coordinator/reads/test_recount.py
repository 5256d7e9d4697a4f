"""A histogram that is counted in many transactions, while writes go on between them."""

import random

from coordinator.reads import counting, estimator
from histogram import Sketch
from tests.support.model import load


async def test_a_recount_between_writes_equals_a_count_at_its_end(coordinator, monkeypatch):
    await coordinator.create_board("b", shards=1)
    await load(coordinator, "b", {f"p{n:02}": n for n in range(0, 60, 2)})
    board = await coordinator._boards.use("b", _itself)
    ledger, chance, steps = coordinator._context.ledger, random.Random(1), []

    class BusyLedger:
        async def read(self, work):
            steps.append(work)
            for _ in range(4):
                await coordinator.submit("b", f"p{chance.randrange(60):02}", value=chance.randrange(1_000))
            await coordinator.remove("b", f"p{chance.randrange(60):02}")
            return await ledger.read(work)

    monkeypatch.setattr(counting, "CHUNK", 7)
    counter = estimator.Estimator(coordinator._context._replace(ledger=BusyLedger()), board.projection)
    stepped = await counter._count_in_steps()
    whole = await ledger.read(counter._count_at_once)

    def keys_by_rank(checkpoint):
        sketch = Sketch.from_bytes(checkpoint.sketch)
        return [sketch.histogram().key_near(rank) for rank in range(1, sketch.total + 1)]

    assert len(steps) > 4
    assert stepped.position == whole.position
    assert keys_by_rank(stepped) == keys_by_rank(whole)


async def _itself(board):
    return board

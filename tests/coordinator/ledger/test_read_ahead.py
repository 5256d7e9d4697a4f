"""SQLite's pages are read ahead only while the ledger does not fit the operating system's cache."""

from itertools import count
from types import SimpleNamespace

import pytest

from coordinator.ledger.sqlite import read_ahead
from shardboard import Event
from tests.support.model import load

PLAYERS = [f"p{n}" for n in range(101)]


@pytest.mark.parametrize(("blocks_per_write", "expected"), [(0, set()), (10_000, set(PLAYERS))])
async def test_a_groups_players_are_read_ahead_while_the_disk_is_busy(
    coordinator, monkeypatch, blocks_per_write, expected
):
    await coordinator.create_board("b", shards=2)
    await load(coordinator, "b", dict.fromkeys(PLAYERS, 0))
    blocks, found, read = count(blocks_per_write, blocks_per_write), set(), read_ahead.claims.read
    usage = SimpleNamespace(RUSAGE_SELF=0, getrusage=lambda _: SimpleNamespace(ru_inblock=next(blocks)))
    monkeypatch.setattr(read_ahead, "resource", usage)
    monkeypatch.setattr(read_ahead, "claims", SimpleNamespace(read=lambda *a: found.update(read(*a).keys)))
    reader = coordinator._context.ledger._read_ahead
    reader._blocks_read = 0

    results = await coordinator.submit_many("b", [Event(player_id=player, delta=1) for player in PLAYERS])
    reader.close()  # It waits for the threads.
    assert {result.score for result in results} == {1}
    assert found == expected

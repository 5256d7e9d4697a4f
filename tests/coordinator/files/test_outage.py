import asyncio

import pytest

from coordinator import Coordinator
from coordinator.files import sending
from coordinator.files.importer import import_file
from shardboard import UnavailableError


async def test_import_returns_only_when_reads_show_every_row(settings, own_cluster, tmp_path, monkeypatch):
    path = tmp_path / "scores.csv"
    path.write_text("player,score\n" + "".join(f"p{number},{number}\n" for number in range(100)))
    impatient = settings.model_copy(update={"redis_url": own_cluster.url, "read_patience_s": 0})
    async with Coordinator(impatient) as api:
        await api.create_board("b", shards=3)
        own_cluster.kill_node(1)
        with monkeypatch.context() as patch:
            patch.setattr(sending, "VISIBLE_PATIENCE_S", 0)
            with pytest.raises(UnavailableError, match="every row is in the ledger, but shard"):
                await import_file(api, "b", path)

        written = asyncio.Event()

        def note(step):
            if (step.job, step.done) == ("import", 100):
                written.set()

        waiting = asyncio.create_task(import_file(api, "b", path, on_progress=note))
        await written.wait()
        await asyncio.to_thread(own_cluster.restart_node, 1)
        await waiting
        assert (await api.top("b", fresh=True)).total == 100


async def test_import_waits_for_room_in_a_short_queue(settings, tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("player,score\n" + "".join(f"p{number},1\n" for number in range(50_000)))
    async with Coordinator(settings.model_copy(update={"max_queued": 10_000})) as api:
        await api.create_board("b", shards=2)
        assert (await import_file(api, "b", path)).applied == 50_000

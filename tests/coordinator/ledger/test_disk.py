"""The ledger's disk: syncs that reach it, and what is reported when it is full."""

import errno
import shutil
import subprocess
from contextlib import aclosing
from pathlib import Path
from tempfile import TemporaryDirectory

import apsw
import pytest
from prometheus_client import REGISTRY

from coordinator import Coordinator
from coordinator.ledger import Checkpoint, open_ledger
from coordinator.upkeep import redis_checks
from shardboard import Event, UnavailableError
from tests.support.model import eventually


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(redis_checks, "_SETTLE_S", 0)


@pytest.fixture
def small_disk():
    with TemporaryDirectory() as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=32m,mode=700", "tmpfs", folder]
        if subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("this user may not mount a tmpfs")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["sqlite", "postgresql"])
def url_on_small_disk(request, small_disk):
    if request.param == "sqlite":
        yield f"sqlite:///{small_disk}/ledger.db"
        return
    postgres = request.getfixturevalue("postgres")
    shutil.chown(small_disk, Path(postgres.execute("SHOW data_directory")[0][0]).owner())
    postgres.execute(f"CREATE TABLESPACE small LOCATION '{small_disk}'")
    postgres.execute("CREATE DATABASE small TABLESPACE small")
    yield postgres.url("small")
    postgres.execute("DROP DATABASE small (FORCE)")
    postgres.execute("DROP TABLESPACE small")


async def assert_reported_until_there_is_room(api, make_room):
    events = [Event(player_id=f"p{n}", delta=1, event_id=f"e{n}") for n in range(5_000)]

    def gauge():
        return REGISTRY.get_sample_value("shardboard_ledger_full")

    async def disk_findings():
        return [finding.severity for finding in await api.doctor() if finding.check == "disk"]

    async def cleared():
        return gauge() == 0

    assert gauge() == 0
    with pytest.raises(UnavailableError, match=r"full|could not extend"):
        await api.submit_many("b", events)
    assert gauge() == 1
    assert await disk_findings() == ["error"]
    await api.check_ready()
    assert (await api.rank("b", "ann")).score == 5
    assert gauge() == 1

    await make_room()
    await eventually(cleared)
    assert await disk_findings() == []
    assert not any(result.duplicate for result in await api.submit_many("b", events))


async def test_a_full_disk_is_reported_until_there_is_room(settings, small_disk, url_on_small_disk):
    settings, ballast = settings.model_copy(update={"ledger_url": url_on_small_disk}), small_disk / "ballast"

    async def make_room():
        ballast.unlink()

    async with Coordinator(settings) as api, aclosing(await open_ledger(url_on_small_disk)) as idle:
        await api.create_board("b", shards=2)
        await api.submit("b", "ann", delta=5)
        with pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
            ballast.write_bytes(bytes(32 * 2**20))
        assert not await idle.disk.has_room()  # it has seen no write fail
        await idle.aclose()
        await assert_reported_until_there_is_room(api, make_room)


async def test_sqlite_at_its_page_limit_is_reported_in_the_same_way(coordinator):
    """It needs no right to mount."""

    async def limit_pages(count=2**30):
        await coordinator._context.ledger.write(lambda s: s.connection.pragma("max_page_count", count))

    await coordinator.create_board("b", shards=2)
    await coordinator.submit("b", "ann", delta=5)
    await limit_pages(100)
    await assert_reported_until_there_is_room(coordinator, limit_pages)


class SyncRecorder(apsw.VFS):
    def __init__(self):
        super().__init__("recorder", "", makedefault=True)
        self.syncs = set()

    def xOpen(self, name, flags):
        syncs, path = self.syncs, name.filename() if isinstance(name, apsw.URIFilename) else name

        class File(apsw.VFSFile):
            def xSync(self, kind):
                syncs.add((Path(path).name, kind & 0x0F))
                super().xSync(kind)

        return File("unix", name, flags)


async def test_sqlite_asks_for_a_full_sync_at_each_commit_and_checkpoint(ledger_url):
    """Only macOS treats the two kinds of sync differently, but the request shows on any system."""
    recorder = SyncRecorder()
    try:
        async with aclosing(await open_ledger(ledger_url)) as ledger:
            await ledger.write(lambda s: s.save_checkpoint(1, Checkpoint(0, 0, bytes(2**21))))
            await ledger.write(lambda s: s.reserve_board("b"))
    finally:
        recorder.unregister()
    assert {name for name, _ in recorder.syncs} >= {"ledger.db", "ledger.db-wal"}
    assert {kind for _, kind in recorder.syncs} == {apsw.SQLITE_SYNC_FULL}

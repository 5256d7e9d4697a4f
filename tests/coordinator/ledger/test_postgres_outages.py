"""A PostgreSQL server that hangs, is slow, or has been fenced."""

import asyncio
import time
from contextlib import aclosing, contextmanager

import psutil
import pytest

from coordinator import Coordinator
from coordinator.ledger import open_ledger
from coordinator.local.postgres import LocalPostgres
from coordinator.service import reads
from shardboard import UnavailableError
from tests.support.model import eventually, load

PATIENCE_S = 60


@pytest.fixture
def ledger_kind():
    return "postgresql"


@pytest.fixture(scope="module")
def successor():
    with LocalPostgres() as server:
        yield server


@pytest.fixture
async def two_hosts(postgres_url, successor):
    """A ledger whose URL lists two servers. Only the second has the board "new"."""
    successor.execute("DROP SCHEMA IF EXISTS shardboard CASCADE")
    async with aclosing(await open_ledger(successor.url())) as ledger:
        await ledger.write(lambda s: s.reserve_board("new"))
    url = postgres_url.removesuffix("/postgres") + "," + successor.url().partition("@")[2]
    async with aclosing(await open_ledger(url)) as ledger:
        yield ledger


@contextmanager
def frozen(server):
    postmaster = psutil.Process(server._process.pid)
    postmaster.suspend()
    children = postmaster.children()
    try:
        for child in children:
            child.suspend()
        yield
    finally:
        for process in (*children, postmaster):
            process.resume()


@contextmanager
def fenced(server):
    def configure(change):
        server.execute(f"ALTER SYSTEM {change}")
        server.execute("SELECT pg_reload_conf()")

    def wait_for(value):
        while server.execute("SHOW default_transaction_read_only") != [(value,)]:
            pass

    configure("SET default_transaction_read_only = on")
    try:
        wait_for("on")
        yield
    finally:
        configure("RESET default_transaction_read_only")
        wait_for("off")


def names(session):
    return [name for (name,) in session._sql.rows("SELECT name FROM boards ORDER BY name")]


async def test_every_call_ends_while_the_server_hangs_and_works_afterwards(postgres, coordinator):
    async def export():
        return [entry async for chunk in coordinator.export("b") for entry in chunk]

    async def recovered():
        await coordinator.check_ready()
        assert (await coordinator.submit("b", "ann", delta=7, event_id="second")).score == 12
        assert (await coordinator.rank("b", "ann")).score == 12

    await coordinator.create_board("b", shards=2)
    await coordinator.submit("b", "ann", delta=5)
    with frozen(postgres):
        await asyncio.sleep(1.1)  # until then, a rank needs no word from the ledger
        calls = (
            coordinator.rank("b", "ann"),
            coordinator.top("b", fresh=True),
            coordinator.history("b", "ann"),
            export(),
            coordinator.submit("b", "ann", delta=7, event_id="second"),
            coordinator.create_board("other"),
            coordinator.check_ready(),
            *(coordinator.list_boards() for _ in range(20)),
        )
        outcomes = await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), PATIENCE_S)
    assert {type(outcome) for outcome in outcomes} == {UnavailableError}
    await eventually(recovered)


async def test_a_coordinator_closes_while_a_commit_hangs(postgres, settings):
    api = await Coordinator(settings).__aenter__()
    await api.create_board("b", shards=2)
    await api.submit("b", "ann", delta=5)
    with frozen(postgres):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(api.submit("b", "ann", delta=5), 0.1)
        await asyncio.wait_for(api.__aexit__(None, None, None), PATIENCE_S)


async def test_slow_statements_on_a_living_server_are_waited_for(postgres_url):
    def slow(session):
        return session._sql.rows("SELECT 7 FROM pg_sleep(4)")

    async with aclosing(await open_ledger(postgres_url)) as ledger:
        calls = ledger.write(slow), ledger.scan(slow), *(ledger.read(slow) for _ in range(4))
        assert await asyncio.gather(*calls) == [[(7,)]] * 6


async def test_a_hung_host_is_left_for_the_next(postgres, two_hosts):
    async def moved():
        assert await asyncio.wait_for(two_hosts.read(names), PATIENCE_S) == ["new"]

    assert await two_hosts.read(names) == []
    with frozen(postgres):
        await eventually(moved, PATIENCE_S)


async def test_a_fenced_server_takes_no_write_on_a_connection_that_was_open(postgres, coordinator):
    await coordinator.create_board("b", shards=2)
    await coordinator.submit("b", "ann", delta=5)
    with fenced(postgres), pytest.raises(UnavailableError, match="read-only"):
        await coordinator.submit("b", "ann", delta=100)
    assert (await coordinator.submit("b", "ann", delta=1)).score == 6


async def test_reads_and_writes_leave_a_fenced_host_for_the_next(postgres, two_hosts):
    assert await two_hosts.read(names) == []
    with fenced(postgres):
        await two_hosts.write(lambda s: s.reserve_board("later"))
        assert await two_hosts.read(names) == ["later", "new"]
    assert postgres.execute("SELECT count(*) FROM shardboard.boards") == [(0,)]


async def test_an_export_that_a_hang_has_cut_off_ends_as_unavailable(postgres, coordinator, monkeypatch):
    monkeypatch.setattr(reads, "_EXPORT_CHUNK", 1)
    await coordinator.create_board("b", shards=2)
    await load(coordinator, "b", {"ann": 2, "bob": 1})
    async with aclosing(coordinator.export("b")) as chunks:
        await anext(chunks)
        with frozen(postgres), pytest.raises(UnavailableError):
            await coordinator.list_boards()
        await eventually(coordinator.check_ready)
        with pytest.raises(UnavailableError, match="connection was lost"):
            await anext(chunks)


async def test_a_transaction_that_the_server_ended_during_a_pause_is_unavailable(postgres_url):
    def paused(session):
        session.reserve_board("lost")
        session._sql.rows("SELECT set_config('idle_in_transaction_session_timeout', '1ms', true)")
        time.sleep(0.5)

    async with aclosing(await open_ledger(postgres_url)) as ledger:
        with pytest.raises(UnavailableError):
            await ledger.write(paused)
        await ledger.write(lambda s: s.reserve_board("later"))
        assert await ledger.read(names) == ["later"]

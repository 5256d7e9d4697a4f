"""A PostgreSQL ledger's own cases: opening, migrations, and a server or a peer that stops."""

import asyncio
import threading
from contextlib import aclosing

import pytest

from coordinator import Coordinator
from coordinator.ledger import open_ledger
from coordinator.ledger.postgres import schema
from shardboard import FailedPreconditionError, InvalidArgumentError, ShardboardError, UnavailableError


@pytest.fixture
def ledger_kind():
    return "postgresql"


async def open_and_close(url):
    await (await open_ledger(url)).aclose()


async def test_coordinators_that_start_together_create_one_schema(postgres, postgres_url):
    await asyncio.gather(*(open_and_close(postgres_url) for _ in range(5)))
    assert postgres.execute("SELECT version FROM shardboard.format") == [(len(schema.POSTGRES_STEPS),)]


async def test_a_new_step_runs_once_and_keeps_the_scores(postgres, settings, monkeypatch):
    async with Coordinator(settings) as api:
        await api.create_board("b", shards=2)
        await api.submit("b", "ann", value=5)
    steps = schema.POSTGRES_STEPS
    monkeypatch.setattr(schema, "POSTGRES_STEPS", (*steps, b"ALTER TABLE scores ADD note text"))
    for _ in range(2):
        async with Coordinator(settings) as api:
            assert [e.score async for chunk in api.export("b") for e in chunk] == [5]

    monkeypatch.undo()
    with pytest.raises(FailedPreconditionError, match=f"has format {len(steps) + 1}.*upgrade"):
        await open_ledger(settings.ledger_url)


async def test_a_step_that_fails_leaves_nothing_of_the_migration(postgres, postgres_url, monkeypatch):
    await open_and_close(postgres_url)
    steps = schema.POSTGRES_STEPS
    monkeypatch.setattr(schema, "POSTGRES_STEPS", (*steps, b"DROP TABLE scores", b"SELECT 1 / 0"))
    with pytest.raises(FailedPreconditionError, match="division by zero"):
        await open_ledger(postgres_url)
    assert postgres.execute("SELECT version FROM shardboard.format") == [(len(steps),)]
    assert postgres.execute("SELECT count(*) FROM shardboard.scores") == [(0,)]


async def test_another_programs_schema_is_refused(postgres, postgres_url):
    postgres.execute("CREATE SCHEMA shardboard; CREATE TABLE shardboard.scores (name text)")
    with pytest.raises(FailedPreconditionError, match="some other program"):
        await open_ledger(postgres_url)


async def test_a_database_that_cannot_hold_every_id_is_refused(postgres):
    postgres.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with pytest.raises(FailedPreconditionError, match="UTF8, not LATIN1"):
        await open_ledger(postgres.url("latin"))


async def test_a_role_that_can_create_nothing_serves_an_existing_ledger(postgres, settings):
    await open_and_close(settings.ledger_url)
    postgres.execute(
        """CREATE ROLE scorer LOGIN; GRANT USAGE ON SCHEMA shardboard TO scorer;
           GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA shardboard TO scorer"""
    )
    url = settings.ledger_url.replace("postgres@", "scorer@")
    async with Coordinator(settings.model_copy(update={"ledger_url": url})) as api:
        await api.create_board("b", shards=2)
        assert (await api.submit("b", "ann", delta=5)).visible


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2", "ter2%zz", "hun?ter2", "[ter2"])
async def test_no_error_holds_the_password(postgres, password):
    with pytest.raises(ShardboardError) as caught:
        await open_ledger(postgres.url().replace("postgres@", f"nobody:{password}@"))
    assert "ter2" not in str(caught.value)
    assert isinstance(caught.value, InvalidArgumentError | UnavailableError)


async def test_commits_are_synced_even_where_the_default_is_not_to(postgres_url):
    async with aclosing(await open_ledger(f"{postgres_url}?options=-csynchronous_commit%3Doff")) as ledger:
        assert await ledger.write(lambda s: s._sql.value("SHOW synchronous_commit")) == "on"


async def test_a_crash_of_the_server_loses_nothing_and_needs_no_restart_of_ours(postgres, coordinator):
    await coordinator.create_board("b", shards=2)
    await coordinator.submit("b", "ann", delta=5, event_id="first")
    postgres.crash()
    try:
        with pytest.raises(UnavailableError, match="the ledger"):
            await coordinator.submit("b", "ann", delta=7, event_id="second")
    finally:
        await asyncio.to_thread(postgres.start)
    assert (await coordinator.submit("b", "ann", delta=5, event_id="first")).duplicate
    assert (await coordinator.submit("b", "ann", delta=7, event_id="second")).score == 12


async def test_a_coordinator_paused_inside_a_commit_is_cut_off(coordinator, postgres_url):
    await coordinator.create_board("b", shards=2)
    locked, woken = threading.Event(), threading.Event()

    def pause_with_the_lock(session):
        state = session.board_named("b")
        locked.set()
        assert woken.wait(60)
        session.save_board(state.revised(players=99))

    async with aclosing(await open_ledger(postgres_url)) as paused:
        late_write = asyncio.ensure_future(paused.write(pause_with_the_lock))
        assert await asyncio.to_thread(locked.wait, 60)
        try:
            assert (await coordinator.submit("b", "ann", delta=5)).score == 5
        finally:
            woken.set()
        with pytest.raises(UnavailableError):
            await late_write
    assert (await coordinator.get_board("b")).players == 1

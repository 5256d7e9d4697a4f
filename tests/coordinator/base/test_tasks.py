"""The supervisor: a task that crashes is logged, counted and restarted, and shutdown leaves nothing."""

import asyncio

import anyio
import pytest
from prometheus_client import REGISTRY

from coordinator import Coordinator
from coordinator.base.tasks import supervisor
from coordinator.projection.leases import run_leased
from coordinator.upkeep.patrol import Patrol
from shardboard import FailedPreconditionError, NotFoundError, UnavailableError
from tests.support.model import eventually


@pytest.fixture
async def tasks():
    async with supervisor() as root:
        yield root


def crashes(name):
    return REGISTRY.get_sample_value("shardboard_task_crashes_total", {"task": name}) or 0


def failures(caplog, name):
    return [record for record in caplog.records if getattr(record, "job", None) == name]


@pytest.mark.crashes_a_task
@pytest.mark.parametrize(("fault", "counted"), [(KeyError("bug"), 3), (UnavailableError("away"), 0)])
async def test_a_failing_loop_is_restarted_and_logged_once(tasks, caplog, fault, counted):
    before, runs, recovered = crashes("flaky"), [], asyncio.Event()
    neighbour = tasks.call("neighbour", anyio.sleep_forever)

    async def step():
        runs.append(None)
        if len(runs) <= 3:
            raise fault
        recovered.set()

    tasks.child(board="b").repeat("flaky", step, every_s=0.001)
    await recovered.wait()

    (record,) = failures(caplog, "flaky")
    assert (record.board, record.cause, bool(record.exc_info)) == ("b", str(fault), bool(counted))
    assert crashes("flaky") - before == counted
    assert not neighbour.is_done


async def test_a_call_gives_its_error_to_the_caller_and_outlives_one_who_leaves(tasks, caplog):
    go = asyncio.Event()

    async def work():
        await go.wait()
        raise NotFoundError("gone")

    task = tasks.call("work", work)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(task.result(), 0.01)
    go.set()
    with pytest.raises(NotFoundError):
        await task.result()
    assert task.has_failed
    assert not failures(caplog, "work")


async def test_closing_one_part_waits_for_its_clean_up_and_spares_the_others(tasks):
    part, cleaned = tasks.child(), []

    async def work():
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await asyncio.sleep(0.01)
                cleaned.append(True)

    stopped, other = part.call("work", work), tasks.call("other", anyio.sleep_forever)
    part.start("work", work, key="once")
    part.start("work", work, key="once")
    await part.aclose()
    part.start("work", work)

    assert (cleaned, part.running, other.is_done) == ([True, True], {}, False)
    with pytest.raises(UnavailableError):
        await stopped.result()


@pytest.mark.crashes_a_task
async def test_a_coordinator_restarts_its_own_loops(settings, monkeypatch):
    before, look, calls = crashes("ledger patrol"), Patrol.look_at_ledger, []

    async def crash_once(patrol):
        calls.append(None)
        if len(calls) == 1:
            raise ZeroDivisionError
        await look(patrol)

    async def restarted():
        return len(calls) > 2

    monkeypatch.setattr(Patrol, "look_at_ledger", crash_once)
    async with Coordinator(settings):
        await eventually(restarted)
    assert crashes("ledger patrol") - before == 1


@pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
async def test_shutdown_leaves_no_task_and_gives_up_leases(settings):
    before, holding = asyncio.all_tasks(), asyncio.Event()

    async def hold(_):
        holding.set()
        await anyio.sleep_forever()

    async with Coordinator(settings.model_copy(update={"lease_s": 600})) as coordinator:
        await coordinator.create_board("b", shards=2)
        await coordinator.submit("b", "ada", value=1)
        pages = coordinator.watch("b")
        await anext(pages)
        board = await coordinator._boards._find("b")
        board_id = board.projection.state.id
        board.upkeep._start("job", lambda: run_leased(coordinator._context, board_id, "job", "job", hold))
        await holding.wait()

    assert asyncio.all_tasks() == before
    with pytest.raises((UnavailableError, FailedPreconditionError)):
        await anext(pages)
    async with Coordinator(settings) as other:
        assert await other._context.ledger.read(lambda session: session.leases(board_id)) == []

"""On PostgreSQL, coordinators score events for different players of one board at the same time."""

import asyncio
import random
import threading
from collections import Counter
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from coordinator import Coordinator, base
from coordinator.ledger import Session, claims
from coordinator.model.views import view_name
from coordinator.upkeep.trimming import trim
from shardboard import AlreadyExistsError, Event, InvalidArgumentError, ResourceExhaustedError
from tests.support.boards import recorded
from tests.support.faults import tuned
from tests.support.model import assert_agrees, eventually, load
from tests.support.views import scores_in

PLAYERS = [f"p{n}" for n in range(100)]
PATIENCE_S = 60


@pytest.fixture
def ledger_kind():
    return "postgresql"


@pytest.fixture
async def other(settings):
    async with Coordinator(settings) as running:
        yield running


@pytest.fixture
def held(monkeypatch):
    """`async with held(write)` stops that write once it has scored its events and stored their rows."""
    lock_record = Session.lock_record
    monkeypatch.setattr("coordinator.ledger.postgres.pool._END_STALLED", b"SELECT 1")  # on a slow machine too

    @asynccontextmanager
    async def hold(write):
        stopped, released = threading.Event(), threading.Event()

        def stop_the_first(session, state):
            if not stopped.is_set():
                stopped.set()
                assert released.wait(PATIENCE_S)
            return lock_record(session, state)

        monkeypatch.setattr(Session, "lock_record", stop_the_first)
        writing = asyncio.ensure_future(write)
        try:
            assert await asyncio.to_thread(stopped.wait, PATIENCE_S)
            yield writing
        finally:
            released.set()
            await writing

    return hold


@pytest.fixture
def until_one_waits(postgres):
    async def waits():
        return postgres.execute("SELECT 1 FROM pg_locks WHERE NOT granted") != []

    return lambda: eventually(waits)


def deltas(players, delta=1, **fields):
    return [Event(player_id=player, delta=delta, **fields) for player in players]


async def board_of_zeros(api, **options):
    await api.create_board("b", shards=2, **options)
    await load(api, "b", dict.fromkeys(PLAYERS, 0))


async def test_one_coordinator_commits_while_another_is_held_still(coordinator, other, held, layout):
    await board_of_zeros(coordinator, layout=layout)
    async with held(coordinator.submit_many("b", deltas(PLAYERS[:50], 7))) as stopped:
        for _ in range(3):
            results = await other.submit_many("b", deltas([*PLAYERS[50:], "newcomer"]))
            assert all(result.visible for result in results)
        assert not stopped.done()
    assert all(result.visible for result in stopped.result())
    scores = dict.fromkeys(PLAYERS[:50], 7) | dict.fromkeys([*PLAYERS[50:], "newcomer"], 3)
    await assert_agrees(other, "b", scores)


async def test_both_can_be_first_to_write_to_a_view(coordinator, other, held):
    await board_of_zeros(coordinator)
    await coordinator.start_season("b", "s1")
    async with held(coordinator.submit("b", "p1", delta=7, segments={"region": "eu"})):
        await other.submit("b", "p2", delta=3, segments={"region": "eu"})
    for api in coordinator, other:
        for window, segment in (None, "region=eu"), ("season", None), ("season", "region=eu"):
            assert await scores_in(api, window, segment) == {"p1": 7, "p2": 3}
    assert not (await other.verify("b")).examples


@pytest.mark.parametrize("busy", ["p0", "newcomer"])
async def test_a_busy_players_events_wait_in_order_and_hold_up_nobody(coordinator, other, held, busy):
    await board_of_zeros(coordinator)
    async with held(coordinator.submit("b", busy, value=1_000)):
        mixed = [*deltas(["p1", busy]), Event(player_id="p2", value="x"), *deltas([busy, "p1"], event_id="e")]
        first = asyncio.ensure_future(other.submit_many("b", [*mixed, *mixed[-2:]]))
        await other.submit("b", "p3", delta=1)
        later = [asyncio.ensure_future(other.submit("b", busy, value=value)) for value in range(20)]
        await other.submit("b", "p3", delta=1)
        assert (await other.rank("b", "p1")).score == 2
        assert not any(write.done() for write in [first, *later])

    results = await first
    assert isinstance(results.pop(2), InvalidArgumentError)
    assert [(r.player_id, r.score, r.duplicate, r.visible) for r in results] == [
        ("p1", 1, False, True),
        (busy, 1_001, False, True),
        (busy, 1_002, False, True),
        ("p1", 2, False, True),
        (busy, 1_002, True, True),
        ("p1", 2, True, True),
    ]
    assert [result.score for result in await asyncio.gather(*later)] == list(range(20))
    await assert_agrees(other, "b", dict.fromkeys(PLAYERS, 0) | {"p1": 2, "p3": 2, busy: 19})


async def test_single_events_of_a_busy_player_hold_up_none_that_came_with_them(coordinator, other, held):
    await board_of_zeros(coordinator)
    await other.submit("b", "p9", delta=1)  # Calls that wait for the board to be opened keep no order.
    async with held(coordinator.submit("b", "p0", value=100)):
        sent = [
            ("p0", 1, "a"),
            ("p1", 2, "a"),
            ("p0", 9, "a"),
            ("p0", 3, "b"),
            ("p2", 4, "a"),
            ("p0", 0, "c"),
        ]
        calls = [asyncio.ensure_future(other.submit("b", p, delta=n, event_id=e)) for p, n, e in sent]
        free = await asyncio.gather(calls[1], calls[4])
        assert [(result.player_id, result.score) for result in free] == [("p1", 2), ("p2", 4)]
        assert [call.done() for call in calls] == [False, True, False, False, True, False]
        calls[5].cancel()  # One caller who gives up must not take the others' events along.
    first, refused, last = await asyncio.gather(calls[0], calls[2], calls[3], return_exceptions=True)
    assert (first.score, last.score, last.player_id, last.visible) == (101, 104, "p0", True)
    assert isinstance(refused, AlreadyExistsError)


async def test_if_absent_leaves_alone_a_player_whose_first_write_is_in_flight(coordinator, other, held):
    await board_of_zeros(coordinator)
    async with held(coordinator.submit("b", "newcomer", value=7)):
        events = [Event(player_id=player, value=1) for player in ("newcomer", "absent")]
        importing = asyncio.ensure_future(other.submit_many("b", events, if_absent=True))
        await eventually(lambda: other.rank("b", "absent"))
    assert [(r.score, r.skipped) for r in await importing] == [(7, True), (1, False)]


async def test_a_value_is_stale_behind_a_newer_one_that_is_in_flight(coordinator, other, held):
    await board_of_zeros(coordinator)
    async with held(coordinator.submit("b", "newcomer", value=7, version=2)):
        events = [Event(player_id=player, value=1, version=1) for player in ("newcomer", "p1")]
        older = asyncio.ensure_future(other.submit_many("b", events))
        await other.submit("b", "p2", delta=1)
    assert [(r.score, r.stale) for r in await older] == [(7, True), (1, False)]


async def test_an_event_does_not_overtake_one_that_waits_behind_another_player(
    coordinator, other, settings, held
):
    await board_of_zeros(coordinator)
    async with Coordinator(settings) as third, held(coordinator.submit("b", "p0", delta=1)):
        writes = [asyncio.ensure_future(other.submit("b", "p0", delta=1))]
        await other.submit("b", "p9", delta=1)
        async with held(third.submit("b", "p1", value=1)):
            writes.append(asyncio.ensure_future(other.submit("b", "p1", value=2)))
            await other.submit("b", "p9", delta=1)
        writes.append(asyncio.ensure_future(other.submit("b", "p1", value=3)))  # nobody has p1 locked now
        await other.submit("b", "p9", delta=1)
    await asyncio.gather(*writes)
    assert (await other.rank("b", "p1")).score == 3


async def test_an_event_whose_caller_gave_up_does_not_overwrite_a_later_one(
    coordinator, other, settings, held, until_one_waits
):
    await board_of_zeros(coordinator)
    async with Coordinator(settings) as third, held(coordinator.submit("b", "p0", delta=1)):
        async with held(third.submit("b", "p1", value=1)):
            events = [Event(player_id=player, value=111) for player in ("p0", "p1")]
            abandoned = asyncio.ensure_future(other.submit_many("b", events))
            await until_one_waits()
            await other.submit("b", "p9", delta=1)
        abandoned.cancel()
        await other.submit("b", "p9", delta=1)
        later = asyncio.ensure_future(other.submit("b", "p1", value=222))
        await other.submit("b", "p9", delta=1)
    await later
    await other.submit("b", "p0", delta=1)
    assert (await other.rank("b", "p1")).score == 222


async def test_waiting_for_one_player_holds_up_no_newcomer(coordinator, other, held, until_one_waits):
    await board_of_zeros(coordinator)
    async with held(coordinator.submit("b", "p0", delta=1)):
        waiting = asyncio.ensure_future(other.submit("b", "p0", delta=1))
        await until_one_waits()
        newcomers = deltas(f"new{n}" for n in range(500))
        assert len(await asyncio.wait_for(other.submit_many("b", newcomers), PATIENCE_S / 2)) == 500
    assert (await waiting).score == 2


async def test_a_flood_for_a_busy_player_is_refused_and_others_are_served(coordinator, settings, held):
    await board_of_zeros(coordinator)
    async with tuned(settings, max_queued=10_000) as other:
        async with held(coordinator.submit("b", "p0", delta=1)):
            floods = []
            for _ in range(9):
                floods.append(asyncio.ensure_future(other.submit_many("b", deltas(["p0"] * 4_000))))
                await other.submit("b", "p9", delta=1)
        outcomes = await asyncio.gather(*floods, return_exceptions=True)
        kinds = Counter(map(type, outcomes))
        assert kinds.keys() == {list, ResourceExhaustedError}
        assert (await other.rank("b", "p0")).score == 1 + 4_000 * kinds[list]


async def test_a_single_event_for_a_busy_player_is_refused_once_their_queue_is_full(
    coordinator, settings, held
):
    await board_of_zeros(coordinator)
    async with tuned(settings, max_queued=10_000) as other:
        await other.submit("b", "p9", delta=1)
        async with held(coordinator.submit("b", "p0", delta=1)):
            waiting = []
            for count in 1, 10_000:  # The first leaves the queue, to wait for the lock.
                waiting.append(asyncio.ensure_future(other.submit_many("b", deltas(["p0"] * count))))
                await asyncio.sleep(0)
                await eventually(lambda: other.submit("b", "p9", delta=1))
            with pytest.raises(ResourceExhaustedError):
                await asyncio.wait_for(other.submit("b", "p0", delta=1), PATIENCE_S / 2)
        await asyncio.gather(*waiting)


async def test_a_segment_of_a_window_that_closed_meanwhile_is_archived(coordinator, other, held, clock):
    await coordinator.create_board("b", shards=2, windows=["daily"], grace_s=0)
    await coordinator.submit("b", "p1", value=1, time=datetime(2020, 1, 1, tzinfo=UTC))
    await coordinator.submit("b", "p2", value=1, time=datetime(2020, 1, 1, tzinfo=UTC))
    day = datetime.fromtimestamp(base.clock.now(), UTC)
    async with held(coordinator.submit("b", "p1", delta=7, segments={"region": "eu"})):
        clock.advance(days=1)
        await other.submit_many("b", deltas(["p2"], time=day), backfill=True)
    board = await recorded(other, "b")
    name = view_name(board.id, f"daily:{day:%Y-%m-%d}", "region=eu")
    assert (await recorded(other, name)).storage == "archived"


@pytest.mark.parametrize("player", ["p0", "newcomer"])
async def test_an_event_sent_to_both_at_once_counts_once(coordinator, other, held, until_one_waits, player):
    await board_of_zeros(coordinator)
    async with held(coordinator.submit("b", player, delta=5, event_id="e")):
        repeat = asyncio.ensure_future(other.submit("b", player, delta=5, event_id="e"))
        await until_one_waits()
    assert ((await repeat).score, repeat.result().duplicate) == (5, True)


async def test_a_ban_waits_for_the_events_being_scored(coordinator, other, held, until_one_waits):
    await board_of_zeros(coordinator)
    async with held(coordinator.submit("b", "newcomer", delta=5)):
        ban = asyncio.ensure_future(other.ban("b", "newcomer"))
        await until_one_waits()
    assert await ban
    assert await other.rank("b", "newcomer") is None
    assert (await other.history("b", "newcomer")).score == Decimal(5)


async def test_the_log_is_trimmed_while_events_are_being_scored(coordinator, settings, held):
    await board_of_zeros(coordinator)
    async with held(coordinator.submit("b", "p0", delta=5)), tuned(settings, log_retention_s=0) as trimmer:
        board = await trimmer._boards.use("b", lambda b: asyncio.sleep(0, b))
        await trim(trimmer._context, board.projection, board.estimator)
        assert (await board.projection.refresh()).log_start == len(PLAYERS)
    await assert_agrees(coordinator, "b", dict.fromkeys(PLAYERS, 0) | {"p0": 5})


async def test_a_sweep_passes_over_a_busy_player(coordinator, other, held, monkeypatch):
    sweep = Session.sweep_events
    # The coordinators' own sweeps would take over steps of this one, with the usual retention.
    monkeypatch.setattr(Session, "sweep_events", lambda *_: False)
    await board_of_zeros(coordinator)
    await coordinator.submit_many("b", [*deltas(["p0"] * 50), *deltas(["p1"] * 50)])
    async with held(coordinator.submit("b", "p0", delta=1)):
        while await other._context.ledger.write(lambda session: sweep(session, -3_600)):
            pass
    assert [len((await other.history("b", player)).events) for player in ("p0", "p1")] == [51, 0]


async def test_a_hot_player_and_whole_matches_neither_deadlock_nor_lose_a_point(
    coordinator, other, monkeypatch
):
    monkeypatch.setattr(claims, "_PARTITIONS", 4)
    await coordinator.create_board("b", shards=2)
    await coordinator.start_season("b", "s1")
    totals = Counter()

    async def play(api, seed):
        rng = random.Random(seed)
        for turn in range(12):
            players = rng.choice([["hot"], rng.sample(PLAYERS, 100), [f"new{turn}", rng.choice(PLAYERS)]])
            results = await api.submit_many("b", deltas(players))
            assert [result.player_id for result in results] == players
            totals.update(players)

    await asyncio.gather(*(play(api, seed) for seed, api in enumerate([coordinator, other] * 5)))
    await assert_agrees(other, "b", dict(totals))
    assert await scores_in(coordinator, "season") == totals

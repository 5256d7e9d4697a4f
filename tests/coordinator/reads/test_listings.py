"""Pages and neighbours that are asked for at once."""

import asyncio

import numpy as np
import pytest

from coordinator.reads.estimator import Estimator
from histogram import Sketch, counts
from shardboard import ResourceExhaustedError, UnavailableError
from sharding.hashed import HashLayout
from sharding.scripts import WINDOW
from tests.support.boards import BOARD, filled
from tests.support.faults import tuned
from tests.support.model import eventually, load, standings, triples


async def test_concurrent_calls_get_their_own_rows_from_shared_visits(coordinator, layout, monkeypatch):
    rows = standings(await filled(coordinator, layout, size=1_000, shards=8))
    link, scripts = coordinator._context.link, []
    real_run = link.run
    monkeypatch.setattr(link, "run", lambda calls: scripts.extend(calls) or real_run(calls))

    places = [*range(0, 1_000, 25), 1, 998, 999]
    absent, *found = await asyncio.gather(
        coordinator.rank(BOARD, "absent", around=3),
        *(coordinator.rank(BOARD, rows[at][0], around=3) for at in places),
    )
    assert absent is None
    firsts = [min(max(at - 3, 0), 993) for at in places]
    assert [triples(me.neighbours) for me in found] == [rows[first : first + 7] for first in firsts]
    if layout != "range":  # Its calls each go to one band.
        assert 0 < sum(call.script is WINDOW for call in scripts) < 8 * len(places) / 2

    pages = await asyncio.gather(*(coordinator.top(BOARD, 9, from_rank=at + 1) for at in places))
    assert [triples(page.entries) for page in pages] == [rows[at : at + 9] for at in places]


async def flooded(api, monkeypatch):
    """Stalls Redis, and asks for pages until one is refused. Returns the calls, and what ends the stall."""
    await filled(api, "hash")
    link, released = api._context.link, asyncio.Event()
    real_run = link.run

    async def stalled(calls):
        await released.wait()
        return await real_run(calls)

    monkeypatch.setattr(link, "run", stalled)
    calls = []
    while not any(call.done() for call in calls):
        calls.append(asyncio.ensure_future(api.top(BOARD, 1_000, from_rank=1)))
        await asyncio.sleep(0.002)
    return calls, released


async def test_a_flood_of_pages_is_refused_and_the_top_is_not(settings, monkeypatch):
    async with tuned(settings, max_queue_wait_s=0.001, read_patience_s=30) as api:
        calls, released = await flooded(api, monkeypatch)
        with pytest.raises(ResourceExhaustedError):
            await next(call for call in calls if call.done())
        top = asyncio.ensure_future(api.top(BOARD, 100, fresh=True))
        await asyncio.wait([top], timeout=0.1)  # A refusal would come now.
        released.set()
        assert len((await top).entries) == 100
        first, *_ = await asyncio.gather(*calls, return_exceptions=True)
        assert len(first.entries) == 300


async def test_a_page_that_has_waited_is_not_read_without_a_check_of_the_ledger(settings, monkeypatch):
    async def unreachable():
        raise UnavailableError("the ledger is down")

    async with tuned(settings, max_queue_wait_s=0.001) as api:
        calls, released = await flooded(api, monkeypatch)
        monkeypatch.setattr("coordinator.projection.board._MAX_UNCHECKED_S", 0)
        monkeypatch.setattr((await api._boards._find(BOARD)).projection, "refresh", unreachable)
        released.set()
        outcomes = await asyncio.gather(*calls, return_exceptions=True)
        assert any(isinstance(outcome, UnavailableError) for outcome in outcomes)


@pytest.mark.parametrize("layout", ["hash", "tiered"])
async def test_neighbours_are_right_whatever_the_guess_of_their_scores(coordinator, layout, monkeypatch):
    await coordinator.create_board(BOARD, layout=layout, shards=4)
    scores = {f"p{n}": int(1.03 ** (n % 250)) if n < 500 else 40 for n in range(600)}
    await load(coordinator, BOARD, scores)
    rows, places = standings(scores), [*range(3, 597, 7), 596]
    for reach in (0, 1, 2, 5, 60, 2**53):
        monkeypatch.setattr(Estimator, "guess_reach", lambda *_, reach=reach: reach)
        found = await asyncio.gather(*(coordinator.rank(BOARD, rows[at][0], around=3) for at in places))
        assert [triples(me.neighbours) for me in found] == [rows[at - 3 : at + 4] for at in places]


async def test_a_reach_past_the_last_key_lists_only_players(coordinator, monkeypatch):
    await coordinator.create_board(BOARD, shards=2)
    await load(coordinator, BOARD, scores := {"ann": -1, "cy": -2, "bob": 1 - 2**53})
    monkeypatch.setattr(Estimator, "guess_reach", lambda *_: 2**53)
    assert triples((await coordinator.rank(BOARD, "bob", around=1)).neighbours) == standings(scores)


async def with_a_table(api, distinct):
    """Pages alone earn the board its table of counts. Returns the standings."""
    await api.create_board(BOARD, shards=4)
    scores = {f"p{n}": n * 7_919 % distinct for n in range(3_000)}
    await load(api, BOARD, scores, batch=1_000)
    table = (await api._boards._find(BOARD)).counts

    async def is_counted():
        await asyncio.gather(*(api.top(BOARD, 9, from_rank=1_000) for _ in range(20)))
        return await table.current() is not None

    await eventually(is_counted)
    return standings(scores)


async def assert_pages(api, rows, places):
    pages = await asyncio.gather(*(api.top(BOARD, 9, from_rank=at + 1) for at in places))
    assert [triples(page.entries) for page in pages] == [rows[at : at + 9] for at in places]
    assert [bool(page.next_cursor) for page in pages] == [at + 9 < len(rows) for at in places]
    assert {page.total for page in pages} == {len(rows)}


@pytest.mark.parametrize("distinct", [3, 40, 3_000])
async def test_with_a_table_nearly_every_page_by_rank_takes_one_visit(coordinator, distinct, monkeypatch):
    rows, searches, locate = await with_a_table(coordinator, distinct), [], HashLayout.locate
    monkeypatch.setattr(HashLayout, "locate", lambda *given: searches.append(1) or locate(*given))
    await assert_pages(coordinator, rows, places := [*range(70, 3_000, 17), 2_990, 2_991, 2_999, 3_000])
    assert len(searches) < len(places) / 10


async def test_a_page_by_rank_is_right_whatever_the_table_says(coordinator, monkeypatch):
    rows, tie_near = await with_a_table(coordinator, 200), counts.tie_near
    for off in (-900, -20, -3, 3, 20):

        def wrong(runs, position, off=off):
            key, ahead, tied = tie_near(runs, position)
            return key, ahead + off, tied

        monkeypatch.setattr(counts, "tie_near", wrong)
        await assert_pages(coordinator, rows, range(70, 3_000, 97))


def test_the_histogram_guesses_a_reach_that_holds_about_that_many_keys():
    keys = np.sort(np.random.default_rng(1).lognormal(16, 2, 300_000).astype(np.int64))
    (sketch := Sketch()).update(keys)
    sample = keys[3_000:-3_000:1_000]
    reaches = np.array([sketch.histogram().reach(int(key), 12) for key in sample])
    held = keys.searchsorted(sample + reaches) - keys.searchsorted(sample - reaches)
    assert 22 < held.mean() < 28
    assert sketch.histogram().reach(int(keys[5]), 12) is None

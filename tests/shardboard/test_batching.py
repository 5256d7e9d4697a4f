import asyncio

import pytest

from shardboard import Event, FailedPreconditionError, NotFoundError, ResourceExhaustedError, ShardboardError
from shardboard.coalesce import Coalescer
from tests.support.server import calls_answered


@pytest.fixture(autouse=True)
async def board(client):
    await client.create_board("b", shards=2)


async def test_concurrent_calls_share_a_few_requests(client):
    before = calls_answered("grpc", "submit_packed") + calls_answered("grpc", "rank_packed")
    results = await asyncio.gather(*(client.submit("b", f"p{n}", value=-n) for n in range(1000)))
    standings = await asyncio.gather(*(client.rank("b", f"p{n}", mode="exact") for n in range(1000)))
    assert [result.score for result in results] == [-n for n in range(1000)]
    assert [(s.player_id, s.rank) for s in standings] == [(f"p{n}", n + 1) for n in range(1000)]
    assert 2 <= calls_answered("grpc", "submit_packed") + calls_answered("grpc", "rank_packed") - before <= 8


async def test_one_players_events_keep_their_order_across_batches(client):
    calls = [client.submit("b", "p", delta=1) for _ in range(3000)]
    last = client.submit_many("b", [Event(player_id="p", delta=1)])
    *results, (final,) = await asyncio.gather(*calls, last)
    assert [result.score for result in [*results, final]] == list(range(1, 3002))


async def test_one_callers_mistake_spares_the_others(client):
    outcomes = await asyncio.gather(
        client.submit("b", "good", value=1),
        client.submit("b", "\ud800", value=1),
        client.submit("b", "p", value="1.5"),
        client.submit("b", "p", value=2**60),
        client.submit("b", "p", value=1, subscore="x"),
        client.submit("other", "p", value=1),
        client.rank("b", "x" * 300),
        client.rank("b", "nobody"),
        client.submit("b", "fine", value=2),
        return_exceptions=True,
    )
    assert [isinstance(o, ShardboardError) for o in outcomes] == [False, *[True] * 6, False, False]
    assert [entry.player_id for entry in (await client.top("b", fresh=True)).entries] == ["fine", "good"]


async def test_a_cancelled_caller_spares_the_others(client):
    gone, kept = (asyncio.create_task(client.submit("b", player, value=1)) for player in ("gone", "kept"))
    await asyncio.sleep(0)
    gone.cancel()
    assert (await kept).score == 1


async def test_many_board_names_do_not_pile_up(client):
    for n in range(300):
        with pytest.raises(NotFoundError):
            await client.rank(f"unknown-{n}", "p")
    assert len(client._batchers) < 100


async def test_closing_fails_calls_and_never_cancels_their_callers(client):
    calls = asyncio.gather(client.submit("b", "p", value=1), client.top("b"), return_exceptions=True)
    await asyncio.sleep(0)
    await client.aclose()
    assert all(isinstance(outcome, ShardboardError) for outcome in await calls)
    with pytest.raises(FailedPreconditionError, match="closed"):
        await client.rank("b", "p")


async def test_a_full_queue_still_takes_the_rest_of_a_call_that_has_begun():
    batches = Coalescer(lambda items: asyncio.sleep(0, items), max_batch=1, max_queued=1)
    first = batches.submit("first")
    with pytest.raises(ResourceExhaustedError):
        batches.submit("new")
    assert await asyncio.gather(first, batches.submit("rest", admitted=True)) == ["first", "rest"]
    await batches.aclose()

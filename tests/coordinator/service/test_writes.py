"""What an event does to a score, and that it does it once."""

import asyncio
from decimal import Decimal

import pytest

from coordinator import Coordinator
from shardboard import AlreadyExistsError, Event, InvalidArgumentError, OutOfRangeError, SubmitResult
from tests.support.model import all_pages, assert_agrees, population, triples

LARGEST = 2**53 - 1


async def test_deltas_add_up_from_zero(coordinator, create):
    await create()
    results = [await coordinator.submit("b", "ann", delta=delta) for delta in (5, 7, -20)]
    assert results == [SubmitResult("ann", score, duplicate=False, visible=True) for score in (5, 12, -8)]
    assert await all_pages(coordinator, "b") == [("ann", -8, 1)]


@pytest.mark.parametrize(
    ("keep", "order", "scores"),
    [("latest", "desc", [10, 5, 12]), ("best", "desc", [10, 10, 12]), ("best", "asc", [10, 5, 5])],
)
async def test_a_value_replaces_or_only_improves(coordinator, create, keep, order, scores):
    await create(keep=keep, order=order)
    for value, score in zip((10, 5, 12), scores, strict=True):
        assert (await coordinator.submit("b", "ann", value=value)).score == score
        assert await all_pages(coordinator, "b") == [("ann", score, 1)]


async def test_a_delta_can_lower_a_best_score(coordinator, create):
    await create({"ann": 10}, keep="best")
    assert (await coordinator.submit("b", "ann", delta=-3)).score == 7


async def test_decimals_add_without_rounding(coordinator, create):
    await create({"bob": "0.3", "cy": "0.29"}, decimals=2)
    await coordinator.submit("b", "ann", delta=0.1)
    assert (await coordinator.submit("b", "ann", delta=0.2)).score == Decimal("0.3")
    assert await all_pages(coordinator, "b") == [
        ("ann", Decimal("0.3"), 1),
        ("bob", Decimal("0.3"), 1),
        ("cy", Decimal("0.29"), 3),
    ]


@pytest.mark.parametrize("order", ["desc", "asc"])
async def test_the_largest_scores_stay_one_apart(coordinator, create, order):
    sizes = (LARGEST, LARGEST - 1, LARGEST - 2, 10**15 + 1, 10**15)
    scores = {f"p{sign * size}": sign * size for size in sizes for sign in (1, -1)}
    await create(scores, order=order)
    await assert_agrees(coordinator, "b", scores, order, limit=3)
    assert (await coordinator.verify("b")).ok


async def test_ids_are_stored_and_found_unchanged(coordinator, create):
    ids = ["{}x", "{a}", "a/b", "007", "7", "✨Multi✨", "\uffff", "😀", " a ", "A", "a", "a\n", "é" * 128]
    scores = dict.fromkeys(ids, 1)
    await create(scores)
    await assert_agrees(coordinator, "b", scores, limit=1)


async def test_a_removed_player_leaves_no_gap_and_returns_from_zero(coordinator, create):
    await create({"ann": 30, "bob": 20, "cy": 0})
    assert [await coordinator.remove("b", player) for player in ("ann", "ann", "eve")] == [True, False, False]
    assert await coordinator.rank("b", "ann") is None
    await assert_agrees(coordinator, "b", {"bob": 20, "cy": 0})
    assert await coordinator.remove("b", "cy")

    await coordinator.submit("b", "ann", delta=1)
    await assert_agrees(coordinator, "b", {"bob": 20, "ann": 1})
    assert (await coordinator.get_board("b")).players == 2


async def test_a_repeated_event_counts_once_and_reports_the_current_score(coordinator, create):
    await create()
    await coordinator.submit("b", "ann", delta=5, event_id="e1")
    await coordinator.submit("b", "ann", delta=1, event_id="e2")
    again = await coordinator.submit("b", "ann", delta="5.0", event_id="e1")
    assert again == SubmitResult("ann", 6, duplicate=True, visible=True)
    assert await all_pages(coordinator, "b") == [("ann", 6, 1)]


async def test_a_late_repeat_undoes_neither_a_newer_value_nor_a_removal(coordinator, create):
    await create()
    await coordinator.submit("b", "ann", value=5, event_id="e1")
    await coordinator.submit("b", "ann", value=9, event_id="e2")
    assert (await coordinator.submit("b", "ann", value=5, event_id="e1")).score == 9
    await coordinator.remove("b", "ann")
    again = await coordinator.submit("b", "ann", value=5, event_id="e1")
    assert (again.score, again.duplicate) == (None, True)
    assert await all_pages(coordinator, "b") == []


async def test_an_event_id_with_another_payload_is_refused(coordinator, create):
    await create()
    await coordinator.submit("b", "ann", delta=5, event_id="e1")
    for payload in ({"delta": 6}, {"value": 5}):
        with pytest.raises(AlreadyExistsError, match="e1"):
            await coordinator.submit("b", "ann", event_id="e1", **payload)
    assert await all_pages(coordinator, "b") == [("ann", 5, 1)]


async def test_event_ids_belong_to_one_board_and_player(coordinator, create, layout):
    await create()
    await coordinator.create_board("other", layout=layout, shards=2)
    for board, player in (("b", "ann"), ("b", "bob"), ("other", "ann")):
        result = await coordinator.submit(board, player, delta=5, event_id="match-1")
        assert (result.score, result.duplicate) == (5, False)


async def test_a_batch_runs_in_order_and_a_refused_event_spares_the_rest(coordinator, create):
    await create(max_score=100)
    results = await coordinator.submit_many(
        "b",
        [
            Event(player_id="ann", delta=60, event_id="e1"),
            Event(player_id="ann", delta=60, event_id="e1"),
            Event(player_id="ann", delta=61, event_id="e1"),
            Event(player_id="ann", delta=60, event_id="e2"),
            Event(player_id="", value=1),
            Event(player_id="eve", value="nan"),
            Event(player_id="ann", delta=1, event_id="e2"),
            Event(player_id="bob", value=70),
        ],
    )
    assert [(r.score, r.duplicate) if isinstance(r, SubmitResult) else type(r) for r in results] == [
        (60, False),
        (60, True),
        AlreadyExistsError,
        OutOfRangeError,
        InvalidArgumentError,
        InvalidArgumentError,
        (61, False),
        (70, False),
    ]
    assert await all_pages(coordinator, "b") == [("bob", 70, 1), ("ann", 61, 2)]
    assert await coordinator.submit_many("b", []) == []


async def test_the_largest_batch_is_taken_whole(coordinator, create):
    scores = population(10_000)
    await create(scores, shards=1)
    await assert_agrees(coordinator, "b", scores, limit=10_000)
    assert None not in await coordinator.ranks("b", scores, mode="exact")


async def test_two_coordinators_racing_with_the_same_events_count_each_once(coordinator, create, settings):
    await create()
    async with Coordinator(settings) as other:
        results = await asyncio.gather(
            *(
                api.submit("b", f"p{n % 40}", delta=n, event_id=f"e{n}")
                for n in range(200)
                for api in (coordinator, other)
            )
        )
        assert sum(result.duplicate for result in results) == 200
        for api in (coordinator, other):
            await assert_agrees(api, "b", {f"p{n}": sum(range(n, 200, 40)) for n in range(40)})


async def test_a_visible_write_shows_in_the_next_read_of_another_coordinator(coordinator, create, settings):
    await create(population(100))
    async with Coordinator(settings) as other:
        for n in range(1, 11):
            assert (await coordinator.submit("b", f"p{n}", value=n * 10**6)).visible
            assert triples([await other.rank("b", f"p{n}", mode="exact")]) == [(f"p{n}", n * 10**6, 1)]
            assert triples((await other.top("b", 1, fresh=True)).entries) == [(f"p{n}", n * 10**6, 1)]

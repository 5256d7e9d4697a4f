"""Where a player or a score stands, in each mode."""

import asyncio

from tests.support.model import all_pages, assert_agrees, population, standings, triples

MODES = ("auto", "exact", "approx")


async def test_the_lowest_score_is_first_in_every_call_on_an_ascending_board(coordinator, create):
    scores = {f"p{score}": score for score in range(1, 21)}
    await create(scores, order="asc")
    await assert_agrees(coordinator, "b", scores, "asc", limit=7)
    assert (await all_pages(coordinator, "b"))[0] == ("p1", 1, 1)
    assert [triples(chunk)[0] async for chunk in coordinator.export("b")] == [("p1", 1, 1)]
    for mode in MODES:
        for answer in (
            await coordinator.rank("b", "p1", mode=mode),
            await coordinator.rank_for_score("b", 1, mode=mode),
            await coordinator.score_for_rank("b", 1, mode=mode),
            await coordinator.score_for_rank("b", top_percent=5, mode=mode),
        ):
            assert (answer.score, answer.rank, answer.label) == (1, 1, "Top 5%")


async def test_a_friend_at_zero_sits_between_the_others_and_an_absent_one_is_none(coordinator, create):
    await create({"minus": -1, "zero": 0, "plus": 1})
    for mode in MODES:
        friends = await coordinator.ranks("b", ["minus", "absent", "zero", "plus", "zero"], mode=mode)
        assert triples(friends) == [("minus", -1, 3), None, ("zero", 0, 2), ("plus", 1, 1), ("zero", 0, 2)]
        assert await coordinator.ranks("b", ["absent"], mode=mode) == [None]
        assert await coordinator.ranks("b", [], mode=mode) == []


async def test_labels_round_up_without_float_error(coordinator, create):
    await create({f"p{rank}": -rank for rank in range(1, 101)})
    for mode in MODES:
        found = await coordinator.ranks("b", [f"p{rank}" for rank in range(1, 101)], mode=mode)
        assert [me.label for me in found] == [f"Top {rank}%" for rank in range(1, 101)]
        assert [me.top_percent for me in found] == list(range(1, 101))


async def test_a_score_far_above_all_others_is_counted_and_percentiles_stay_right(coordinator, create):
    scores = population(999)
    await create(scores)
    await coordinator.rank("b", "p1", mode="approx")
    scores["whale"] = (await coordinator.submit("b", "whale", value=10**15)).score
    want = standings(scores)
    for mode in MODES:
        found = await coordinator.ranks("b", [player for player, _, _ in want], mode=mode)
        assert triples(found) == want
        assert (found[0].player_id, found[0].label, found[0].total) == ("whale", "Top 0.1%", 1_000)


async def test_auto_is_exact_within_the_exact_top_and_a_marked_estimate_below(coordinator, create):
    await create({f"p{rank}": -rank for rank in range(1, 501)}, exact_top=50)
    ranks = [500, 1, 50, 51, 200]
    for mode, exact in [("auto", [False, True, True, False, False]), ("approx", [False] * 5)]:
        found = await coordinator.ranks("b", [f"p{rank}" for rank in ranks], mode=mode)
        assert [me.exact for me in found] == exact
        assert [(me.rank_low, me.rank, me.rank_high, me.total) for me in found] == [
            (rank, rank, rank, 500) for rank in ranks
        ]


async def test_concurrent_callers_each_get_their_own_standing(coordinator, create):
    scores = population(300)
    await create(scores)
    want = [row for standing in standings(scores) for row in (standing, None)]
    found = await asyncio.gather(
        *(coordinator.rank("b", row[0] if row else "absent", mode=MODES[n % 3]) for n, row in enumerate(want))
    )
    assert triples(found) == want


async def test_a_score_ranks_behind_only_strictly_better_ones(coordinator, create):
    await create({"a": "10.5", "b": 10, "c": 10, "d": -1}, decimals=1)
    for mode in MODES:
        asked = (99, 10.5, 10.1, 10, 9.9, -1, -2)
        found = [await coordinator.rank_for_score("b", score, mode=mode) for score in asked]
        assert [answer.rank for answer in found] == [1, 1, 2, 2, 4, 4, 5]
        assert {(answer.total, answer.exact) for answer in found} == {(4, mode != "approx")}
        assert found[-1].label == "Top 100%"


async def test_the_score_for_a_rank_is_the_one_in_that_row(coordinator, create):
    await create({"a": 101, "b": 100, "c": 100, "d": 99, "gone": 102})
    await coordinator.score_for_rank("b", 1, mode="approx")
    await coordinator.remove("b", "gone")
    for mode in MODES:
        found = [await coordinator.score_for_rank("b", rank, mode=mode) for rank in range(1, 6)]
        assert [a and (a.score, a.rank) for a in found] == [(101, 1), (100, 2), (100, 2), (99, 4), None]


async def test_the_score_for_a_percentage_is_the_last_inside_it(coordinator, create):
    await create({f"p{rank}": 1_000 - rank for rank in range(1, 201)})
    for mode in MODES:
        for percent, rank in [(0.001, 1), (7, 14), (7.4, 14), (29, 58), (100, 200)]:
            answer = await coordinator.score_for_rank("b", top_percent=percent, mode=mode)
            assert (answer.score, answer.rank) == (1_000 - rank, rank)


async def test_on_an_empty_board_any_score_is_first_and_no_rank_has_a_score(coordinator, create):
    await create()
    for mode in MODES:
        answer = await coordinator.rank_for_score("b", 5, mode=mode)
        assert (answer.rank, answer.total) == (1, 0)
        assert await coordinator.rank("b", "ann", mode=mode) is None
        assert await coordinator.score_for_rank("b", 1, mode=mode) is None
        assert await coordinator.score_for_rank("b", top_percent=50, mode=mode) is None

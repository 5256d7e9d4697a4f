"""Bad input gets a typed error and changes nothing."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from shardboard import Event, InvalidArgumentError, NotFoundError, OutOfRangeError
from shardboard.columns import EventColumns
from tests.support.model import all_pages, load, standings

LARGEST = 2**53 - 1
SCORES = {"high": LARGEST, "ann": 5, "low": -LARGEST}


@pytest.fixture(autouse=True)
async def unchanged_board(coordinator, create):
    board = await create(SCORES)
    yield
    assert await all_pages(coordinator, "b") == standings(SCORES)
    assert [(b.name, b.layout, b.shards, b.players) for b in await coordinator.list_boards()] == [
        ("b", board.layout, board.shards, 3)
    ]
    assert (await coordinator.verify("b")).ok


async def refused(error, *calls):
    outcomes = []
    for call in calls:
        try:
            outcomes.append(await call)
        except Exception as raised:
            outcomes.append(type(raised))
    assert outcomes == [error] * len(calls)


async def test_what_is_not_a_finite_number_is_refused(coordinator):
    floats = (float("nan"), float("inf"), Decimal("-Infinity"), 1.5, "1e-999999999")
    for bad in (*floats, "", "-", "1-2", "1,5", "1_000", " 1", "0x10", "\u0663", True, [1], 10**5000):
        await refused(
            InvalidArgumentError,
            coordinator.submit("b", "ann", value=bad),
            coordinator.submit("b", "new", delta=bad),
            coordinator.rank_for_score("b", bad),
        )


async def test_too_many_decimals_are_refused_and_never_rounded(coordinator, layout):
    await coordinator.create_board("cents", layout=layout, shards=2, decimals=2)
    with pytest.raises(InvalidArgumentError, match="more than 2 decimals"):
        await coordinator.submit("cents", "ann", value="1.005")
    await refused(OutOfRangeError, coordinator.submit("cents", "ann", value=LARGEST))
    assert (await coordinator.submit("cents", "ann", delta="1.0100")).score == Decimal("1.01")
    await coordinator.delete_board("cents")


async def test_a_score_or_a_sum_beyond_the_limit_is_refused(coordinator):
    await refused(
        OutOfRangeError,
        *(
            coordinator.submit("b", "ann", value=v)
            for v in (9007199254740993, 2**53, -(2**53), "1e999999999")
        ),
        coordinator.submit("b", "high", delta=1),
        coordinator.submit("b", "low", delta=-1),
        coordinator.submit("b", "ann", delta=2**63),
        coordinator.submit("b", "new", delta=2**53),
        coordinator.rank_for_score("b", 2**53),
    )


async def test_an_id_that_is_empty_huge_or_not_text_is_refused(coordinator):
    for bad in ("", "x" * 257, "é" * 129, "x" * 10**6, "a\0b", "\ud800", 7, b"ann"):
        await refused(
            InvalidArgumentError,
            coordinator.submit("b", bad, value=1),
            coordinator.submit("b", "ann", delta=1, event_id=bad),
            coordinator.remove("b", bad),
            coordinator.rank("b", bad),
            coordinator.ranks("b", ["ann", bad]),
        )
    await refused(InvalidArgumentError, coordinator.ranks("b", "ann"))


async def test_a_malformed_event_is_refused(coordinator):
    await refused(
        InvalidArgumentError,
        coordinator.submit("b", "ann"),
        coordinator.submit("b", "ann", delta=1, value=1),
        coordinator.submit("b", "ann", value=1, subscore=1),
        coordinator.submit("b", "ann", value=1, time=datetime.now(UTC).replace(tzinfo=None)),
        coordinator.submit_columns("b", EventColumns(player_ids=["x", "y"], amounts=["1"], is_delta=[False])),
    )
    no_event_id = EventColumns(player_ids=["ann"], amounts=["1"], is_delta=[True])
    assert isinstance((await coordinator.submit_columns("b", no_event_id)).errors[0], InvalidArgumentError)


async def test_an_oversized_batch_is_refused_whole(coordinator):
    ids = [f"p{n}" for n in range(10_001)]
    await refused(
        InvalidArgumentError,
        coordinator.submit_many("b", [Event(player_id=player, value=1, event_id="e") for player in ids]),
        coordinator.ranks("b", ids),
    )


async def test_an_unknown_board_is_not_found_and_not_created(coordinator):
    await refused(
        NotFoundError,
        coordinator.submit("B", "ann", value=1),
        coordinator.remove("B", "ann"),
        coordinator.top("B"),
        coordinator.rank("B", "ann"),
        coordinator.rank_for_score("B", 1),
        coordinator.score_for_rank("B", 1),
        anext(coordinator.export("B")),
        coordinator.get_board("B"),
        coordinator.board_status("B"),
        coordinator.delete_board("B"),
        coordinator.verify("B"),
        coordinator.rebuild("B"),
        coordinator.rebalance("B"),
        coordinator.reshard("B", shards=2),
    )


async def test_a_cursor_that_is_forged_or_from_another_board_is_refused(coordinator, layout):
    await coordinator.create_board("twin", layout=layout, shards=4)
    await load(coordinator, "twin", SCORES)
    real, foreign = [(await coordinator.top(board, 1)).next_cursor for board in ("b", "twin")]
    await coordinator.delete_board("twin")
    altered = [real[:at] + "AB"[real[at] == "A"] + real[at + 1 :] for at in range(len(real))]
    forged = [foreign, "", "1", "✨", "A" * 10**6, real[:-1], real + "A", 7, *altered]
    await refused(InvalidArgumentError, *(coordinator.top("b", cursor=cursor) for cursor in forged))
    await refused(InvalidArgumentError, coordinator.top("b", cursor=real, from_rank=1))


async def test_read_arguments_out_of_bounds_are_refused(coordinator):
    await refused(
        InvalidArgumentError,
        *(coordinator.top("b", from_rank=rank) for rank in (0, -1, 1.5, 2**53 + 1)),
        *(coordinator.top("b", limit) for limit in (0, -1, 10_001, "10", True)),
        *(coordinator.rank("b", "ann", around=around) for around in (-1, 501)),
        *(coordinator.score_for_rank("b", top_percent=share) for share in (0, -1, 100.1, float("nan"))),
        coordinator.score_for_rank("b"),
        coordinator.score_for_rank("b", 0),
        coordinator.score_for_rank("b", 1, top_percent=1),
        coordinator.rank("b", "ann", mode="roughly"),
    )


async def test_board_settings_that_make_no_sense_are_refused(coordinator, layout):
    def create(name="new", **options):
        return coordinator.create_board(name, **{"layout": layout, **options})

    await refused(
        InvalidArgumentError,
        *(create(name) for name in ("", "a b", "a/b", "{a}", "a\n", "x" * 129, None)),
        *(create(**{option: "other"}) for option in ("layout", "order", "keep", "ties")),
        *(create(shards=shards) for shards in (0, 1_025)),
        *(create(decimals=decimals) for decimals in (-1, 16)),
        create(exact_top=0),
        create(subscore_order="asc"),
        create(epoch=datetime.now(UTC)),
        coordinator.reshard("b"),
        coordinator.reshard("b", shards=0),
        coordinator.reshard("b", layout="other"),
    )
    await refused(
        OutOfRangeError,
        create(max_score=0),
        create(max_score=2**53),
        create(ties="earliest", max_score=2**50),
    )

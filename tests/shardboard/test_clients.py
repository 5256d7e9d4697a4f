"""Both clients give the answers that the coordinator gives in its own process."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import pytest

import shardboard
from shardboard import AsyncClient, Client, Event
from shardboard.limits import MAX_BATCH

NOON = datetime(2026, 10, 10, 12, tzinfo=UTC)


class InThread:
    """Lets one test drive the blocking client too, without blocking the server's loop."""

    def __init__(self, client):
        self._client = client

    def __getattr__(self, name):
        return lambda *args, **kwargs: asyncio.to_thread(getattr(self._client, name), *args, **kwargs)

    async def export(self, board):
        for chunk in await asyncio.to_thread(list, self._client.export(board)):
            yield chunk


@pytest.fixture(params=["async", "blocking"])
def either(request, client):
    with Client(client.address, timeout_s=60) as blocking:
        yield client if request.param == "async" else InThread(blocking)


async def test_boards_are_created_listed_and_deleted(either, coordinator):
    made = await either.create_board(
        "laps", shards=2, order="asc", keep="best", ties="earliest", decimals=2, max_score="99.5", epoch=NOON
    )
    assert (made.order, made.keep, made.max_score, made.epoch) == ("asc", "best", Decimal("99.5"), NOON)
    assert made == await either.get_board("laps") == await coordinator.get_board("laps")
    assert await either.list_boards() == [made]
    assert await either.board_status("laps") == await coordinator.board_status("laps")
    status = await either.status()
    assert (status.boards, [node.role for node in status.nodes]) == (1, ["primary"] * 3)
    with pytest.raises(shardboard.AlreadyExistsError):
        await either.create_board("laps")
    assert await either.delete_board("laps") == made
    with pytest.raises(shardboard.NotFoundError, match="laps"):
        await either.get_board("laps")


@pytest.mark.parametrize(
    ("board", "extra"),
    [
        ({"decimals": 6}, {}),
        ({"ties": "subscore", "subscore_order": "asc", "max_score": 1000}, {"subscore": 0}),
        ({"ties": "earliest", "max_score": 1000, "epoch": NOON}, {"time": NOON}),
    ],
)
async def test_reads_equal_the_coordinators(either, coordinator, board, extra):
    await either.create_board("b", shards=2, **board)
    ids = ["007", "a/b", "✨", "z", "{}x"]
    await either.submit_many("b", [Event(player_id=p, value=n - 2, **extra) for n, p in enumerate(ids)])
    page = await either.top("b", 2, fresh=True)
    for name, args, options in [
        ("top", [2], {"fresh": True}),
        ("top", [2], {"cursor": page.next_cursor}),
        ("top", [], {"from_rank": 4}),
        ("rank", ["✨"], {"mode": "exact"}),
        ("rank", ["✨"], {"around": 1}),
        ("rank", ["✨"], {"around": 0}),
        ("rank", ["nobody"], {}),
        ("ranks", [[*ids, "nobody"]], {"mode": "exact"}),
        ("ranks", [ids], {"mode": "approx"}),
        ("ranks", [[]], {}),
        ("rank_for_score", [1], {"mode": "exact"}),
        ("score_for_rank", [2], {"mode": "exact"}),
        ("score_for_rank", [6], {"mode": "exact"}),
        ("score_for_rank", [], {"top_percent": 40.5, "mode": "exact"}),
    ]:
        got = await getattr(either, name)("b", *args, **options)
        # repr tells 1 from Decimal("1.000000")
        assert repr(got) == repr(await getattr(coordinator, name)("b", *args, **options))
    exported = [entry async for chunk in either.export("b") for entry in chunk]
    assert exported == list((await coordinator.top("b", fresh=True)).entries)


async def test_writes_report_scores_repeats_and_refusals(either):
    await either.create_board("b", shards=2)
    first = await either.submit("b", "ann", delta=2**53 - 1, event_id="e")
    assert first == shardboard.SubmitResult("ann", 2**53 - 1, False, True)
    repeat, overflow, empty, fine = await either.submit_many(
        "b",
        [
            Event(player_id="ann", delta=2**53 - 1, event_id="e"),
            Event(player_id="ann", delta=1),
            Event(player_id="", value=1),
            Event(player_id="bob", delta=-4),
        ],
    )
    assert (repeat.duplicate, fine.score) == (True, -4)
    assert (overflow.code, empty.code) == ("OUT_OF_RANGE", "INVALID_ARGUMENT")
    assert [await either.remove("b", "ann"), await either.remove("b", "ann")] == [True, False]
    assert (await either.submit("b", "ann", delta=2**53 - 1, event_id="e")).score is None


async def test_jobs_report_progress_and_a_result(either):
    await either.create_board("b", shards=2)
    await either.submit_many("b", [Event(player_id=f"p{n}", value=n) for n in range(200)])
    progress = []
    board = await either.reshard("b", layout="range", shards=3, on_progress=progress.append)
    assert (board.layout, board.shards, board.players) == ("range", 3, 200)
    assert {update.job for update in progress} == {"reshard"}
    plan = await either.rebalance("b", dry_run=True)
    assert (plan.dry_run, sum(plan.before), sum(plan.after)) == (True, 200, 200)
    assert await either.rebuild("b", in_place=True) == board
    assert await either.verify("b") == shardboard.Verification(checked=200, differences=0, examples=())
    with pytest.raises(shardboard.NotFoundError):
        await either.verify("other")


async def test_a_list_over_the_batch_limit_is_split(either):
    await either.create_board("b", shards=2)
    ids = [f"p{n}" for n in range(MAX_BATCH + 1)]
    results = await either.submit_many("b", (Event(player_id=p, value=-n) for n, p in enumerate(ids)))
    assert [result.player_id for result in results] == ids
    assert [s.rank for s in await either.ranks("b", ids, mode="exact")] == list(range(1, len(ids) + 1))
    assert [entry.player_id async for chunk in either.export("b") for entry in chunk] == ids


async def test_bad_arguments_are_typed_errors(either):
    await either.create_board("b", shards=1)
    for call in [
        lambda: either.create_board("c", layout="round"),
        lambda: either.create_board("c", shards=0),
        lambda: either.create_board("c", shards=2**70),
        lambda: either.create_board("c", ties="earliest", epoch=NOON.replace(tzinfo=None)),
        lambda: either.submit("b", "p", value=float("nan")),
        lambda: either.submit("b", "p", value=1, delta=1),
        lambda: either.submit(["b"], "p", value=1),
        lambda: either.submit("\ud800", "p", value=1),
        lambda: either.rank("b", 7),
        lambda: either.rank("b", "p", mode="guess"),
        lambda: either.rank("b", "p", around=-1),
        lambda: either.ranks("b", "p"),
        lambda: either.top("b", 0),
        lambda: either.top("b", "10"),
        lambda: either.top("b", from_rank=0),
        lambda: either.top("b", cursor="forged"),
        lambda: either.top("b", cursor=""),
        lambda: either.score_for_rank("b"),
        lambda: either.score_for_rank("b", 1, top_percent=1),
    ]:
        with pytest.raises(shardboard.InvalidArgumentError):
            await call()
    assert [(board.name, board.players) for board in await either.list_boards()] == [("b", 0)]


async def test_threads_share_a_blocking_client(client):
    await client.create_board("b", shards=1)

    def submit_from_threads():
        with Client(client.address, connections=2) as shared, ThreadPoolExecutor(8) as pool:
            return sorted(pool.map(lambda _: shared.submit("b", "p", delta=1).score, range(64)))

    assert await asyncio.to_thread(submit_from_threads) == list(range(1, 65))


def test_the_address_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("SHARDBOARD_ADDRESS", "127.0.0.1:7555")
    assert (AsyncClient().address, AsyncClient("localhost:1").address) == ("127.0.0.1:7555", "localhost:1")


@pytest.mark.parametrize("options", [{"timeout_s": 0}, {"timeout_s": float("nan")}, {"connections": 0}])
def test_bad_options_are_refused(options):
    with pytest.raises(shardboard.InvalidArgumentError):
        AsyncClient(**options)


def test_importing_the_clients_loads_nothing_of_the_server():
    code = "import shardboard, sys; print({'numpy', 'redis', 'pydantic', 'coordinator'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

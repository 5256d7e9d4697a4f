import math
from contextlib import aclosing
from decimal import Decimal

import pytest
import redis
from redis.crc import key_slot

from coordinator.files import diff, zsets
from coordinator.files.diff import Diff, Difference
from coordinator.files.options import ImportOptions
from coordinator.files.zset_importer import import_sorted_sets
from coordinator.local import LocalCluster
from shardboard import InvalidArgumentError, NotFoundError

MANY = {f"p{n}": n - 1000 for n in range(3000)}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("source"), primaries=0) as running:
        yield running


@pytest.fixture
def old(server):
    with redis.Redis.from_url(server.url) as connection:
        connection.flushall()
        connection.execute_command("ACL SETUSER reader on >pw ~* +type +zcard +zscan +zmscore")
        yield connection


@pytest.fixture
def url(server, old):
    """Of a user who has only the commands that the guide lists, so any write would fail the test."""
    return f"redis://reader:pw@{server.addresses[0]}"


@pytest.fixture(autouse=True)
def short_steps(monkeypatch, small_sizes):
    monkeypatch.setattr(zsets, "STEP_MEMBERS", 100)
    monkeypatch.setattr(zsets, "BLOCK_MEMBERS", 300)
    monkeypatch.setattr(diff, "MAX_BATCH", 200)


def load(board, url, keys=("lb",), on_progress=None, **options):
    return import_sorted_sets(
        board.api, board.name, url, keys, ImportOptions(**options), on_progress=on_progress
    )


async def differences(board, url, keys=("lb",), round=False):
    async with zsets.open_sorted_sets(url, keys) as sets:
        comparison = Diff(board.api, await board.api.get_board(board.name), sets, round=round, wait_s=0)
        async with aclosing(comparison.differences()) as found:
            return [difference async for difference in found]


def before_each_look(monkeypatch, action):
    """Runs `action` whenever diff is about to look again at its suspects in Redis."""
    in_redis = Diff._in_redis

    async def look(self, players):
        await action()
        return await in_redis(self, players)

    monkeypatch.setattr(Diff, "_in_redis", look)


async def test_a_sorted_set_is_copied_in_short_steps_with_progress(board, old, url):
    scores = MANY | {"{}x": 2**53 - 1, " ✨ ": 0, "1.2E+11": -(10**15), "Total": 4}
    old.zadd("lb", scores)
    old.config_resetstat()
    steps = []
    summary = await load(board, url, on_progress=steps.append)
    assert (await board.scores(), summary.applied, summary.repeated_players) == (scores, len(scores), 0)
    assert old.info("commandstats")["cmdstat_zscan"]["calls"] >= 20
    checked = [step.done for step in steps if step.job == "check"]
    assert (len(checked) > 5, checked, checked[-1]) == (True, sorted(checked), 1000)
    assert await differences(board, url) == []


async def test_a_write_after_the_scan_is_not_overwritten(board, old, url, monkeypatch):
    old.zadd("lb", {"a": 1, "b": 2})
    submit_columns = board.api.submit_columns

    async def after_a_live_write(name, events):
        monkeypatch.undo()
        await board.api.submit(name, "a", value=9)
        return await submit_columns(name, events)

    monkeypatch.setattr(board.api, "submit_columns", after_a_live_write)
    summary = await load(board, url, if_absent=True)
    assert (await board.scores(), summary.applied, summary.present) == ({"a": 9, "b": 2}, 1, 1)


@pytest.mark.parametrize(("keep", "shared"), [("latest", 1), ("best", 5)])
async def test_a_player_in_several_keys_gets_one_score_and_is_named(new_board, old, url, keep, shared):
    old.zadd("x", {"a": 1, "both": 5})
    old.zadd("y", {"b": 2, "both": 1})
    board = await new_board(keep=keep)
    summary = await load(board, url, ["x", "y", "x"])
    assert await board.scores() == {"a": 1, "b": 2, "both": shared}
    assert [(p.player_id, p.lines) for p in summary.first_repeated] == [("both", [1, 2])]
    assert await differences(board, url, ["x", "y"]) == []


async def test_a_scan_starts_again_when_its_key_moves_to_another_node(board, own_cluster):
    with redis.RedisCluster.from_url(own_cluster.url) as cluster:
        cluster.zadd("lb", MANY)
        cluster.zadd("other", {"a": 1})
        giver = cluster.get_node_from_key("lb")
        taker = next(node for node in cluster.get_primaries() if node != giver)
        moved = []

        def move_halfway(step):
            if step.job == "check" and step.done > 500 and not moved:
                moved.append(slot := key_slot(b"lb"))
                taker_id = cluster.cluster_myid(taker)
                cluster.cluster_setslot(taker, cluster.cluster_myid(giver), slot, "IMPORTING")
                cluster.cluster_setslot(giver, taker_id, slot, "MIGRATING")
                giver.redis_connection.execute_command("MIGRATE", taker.host, taker.port, "lb", 0, 60_000)
                for node in (taker, giver):
                    cluster.cluster_setslot(node, taker_id, slot, "NODE")

        summary = await load(board, own_cluster.url, ["lb", "other"], move_halfway)
    assert moved
    assert (await board.scores(), summary.applied, summary.repeated_players) == (MANY | {"a": 1}, 3001, 0)
    assert await differences(board, own_cluster.url, ["lb", "other"]) == []


async def test_a_float_with_noise_needs_round(new_board, old, url):
    board = await new_board(decimals=1)
    old.zadd("lb", {"tenth": 0.1, "sum": 0.1 + 0.2})
    with pytest.raises(
        InvalidArgumentError, match=r"key 'lb': member 'sum': score 0.30000000000000004 .* --round"
    ):
        await load(board, url)
    assert await board.scores() == {}
    old.zadd("lb", {"half": -0.25, "tiny": 1e-30})
    await load(board, url, round=True)
    assert await board.scores() == {
        "sum": Decimal("0.3"),
        "tenth": Decimal("0.1"),
        "tiny": 0,
        "half": Decimal("-0.3"),
    }
    assert await differences(board, url, round=True) == []
    found = await differences(board, url)
    assert [(d.player_id, "--round" in d.problem) for d in found] == [
        ("half", True),
        ("sum", True),
        ("tiny", True),
    ]


async def test_members_that_no_board_can_hold_are_reported_and_the_others_imported(board, old, url):
    old.zadd("lb", {"a": 1, "up": math.inf, "down": -math.inf, b"\xff\xfe": 2, "": 3, "n\0l": 4})
    summary = await load(board, url)
    assert (await board.scores(), summary.refused) == ({"a": 1}, 5)
    assert sorted(reason.count for reason in summary.refused_reasons) == [1, 1, 1, 2]
    reasons = {problem.reason for problem in summary.refused_rows}
    assert {"member 'up': the score is infinite", r"member b'\xff\xfe': the id is not UTF-8 text"} < reasons
    summary = await load(board, url, skip_bad=True)
    assert (summary.skipped, summary.refused) == (5, 0)
    assert [bool(difference.problem) for difference in await differences(board, url)] == [True] * 5


async def test_a_wrong_key_or_board_is_refused_before_anything_is_written(new_board, board, old, url):
    old.zadd("lb", {"a": 1})
    old.set("text", "x")
    with pytest.raises(NotFoundError, match="has no key 'typo'"):
        await load(board, url, ["lb", "typo"])
    with pytest.raises(InvalidArgumentError, match="'text' is a string, not a sorted set"):
        await load(board, url, ["lb", "text"])
    with pytest.raises(InvalidArgumentError, match="needs a subscore"):
        await load(await new_board(ties="subscore"), url)
    assert await board.scores() == {}


@pytest.mark.parametrize("layout", ["hash", "range", "tiered"])
async def test_diff_finds_players_on_either_side_and_other_scores(new_board, old, url, layout):
    board = await new_board(layout=layout, exact_top=10)
    old.zadd("lb", MANY)
    assert len(await differences(board, url)) == len(MANY)
    await load(board, url)
    old.zrem("lb", "p1000")
    old.zadd("lb", {"p7": 5, "zero": 0})
    assert await differences(board, url) == [
        Difference("p1000", None, 0),
        Difference("p7", 5, -993),
        Difference("zero", 0, None),
    ]


async def test_diff_clears_a_player_whose_write_was_on_its_way(board, old, url, monkeypatch):
    old.zadd("lb", {"late": 1, "lost": 2})
    before_each_look(monkeypatch, lambda: board.api.submit(board.name, "late", value=1))
    assert await differences(board, url) == [Difference("lost", 2, None)]


async def test_diff_tells_a_board_that_always_lags_from_one_that_is_wrong(board, old, url, monkeypatch):
    async def play():
        for player, error in {"lagging": 0, "wrong": 1000}.items():
            await board.api.submit(board.name, player, value=old.zincrby("lb", 1, player) - 1 + error)

    await play()
    before_each_look(monkeypatch, play)
    assert [(d.player_id, d.problem) for d in await differences(board, url)] == [
        ("wrong", "kept changing, and never agreed")
    ]

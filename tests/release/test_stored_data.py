"""What a release stored opens whole, gives the answers that the release gave, and takes further writes."""

import pytest
import redis

from coordinator.local import LocalCluster
from tests.release import RELEASES, stores, transcript


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, ledger_kind, ledger_url, tmp_path, request):
    """Restores the release's ledger at `ledger_url`, and gives the folder that it came from."""
    folder = release / ledger_kind
    if ledger_kind == "sqlite":
        stores.restore_sqlite(folder, tmp_path / "ledger.db")
    else:
        stores.restore_postgres(folder, request.getfixturevalue("postgres"))
    return folder


@pytest.fixture
def empty_redis(tmp_path):
    """Every copy of a ledger names the same keys, so no two tests can share a server."""
    with LocalCluster(tmp_path, primaries=0) as server:
        yield server.url


@pytest.mark.parametrize("redis_keys", ["kept", "lost"])
@pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
async def test_the_answers_are_those_of_the_release(
    release, stored, ledger_url, empty_redis, redis_keys, clock
):
    if redis_keys == "kept":
        stores.restore_redis(stored, empty_redis)
    steps = transcript.read(stored)
    clock.set(steps[0]["clock"])
    async with transcript.connected(release, empty_redis, ledger_url) as send:
        await transcript.replay(steps, send, clock.set)


async def test_the_redis_keys_are_read_and_not_rebuilt(release, stored, ledger_url, empty_redis, clock):
    """A rebuild would give right answers too, so each layout's keys are marked with a wrong score."""
    stores.restore_redis(stored, empty_redis)
    with redis.Redis.from_url(empty_redis) as server:
        for key in server.scan_iter(_type="zset"):
            server.zadd(key, {"cy": 1}, xx=True, incr=True)
    clock.set(transcript.read(stored)[0]["clock"])
    async with transcript.connected(release, empty_redis, ledger_url) as send:
        for board in ("game", "laps", "duel"):
            _, verification = await send(f"POST /v1/boards/{board}/verify", {})
            assert verification["differences"], board


ESTIMATE = {"rank": 5, "rank_low": 5, "rank_high": 5, "exact": False}


@pytest.mark.parametrize(
    ("old", "new", "differs"),
    [
        ({"a": [{"b": 1}]}, {"a": [{"b": 1, "c": 2}], "d": 3}, False),
        ({"a": [{"b": 1}]}, {"a": [{"b": 2}]}, True),
        ({"a": None}, {}, True),
        ([1], [1, 2], True),
        (True, 1, True),
        ({"next_cursor": "1a"}, {"next_cursor": "2b"}, False),
        ({"next_cursor": "1a"}, {"next_cursor": None}, True),
        (ESTIMATE, ESTIMATE | {"rank": 6, "rank_high": 7}, False),
        (ESTIMATE, ESTIMATE | {"rank": 6, "rank_low": 6, "rank_high": 7}, True),
        (ESTIMATE | {"exact": True}, ESTIMATE, True),
    ],
)
def test_which_answers_differ(old, new, differs):
    assert any(transcript.differences(old, new)) == differs

"""Views, profiles and moderation over gRPC, and the input that they refuse."""

import asyncio
from contextlib import aclosing, closing
from decimal import Decimal

import pytest

from coordinator import Coordinator
from coordinator.api.server import Server
from shardboard import (
    AsyncClient,
    Bounds,
    Client,
    Event,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
    OutOfRangeError,
    Profile,
    ResourceExhaustedError,
)
from shardboard.v1 import leaderboards_pb2, types_pb2, views_pb2
from tests.support.server import on_ports, port_of, until
from tests.support.views import at

pytestmark = pytest.mark.usefixtures("clock")

ANN = Profile(name="<b>x</b> ✨", country="")
VIEW = {"window": "daily", "segment": "region=eu"}


@pytest.fixture
async def game(client):
    bounds = Bounds(max_delta="1e3", events_per_minute=100)
    await client.create_board(
        "b",
        shards=2,
        decimals=2,
        windows=["weekly", "daily"],
        timezone="Europe/Berlin",
        grace_s=0,
        rolling_days=7,
        season="s1",
        bounds=bounds,
    )
    await client.submit("b", "a", delta="1.5", segments={"region": "eu"})
    await client.submit_many("b", [Event(player_id=p, value=1, segments={"region": p}) for p in ("eu", "na")])
    await client.set_profiles("b", {"a": ANN, "na": Profile(avatar="n.png")})


READS = {
    "board": lambda api: api.get_board("b"),
    "top": lambda api: api.top("b", fresh=True, profiles=True, **VIEW),
    "rank": lambda api: api.rank("b", "eu", **VIEW),
    "around": lambda api: api.rank("b", "eu", around=1, profiles=True, **VIEW),
    "ranks": lambda api: api.ranks("b", ["na", "a"], profiles=True, **VIEW),
    "rank_for_score": lambda api: api.rank_for_score("b", 0, **VIEW),
    "score_for_rank": lambda api: api.score_for_rank("b", top_percent=100, **VIEW),
    "friends": lambda api: api.friends("b", ["eu", "na", "a"], profiles=True, **VIEW),
    "distribution": lambda api: api.distribution("b", 5, **VIEW),
    "windows": lambda api: api.list_windows("b"),
    "segments": lambda api: api.list_segments("b", window="season", limit=1),
    "profiles": lambda api: api.get_profiles("b", ["a", "eu"]),
    "history": lambda api: api.history("b", "a"),
    "actions": lambda api: api.list_actions("b"),
}


async def test_both_clients_read_what_the_coordinator_does(game, coordinator, client, server):
    with Client(server.grpc_address) as blocking:
        for read in READS.values():
            assert await read(client) == await asyncio.to_thread(read, blocking) == await read(coordinator)
    page = await READS["top"](client)
    assert [(e.player_id, e.score, e.profile) for e in page.entries] == [
        ("a", Decimal("1.50"), ANN),
        ("eu", 1, None),
    ]
    assert [e.profile for e in (await READS["around"](client)).neighbours] == [ANN, None]
    assert [s and s.profile for s in await READS["ranks"](client)] == [None, ANN]
    assert [chunk async for chunk in client.export("b", **VIEW)] == [
        list((await client.top("b", **VIEW)).entries)
    ]
    board = await client.get_board("b")
    assert (board.windows, board.grace_s, board.bounds.max_delta) == (("daily", "weekly"), 0, 1_000)


async def test_changes_and_their_results_cross_the_wire(game, client, stub):
    old = Event(player_id="a", delta=1, time=at("2026-10-01T00:00:00Z"))
    assert await client.ban("b", "a", reason="bot")
    (live,), (backfilled,) = [await client.submit_many("b", [old], backfill=flag) for flag in (False, True)]
    assert (live.missed, live.banned, live.visible) == (
        ("daily:2026-10-01", "weekly:2026-W40", "rolling"),
        True,
        False,
    )
    assert backfilled.missed == ()
    assert await client.unban("b", "a")
    assert await client.correct("b", "a", "0.25", window="daily:2026-10-01")
    assert (await client.rank("b", "a", window="daily:2026-10-01")).score == Decimal("0.25")
    assert await client.erase("b", "a")
    await client.set_profiles("b", {"na": Profile()})
    assert await client.get_profiles("b", ["a", "na"]) == {}
    assert (await client.set_bounds("b", Bounds())).bounds == Bounds()
    assert (await client.start_season("b", "s2")).season == "s2"

    event = types_pb2.Event(player_id="raw", value="9", segments={"region": "eu"})
    await stub.Submit(leaderboards_pb2.SubmitRequest(board="b", event=event))
    requests = [
        leaderboards_pb2.RankRequest(board="b", player_id="raw", segment=f"region={r}") for r in ("eu", "na")
    ]
    assert [outcome.standing.total async for outcome in stub.RankStream(iter(requests))] == [2, 0]


def event_at(text):
    return lambda api: api.submit("b", "a", delta=1, time=at(text))


def event_in(segments):
    return lambda api: api.submit("b", "a", delta=1, segments=segments)


REFUSED = [
    *(
        (InvalidArgumentError, "window", lambda api, w=w: api.top("b", window=w))
        for w in (
            "",
            "Daily",
            "daily:",
            "daily:2026-02-30",
            "daily:20261010",
            "daily:9999-12-31",
            "weekly:2025-W53",
            "weekly:2026-W1",
            "rolling:7",
        )
    ),
    *(
        (InvalidArgumentError, "segment", lambda api, s=s: api.rank("b", "a", segment=s))
        for s in ("", "eu", "region=", "a/b=c", "a=\0", ["x"])
    ),
    *(
        (InvalidArgumentError, "segment", event_in(s))
        for s in ({"a": 1}, {"a": "x\ny=z"}, {"a": "é" * 33}, ["a=b"], dict.fromkeys("abcdefgh", "x"))
    ),
    *(
        (InvalidArgumentError, "IANA", lambda api, z=z: api.create_board("c", timezone=z))
        for z in ("", "Mars/Olympus", "localtime", "../UTC")
    ),
    (FailedPreconditionError, "only daily, weekly", lambda api: api.top("b", window="monthly")),
    (
        InvalidArgumentError,
        "move",
        lambda api: api.submit("b", "a", segments={"a": "b"}, time=at("2020-01-01T00:00:00Z")),
    ),
    (NotFoundError, "season", lambda api: api.top("b", window="season:s0")),
    (OutOfRangeError, "24 hours ahead", event_at("2026-10-11T12:00:01Z")),
    (OutOfRangeError, "1970", event_at("0001-01-02T00:00:00Z")),
    (OutOfRangeError, "24 hours ahead", lambda api: api.correct("b", "a", 1, window="daily:2027-01-01")),
    (InvalidArgumentError, "subscore", lambda api: api.correct("b", "a", 1, subscore=1)),
    (InvalidArgumentError, "list of", lambda api: api.create_board("c", windows="daily")),
    (InvalidArgumentError, "rolling_days", lambda api: api.create_board("c", rolling_days=91)),
    (InvalidArgumentError, "season name", lambda api: api.start_season("b", "a/b")),
    (InvalidArgumentError, "not be above", lambda api: api.set_bounds("b", Bounds(min_delta=2, max_delta=1))),
    (InvalidArgumentError, "decimals", lambda api: api.set_bounds("b", Bounds(min_score="0.001"))),
    (InvalidArgumentError, "5,000", lambda api: api.friends("b", map(str, range(5_001)))),
    (InvalidArgumentError, "name of 'a'", lambda api: api.set_profiles("b", {"a": Profile(name="x" * 257)})),
    (InvalidArgumentError, "reason", lambda api: api.ban("b", "a", reason="\0")),
    (InvalidArgumentError, "limit", lambda api: anext(api.watch("b", 1_001))),
    (NotFoundError, "no board", lambda api: anext(api.watch("c"))),
]


async def test_bad_input_names_its_cause_and_changes_nothing(game, coordinator, client):
    before = [await read(client) for read in READS.values()]
    for api in (coordinator, client):
        for error, cause, call in REFUSED:
            with pytest.raises(error, match=cause):
                await call(api)
        with pytest.raises(InvalidArgumentError, match="cursor"):
            await api.top("b", window="weekly", cursor=(await api.top("b", 1, window="daily")).next_cursor)
    assert [await read(client) for read in READS.values()] == before


def leader(page):
    return page.entries and (page.entries[0].player_id, page.entries[0].score)


async def test_a_watcher_hears_of_changes_to_the_top_only_and_follows_the_rollover(
    game, client, clock, settings
):
    async with Coordinator(settings) as other, aclosing(client.watch("b", 1, window="daily")) as pages:
        assert leader(await anext(pages)) == ("a", 1.5)
        following = asyncio.ensure_future(anext(pages))
        await other.submit("b", "last", value=0)
        assert not (await asyncio.wait([following], timeout=0.6))[0]
        await other.submit("b", "z", value=9)
        assert leader(await following) == ("z", 9)
        clock.advance(days=1)
        page = await anext(pages)
        assert (page.window, page.entries) == ("daily:2026-10-11", ())


async def test_a_slow_reader_gets_the_latest_and_nothing_between(game, coordinator, client, server):
    with Client(server.grpc_address) as blocking, closing(blocking.watch("b", 1)) as waiting:
        async with aclosing(coordinator.watch("b", 1)) as local, aclosing(client.watch("b", 1)) as remote:
            readers = (lambda: anext(local), lambda: anext(remote), lambda: asyncio.to_thread(next, waiting))
            assert [leader(await read()) for read in readers] == [("a", 1.5)] * 3
            async with aclosing(coordinator.watch("b", 1)) as quick:
                for score in (5, 6, 7):
                    await coordinator.submit("b", "z", value=score)
                    while leader(await anext(quick)) != ("z", score):
                        pass
            assert [leader(await read()) for read in readers] == [("z", 7)] * 3
    await until(lambda: not coordinator._started.feeds._feeds)


async def test_a_watcher_outlasts_a_restart_of_its_server(game, coordinator, settings):
    async with Server(coordinator, on_ports(settings)) as first:
        client = AsyncClient(first.grpc_address, timeout_s=60)
        pages = client.watch("b", 1)
        await anext(pages)
        following = asyncio.ensure_future(anext(pages))
    async with client, aclosing(pages), Server(coordinator, on_ports(settings, port_of(first.grpc_address))):
        await coordinator.submit("b", "z", value=9)
        assert leader(await following) == ("z", 9)


async def test_a_plain_grpc_watch_ends_when_the_board_is_deleted(game, client, stub):
    call = stub.WatchTop(views_pb2.WatchTopRequest(board="b"))
    assert len((await call.read()).entries) == 3
    await client.delete_board("b")
    assert (await call.code()).name == "NOT_FOUND"


async def test_watchers_are_limited(game, settings):
    async with Coordinator(settings.model_copy(update={"max_calls": 1})) as api:
        async with aclosing(api.watch("b")) as first:
            await anext(first)
            with pytest.raises(ResourceExhaustedError):
                await anext(api.watch("b"))
        async with aclosing(api.watch("b")) as second:
            assert (await anext(second)).total == 3

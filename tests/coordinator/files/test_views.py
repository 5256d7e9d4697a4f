"""Imports that reach windows, segments, bounds and profiles."""

import asyncio
import random

import pytest

from coordinator import Coordinator
from coordinator.api.server import Server
from coordinator.files import sending
from coordinator.files.exporter import export_file
from coordinator.files.importer import import_file
from coordinator.files.options import ImportOptions
from shardboard import AsyncClient, Bounds, PermissionDeniedError, Profile, UnavailableError
from tests.support.keys import add_key

REGION = {"segments": {"region": "region"}}
PROFILE = {"profile": {"name": "name", "avatar": "avatar", "country": "country"}}


async def scores(board, **view):
    page = await board.api.top(board.name, 1000, fresh=True, **view)
    return {entry.player_id: entry.score for entry in page.entries}


async def test_rows_apply_by_time_whatever_their_order_and_offsets(new_board, small_sizes):
    board = await new_board(windows=["monthly"])
    # The last of January is written with an offset that makes its text sort first.
    rows = [f"a,{minute},2021-01-31T12:{minute:02}:00Z,us" for minute in range(60)]
    rows += ["a,77,2021-01-31T08:00:00-05:00,eu", "a,88,2021-02-02T00:00:00Z,asia", "a,99,2021-02-03 00:00Z,"]
    rows += ["a b,1,2021-01-01T00:00:00Z,", "a b,2,2021-02-01T00:00:00Z,eu"]
    random.Random(1).shuffle(rows)
    content = "player,score,time,region\n" + "\n".join(rows)
    for repeats in (0, 65):
        assert (await board.load(content, **REGION)).repeats == repeats
        assert await scores(board, window="monthly:2021-01") == {"a": 77, "a b": 1}
        assert await scores(board, window="monthly:2021-01", segment="region=eu") == {"a": 77}
        assert await scores(board, segment="region=asia") == {"a": 99}
        assert await scores(board, segment="region=us") == {}


async def test_without_times_the_last_row_that_names_a_segment_decides(board):
    content = "player,score,region,tier\na,1,us,gold\nb,2,,gold\na,3, eu ,\na,4,,\n"
    await board.load(content, segments={"region": "region", "tier": "tier"})
    assert await scores(board, segment="region=eu") == {"a": 4}
    assert await scores(board, segment="tier=gold") == {"a": 4, "b": 2}
    assert len(await board.api.list_segments(board.name)) == 2


async def test_rows_without_times_are_said_to_count_now_and_bans_are_counted(new_board):
    board = await new_board(season="one")
    await board.api.ban(board.name, "b")
    summary = await board.load("player,score\na,1\nb,2\n")
    assert (summary.untimed, summary.banned) == (2, 1)
    assert await scores(board, window="season") == {"a": 1}


async def test_a_backfill_makes_up_for_what_a_live_import_missed(new_board):
    board = await new_board(windows=["daily"])
    content = "player,score,time\na,1,2021-01-01T00:00:00Z\n"
    assert (await board.load(content, add=True, backfill=False)).missed == 1
    again = await board.load(None, add=True)
    assert (again.repeats, again.missed, await board.scores()) == (1, 0, {"a": 1})


@pytest.mark.parametrize(
    ("row", "options", "reason"),
    [
        ("a,101,2021-01-01T00:00:00Z,eu", {}, "score 101 is above the board's bound of 100"),
        ("a,-0.1,2021-01-01T00:00:00Z,eu", {}, "below the board's bound of 0"),
        ("a,51,2021-01-01T00:00:00Z,eu", {"add": True}, "above the board's bound of 50"),
        ("a,1,1969-12-31T23:59:59Z,eu", {}, "outside the board's"),
        ("a,1,2999-01-01T00:00:00Z,eu", {}, "outside the board's"),
        ("a,1,2021-01-01T00:00:00Z,3.0", REGION, "'3.0' looks like a name that was reformatted"),
        ('a,1,2021-01-01T00:00:00Z,"e\nu=1"', REGION, "no control characters"),
        (f"a,1,2021-01-01T00:00:00Z,{'é' * 33}", REGION, "at most 64 bytes"),
        (f"a,1,2021-01-01T00:00:00Z,{'x' * 65}", {"profile": {"country": "region"}}, "0 to 64 bytes"),
        ("z,1,2021-01-01T00:00:00Z,us", {"event": "score", **REGION}, "on line 2 with another segment"),
    ],
)
async def test_a_row_that_the_board_would_refuse_stops_the_import(new_board, row, options, reason):
    bounds = Bounds(min_score=0, max_score=100, max_delta=50)
    board = await new_board(windows=["daily"], decimals=1, bounds=bounds)
    message = await board.refusal(
        f"player,score,time,region\nz,1,2021-01-01T00:00:00Z,eu\n{row}\n", **options
    )
    assert "line 3: " in message
    assert reason in message


async def test_a_sum_past_a_bound_is_reported_and_leaves_no_profile(new_board):
    board = await new_board(bounds=Bounds(max_score=100, events_per_minute=1))
    content = "player,score,name\na,60,first\na,10,\na,60,refused\n"
    summary = await board.load(content, add=True, profile={"name": "name"})
    assert (summary.applied, [problem.line for problem in summary.refused_rows]) == (2, [4])
    assert await board.api.get_profiles(board.name, ["a"]) == {"a": Profile(name="first")}


async def test_a_json_fraction_names_no_segment(board):
    message = await board.refusal('{"player":"a","score":1,"region":3.0}\n', "in.jsonl", **REGION)
    assert "line 1: segment region must be a string or an integer" in message


async def test_profile_columns_keep_the_fields_that_they_do_not_give(board):
    await board.api.set_profiles(board.name, {"a": Profile(name="otter", avatar="o.png", country="FR")})
    content = '{"player":"a","score":1,"c":"NA","n":null}\n{"player":"b","score":1}\n'
    summary = await board.load(content, "in.jsonl", profile={"country": "c", "name": "n"})
    assert summary.profiles == 1
    assert await board.api.get_profiles(board.name, ["a", "b"]) == {
        "a": Profile(name="otter", avatar="o.png", country="NA")
    }


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
async def test_exported_profiles_stay_text_and_import_back(new_board, name):
    source, copy = await new_board(), await new_board()
    profiles = {"a": Profile(name="=1+1", avatar=' "x",\ny'), "b": Profile(name="'@b", country="+49")}
    await source.load("player,score\na,3\nb,2\nc,1\n")
    await source.api.set_profiles(source.name, profiles)
    await export_file(source.api, source.name, source.folder / name, profiles=True)
    if name == "out.csv":
        assert "2,b,2,''@b,,'+49" in (source.folder / name).read_text()
    await copy.load(None, name, **PROFILE)
    assert await copy.api.get_profiles(copy.name, ["a", "b", "c"]) == profiles


async def test_a_write_key_imports_unless_it_would_backfill(coordinator, settings, keys_file, tmp_path):
    (path := tmp_path / "in.csv").write_text("player,score,region\na,1,eu\n")
    await coordinator.create_board("plain", shards=1)
    await coordinator.create_board("daily", shards=1, windows=["daily"])
    key = add_key(keys_file, "game", "write")
    async with (
        Server(coordinator, settings.model_copy(update={"keys_file": keys_file})) as server,
        AsyncClient(server.grpc_address, api_key=key) as client,
    ):
        with pytest.raises(PermissionDeniedError, match="read and write"):
            await import_file(client, "plain", path, ImportOptions(profile={"name": "region"}))
        assert (await coordinator.get_board("plain")).players == 0
        assert (await import_file(client, "plain", path, ImportOptions(**REGION))).applied == 1
        with pytest.raises(PermissionDeniedError, match="--no-backfill"):
            await import_file(client, "daily", path)
        assert (await import_file(client, "daily", path, ImportOptions(backfill=False))).applied == 1


async def test_import_waits_for_segments_on_other_nodes_than_the_board(
    settings, own_cluster, tmp_path, monkeypatch
):
    rows = "".join(f"p{number},60,r{number}\n" for number in range(30))
    (path := tmp_path / "in.csv").write_text(f"player,score,region\n{rows}p0,60,r0\np0,-50,r0\n")
    options = ImportOptions(add=True, **REGION)
    impatient = settings.model_copy(update={"redis_url": own_cluster.url, "read_patience_s": 0})
    async with Coordinator(impatient) as api:
        await api.create_board("b", shards=1, max_score=100)
        await api.submit("b", "p0", value=0)
        (shard,) = (await api.board_status("b")).shards
        other = next(at for at, address in enumerate(own_cluster.addresses) if address != shard.node)
        own_cluster.kill_node(other)
        with monkeypatch.context() as patch:
            patch.setattr(sending, "VISIBLE_PATIENCE_S", 0)
            with pytest.raises(UnavailableError, match="a window or a segment is away"):
                await import_file(api, "b", path, options)
        assert (await api.history("b", "p0")).score == 10  # the refused row was not sent again

        waiting = asyncio.create_task(import_file(api, "b", path, options))
        await asyncio.to_thread(own_cluster.restart_node, other)
        await waiting
        for number in range(30):
            assert (await api.top("b", fresh=True, segment=f"region=r{number}")).total == 1

"""The known answer over gRPC, HTTP and both clients, and who may call what."""

import asyncio
import json
import re
import sys
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import grpc
import msgspec
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.metrics import MetricWrapperBase

from coordinator.api.http.routes import BINDINGS
from coordinator.contests import metrics
from shardboard import Client, InvalidArgumentError
from shardboard.client.blocking_contests import BlockingContests
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import snake_case
from shardboard.v1 import contests_pb2 as pb
from shardboard.v1.contests_pb2_grpc import ContestsStub
from tests.coordinator.cli.stack import environment
from tests.coordinator.contests.model import (
    KNOWN,
    KNOWN_PRIZES,
    POINTS,
    PRIZES,
    TEAMS,
    both_ledgers,
    live_match,
    open_match,
    rows,
)
from tests.support.server import until

ROOT = Path(__file__).parents[3]
FAR = datetime(2999, 1, 1, 0, 0, 0, 123_456, UTC)


@both_ledgers
async def test_the_async_client_gets_what_the_coordinator_has(client, api):
    remote, updates = client.contests, []
    await open_match(remote, deadline=FAR)
    assert (await remote.get_match("m")).deadline == FAR
    assert (await remote.set_deadline("m", None)).deadline is None
    await remote.freeze("m")
    await remote.post_points("m", 1, POINTS)
    for _ in ("live", "settled"):
        assert rows(await remote.leaderboard(7)) == KNOWN
        for read in (
            lambda side: side.list_matches(),
            lambda side: side.list_contests("m"),
            lambda side: side.get_contest(7),
            lambda side: side.leaderboard(7, 2, from_rank=2),
            lambda side: side.rank(7, 103, around=1),
            lambda side: side.rank(7, 5),
            lambda side: side.team("m", 102),
            lambda side: side.team("m", 5),
        ):
            assert await read(remote) == await read(api)
        assert await remote.settle("m", on_progress=updates.append) == await api.settle("m")
    assert await remote.results("m") == await api.results("m")
    assert (updates[-1].job, updates[-1].done) == ("settle", updates[-1].total)
    for bad in (remote.rank(7, None), remote.rank("7", 1), remote.leaderboard(2**63), remote.get_match(7)):
        with pytest.raises(InvalidArgumentError):
            await bad


async def test_the_blocking_client_has_every_operation(server, api):
    internal = {"store_contests", "store_teams", "store_entries", "result_rows", "send_part"}
    assert {name for name in vars(ContestOperations) if name[0] != "_"} - internal <= set(
        vars(BlockingContests)
    )
    await live_match(api)
    with Client(server.grpc_address) as client:
        assert rows(await asyncio.to_thread(client.with_timeout(60).contests.leaderboard, 7)) == KNOWN


async def test_the_example_runs_and_cleans_up(server, api):
    env = environment(SHARDBOARD_ADDRESS=server.grpc_address)
    example = await asyncio.create_subprocess_exec(
        sys.executable, ROOT / "examples/contest.py", env=env, stdout=asyncio.subprocess.PIPE
    )
    output = (await example.communicate())[0].decode()
    assert example.returncode == 0
    assert "  1. team 104: 395, wins 3000\n  3. team 102: 374, wins 1000\n  4. team 103: 219.5\n" in output
    assert await api.list_matches() == []


async def test_plain_grpc_messages_need_no_packing(channel):
    stub = ContestsStub(channel)
    assert (await stub.CreateMatch(pb.CreateMatchRequest(name="m"))).vice_multiplier == "1.5"
    await stub.CreateContests(pb.CreateContestsRequest(match="m", contest_ids=[7]))
    await stub.PutTeams(pb.PutTeamsRequest(match="m", teams=msgspec.to_builtins(TEAMS)))
    entries = [{"contest_id": 7, "team_id": team.team_id} for team in TEAMS]
    await stub.Enter(pb.EntriesRequest(match="m", entries=entries))
    for call in (
        stub.Enter(pb.EntriesRequest(match="m", packed=bytes(17))),
        stub.Enter(pb.EntriesRequest(match="m", packed=b"\xff" * 16)),
        stub.Enter(pb.EntriesRequest(match="m", packed=bytes(16 * 250_001))),
        stub.Enter(pb.EntriesRequest(match="m", packed=bytes(16), entries=entries)),
        stub.PutTeams(pb.PutTeamsRequest(match="m", packed={"team_ids": bytes(16), "athletes": bytes(21)})),
        stub.PutTeams(pb.PutTeamsRequest(match="m", packed={"team_ids": bytes(8), "athletes": bytes(11)})),
        stub.PutTeams(pb.PutTeamsRequest(match="m", teams=[{}])),
    ):
        assert await call.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert [update async for update in stub.FreezeMatch(pb.MatchRequest(match="m"))][-1].result.entries == 4
    await stub.PostPoints(pb.PostPointsRequest(match="m", version=1, points=map(str, POINTS)))
    page = await stub.GetContestLeaderboard(pb.GetContestLeaderboardRequest(contest_id=7))
    assert [(row.team_id, Decimal(row.score), row.rank) for row in page.entries] == KNOWN


async def test_contests_are_healthy_without_redis(channel):
    async def is_serving(service):
        answer = await health_pb2_grpc.HealthStub(channel).Check(
            health_pb2.HealthCheckRequest(service=service)
        )
        return answer.status == answer.SERVING

    async def boards_are_down():
        return not await is_serving("shardboard.v1.Leaderboards")

    await until(boards_are_down)
    assert await is_serving("shardboard.v1.Contests")


async def test_a_whole_match_over_http(http):
    async def call(path, body=None):
        response = await http.request(
            "GET" if body is None else "POST", f"/v1{path}", json=msgspec.to_builtins(body)
        )
        assert response.status_code == 200, response.text
        return json.loads(response.text, parse_float=Decimal)

    assert (await call("/matches", {"name": "m", "captain_multiplier": 2.0}))["vice_multiplier"] == Decimal(
        "1.5"
    )
    moved = await call("/matches/m/deadline", {"deadline": "2999-01-01T05:30:00+05:30"})
    assert moved["deadline"] == "2999-01-01T00:00:00Z"
    await call("/matches/m/contests", {"contest_ids": [7, 8], "prizes": PRIZES})
    await call("/matches/m/teams", {"teams": TEAMS})
    entries = [{"contest_id": contest, "team_id": team.team_id} for contest in (7, 8) for team in TEAMS]
    await call("/matches/m/entries", {"entries": entries})
    await call("/matches/m/withdrawals", {"entries": entries[-1:]})
    assert (await call("/matches/m/freeze", {}))["entries"] == 7
    receipt = await call("/matches/m/points", {"version": 1, "points": POINTS})
    assert receipt == {"outcome": "accepted", "served_version": 1, "zeroed": []}

    first = await call("/contests/7/leaderboard?limit=3")
    listed = (
        first["entries"] + (await call(f"/contests/7/leaderboard?cursor={first['next_cursor']}"))["entries"]
    )
    assert [(row["team_id"], row["score"], row["rank"]) for row in listed] == KNOWN
    rank = await call("/contests/7/teams/103/rank?around=1")
    assert (rank["version"], rank["rank"], rank["total"], rank["neighbours"]) == (1, 4, 4, listed[1:])
    assert [contest["rank"] for contest in (await call("/matches/m/teams/102"))["contests"]] == [3, 2]
    assert (await call("/matches/m/contests?after=7"))["contests"] == [await call("/contests/8")]

    settlement = await call("/matches/m/settle", {"version": 1})
    assert [row["prize"] for row in (await call("/matches/m/results?limit=4"))["results"]] == KNOWN_PRIZES
    assert (await call("/matches"))["matches"][0]["settlement"] == settlement
    assert (await http.delete("/v1/matches/m")).json()["name"] == "m"
    assert (await http.get("/v1/matches/m")).status_code == 404


async def test_bad_http_requests_get_their_status(http, api):
    await live_match(api)
    entry = {"contest_id": 7, "team_id": 101}
    for status, path, body in (
        (404, "/contests/9/leaderboard", None),
        (404, "/contests/7/teams/9/rank", None),
        (404, "/matches/m/teams/9", None),
        (400, "/contests/seven/leaderboard", None),
        (400, "/contests/9999999999999999999/leaderboard", None),
        (400, "/contests/7/leaderboard?limt=3", None),
        (400, "/matches/m%00", None),
        (400, "/matches/m/settle?version=2", {}),
        (400, "/matches/m/points", {"version": 2, "points": [None] * 22}),
        (400, "/matches/m/points", {"version": 2, "points": ["1"] * 22}),
        (409, "/matches/m/points", {"version": 1, "points": [0] * 22}),
        (400, "/matches/m/entries", {"entries": [entry]}),
        (400, "/matches/x/entries", {"entries": [entry] * 10_001}),
        (400, "/matches/x/entries", {"entries": [entry | {"team_id": 2**70}]}),
        (400, "/matches", {"name": "x", "deadline": "tomorrow"}),
    ):
        response = await http.request("GET" if body is None else "POST", f"/v1{path}", json=body)
        assert response.status_code == status, (path, response.text)
    assert (await api.get_match("m")).state == "frozen"


def test_http_and_grpc_offer_the_same_calls_and_the_manual_has_them_all():
    routes = {binding.name: binding.route.path for binding in BINDINGS if binding.tag == "Contest"}
    rpcs = pb.DESCRIPTOR.services_by_name["Contests"].methods_by_name
    assert routes.keys() == set(map(snake_case, rpcs))
    page = "".join((ROOT / f"docs/{part}/contests.md").read_text() for part in ("reference", "operating"))
    names = [metric._name for metric in vars(metrics).values() if isinstance(metric, MetricWrapperBase)]
    paths = [re.sub(r"\{(\w)\w+\}", r"{\1}", path) for path in routes.values()]
    assert [name for name in [*names, *paths, *rpcs] if name not in page] == []

"""The benchmarks of single calls, with the real load generators."""

import json

import pytest
from typer.testing import CliRunner

from bench.calls.h2load import Ranks
from bench.calls.kinds import KINDS
from bench.calls.tools import grpc_bridge, until_answered
from bench.calls.wrk import run_wrk
from bench.checks import WrongAnswerError
from bench.cli import app
from bench.load import load
from bench.population import Population
from bench.stack import Stack

PLAYERS = Population(1_000, "points")


def results_of(tmp_path, *arguments):
    saved = tmp_path / "run.json"
    CliRunner().invoke(app, [*arguments, "--players", "1k", "--json", str(saved)], catch_exceptions=False)
    run = json.loads(saved.read_text())
    assert run["complete"]
    return run["results"]


def test_a_row_is_compared_with_the_empty_handler_and_the_baseline(tmp_path, other_build):
    options = "--only", "grpc-rank", "--seconds", "1", "--rounds", "1", "--baseline", other_build()
    results = results_of(tmp_path, "calls", *options)
    assert set(results) == {"empty grpc.aio", "grpc-rank"}
    (ours,), (theirs,) = results["grpc-rank"]["rounds"]
    assert results["grpc-rank"]["ratios"] == {
        "empty": results["empty grpc.aio"]["cpu_us"] / ours["cpu_us"],
        "baseline_cpu": theirs["cpu_us"] / ours["cpu_us"],
        "baseline_rate": ours["per_s"] / theirs["per_s"],
    }


def test_a_flood_reports_both_protocols(tmp_path):
    results = results_of(tmp_path, "flood", "--seconds", "0.6", "--max-calls", "32")
    assert {name: len(result["rss_bytes"]) for name, result in results.items()} == {"HTTP": 6, "gRPC": 6}
    assert all(result["peak_per_s"] > 0 for result in results.values())
    assert "failed" not in results["gRPC"]["calls"]


async def test_the_generators_draw_players_and_notice_wrong_answers_and_refusals(tmp_path):
    async with Stack(tmp_path) as stack, grpc_bridge(stack.address, stack.folder) as bridge:
        board = await stack.create_board(shards=2)
        await load(stack.client, board, PLAYERS)

        async def wrk(kind, its_board=board):
            address = bridge if kind.is_grpc else stack.http_address
            return await run_wrk(address, kind.request(its_board), PLAYERS.size, stack.folder, 1)

        for name, kind in KINDS.items():
            answers = (await wrk(kind)).answers
            while name.endswith("rank") and len(set(answers)) < 2:  # Only random players differ.
                answers += (await wrk(kind)).answers
            kind.check(PLAYERS, answers)
            with pytest.raises(WrongAnswerError):
                kind.check(PLAYERS.after(next(PLAYERS.chunks()), 1), answers)
        with pytest.raises(WrongAnswerError, match="calls failed"):
            await wrk(KINDS["grpc-rank"], "absent")

        async def refused(seconds):
            sent = await Ranks(stack, "absent", PLAYERS, is_grpc=False).send(8, seconds)
            return sent if len(sent.statuses) else None

        sent = await until_answered(refused, 0.1)
        assert (sent.useful, set(sent.statuses)) == (0, {404})

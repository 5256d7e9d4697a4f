"""The Node.js example, and the traps that docs/guides/languages.md names."""

import asyncio
import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from subprocess import PIPE

from shardboard import NotFoundError

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/node"

PRELUDE = """
import { promisify } from "node:util";
import { connect } from "./shardboard.js";
const client = connect(process.env.SHARDBOARD_ADDRESS, { timeoutMs: 60_000 });
const stock = (name, request) => promisify(client.stub[name]).call(client.stub, request);
const event = (time) => ({ board: "b", event: { playerId: "cy", value: "1", time } });
const outcomes = [];
"""


async def node(server, *arguments):
    environment = os.environ | {"SHARDBOARD_ADDRESS": server.grpc_address}
    process = await asyncio.create_subprocess_exec(
        "node", *arguments, cwd=EXAMPLE, env=environment, stdout=PIPE, stderr=PIPE
    )
    output, errors = await process.communicate()
    assert process.returncode == 0, errors.decode()
    return output.decode()


async def outcomes(server, *calls):
    """The reply to each call, or the text of its error."""
    script = PRELUDE + "".join(f"outcomes.push(await {call}.catch(String));\n" for call in calls)
    script += "console.log(JSON.stringify(outcomes)); client.close();"
    return json.loads(await node(server, "--input-type=module", "--eval", script))


async def test_the_example_runs_twice_and_counts_once(server, coordinator):
    for _ in range(2):
        lines = (await node(server, "match.js")).splitlines()
        del lines[5]  # The week may turn between the write and the read.
        assert lines == [
            "best-lap: ada has 61.250",
            "best-lap: bob has 63.000",
            "kills: ada has 7",
            "kills: bob has 9",
            "ada on kills, all-time: 2 of 2",
            "ada on best-lap, all-time: 1 of 2",
        ]
    assert (await coordinator.rank("best-lap", "ada")).time == datetime(2026, 10, 10, 18, 30, tzinfo=UTC)

    (snippet,) = re.findall(r"```js\n(.*?)```", (ROOT / "docs/guides/languages.md").read_text(), re.DOTALL)
    await node(
        server, "--input-type=module", "--eval", snippet.replace("127.0.0.1:7400", server.grpc_address)
    )
    assert (await coordinator.rank("kills", "ada")).score == 10


async def test_a_date_is_refused_by_the_server_and_converted_by_the_example(server, coordinator):
    await coordinator.create_board("b", shards=1)
    date, milliseconds, converted, epoch = await outcomes(
        server,
        'stock("submit", event(new Date()))',
        'stock("submit", event({ seconds: Date.now() }))',
        'client.submit(event(new Date("2026-10-10T18:30:00.250Z")))',
        'stock("createBoard", { name: "c", shards: 1, ties: "TIES_EARLIEST", epoch: new Date() })',
    )
    assert re.search("INVALID_ARGUMENT.*JavaScript Date", date)
    assert re.search("INVALID_ARGUMENT.*not a valid timestamp", milliseconds)
    assert converted["score"] == "1"
    assert epoch["epoch"]["seconds"] == 0


async def test_what_the_stock_client_drops_is_refused_by_the_example(server, coordinator, monkeypatch):
    modes = []

    async def note_mode(board, player_ids, mode, *view):
        modes.append(mode)
        raise NotFoundError(board)

    monkeypatch.setattr(coordinator, "rank_columns", note_mode)
    _, _, *refusals = await outcomes(
        server,
        'stock("rank", { board: "b", playerId: "p0", mode: "exact" })',
        'client.rank({ board: "b", playerId: "p0", mode: "MODE_EXACT" })',
        'client.rank({ board: "b", playerId: "p0", mode: "exact" })',
        'client.createBoard({ name: "c", order: "asc" })',
        'client.top({ board: "b", from_rank: 5 })',
        'client.submitToBoards({ boards: { b: { events: [{ playerId: "cy", event_id: "e" }] } } })',
        'client.submitToBoards({ boards: { b: [{ playerId: "cy" }] } })',
        'client.submit(event(new Date("soon")))',
    )
    assert modes == ["auto", "exact"]
    assert refusals == [
        "TypeError: mode must be one of MODE_UNSPECIFIED, MODE_AUTO, MODE_EXACT, MODE_APPROX, not exact",
        "TypeError: order must be one of ORDER_UNSPECIFIED, ORDER_DESC, ORDER_ASC, not asc",
        "TypeError: TopRequest has no field from_rank",
        "TypeError: Event has no field event_id",
        "TypeError: EventList must be an object",
        "TypeError: the Date is invalid",
    ]

"""HTTP calls with the answers that a release gave, one JSON object to a line, and their replay."""

import asyncio
import json
import time
from contextlib import asynccontextmanager

import httpx

from coordinator import Coordinator, Settings
from coordinator.api.server import Server

_FOR_EVER_S = 1e10
_PATIENCE_S = 60
# An error's wording may change, and `visible` depends on how soon Redis is loaded.
_NOT_PINNED = {"message", "visible"}
_ESTIMATED = {"rank", "rank_low", "rank_high", "exact", "top_percent", "label"}


@asynccontextmanager
async def connected(release, redis_url, ledger_url, **overrides):
    """Gives a function that makes one call. Retention follows the real clock, so it is turned off."""
    options = {
        "event_retention_s": _FOR_EVER_S,
        "log_retention_s": _FOR_EVER_S,
        "view_shard_players": 2_100,
        "check_interval_s": 0.1,
        "max_queue_wait_s": _PATIENCE_S,
        "read_patience_s": _PATIENCE_S,
        "redis_timeout_s": _PATIENCE_S,
        "keys_file": release / "keys.json",
    }
    settings = Settings(
        redis_url=redis_url, ledger_url=ledger_url, grpc_port=0, http_port=0, **options | overrides
    )
    secrets = json.loads((release / "key-secrets.json").read_text())
    async with (
        Coordinator(settings) as coordinator,
        Server(coordinator, settings) as server,
        httpx.AsyncClient(base_url=f"http://{server.http_address}", trust_env=False, timeout=120) as http,
    ):

        async def send(call, body=None, key="admin"):
            headers = {"Authorization": f"Bearer {secrets[key]}"}
            response = await http.request(*call.split(" "), json=body, headers=headers)
            lines = [json.loads(line, object_hook=_pinned) for line in response.iter_lines()]
            return response.status_code, lines if "ndjson" in response.headers["content-type"] else lines[0]

        yield send


def _pinned(fields):
    return {name: value for name, value in fields.items() if name not in _NOT_PINNED}


def read(folder):
    return [json.loads(line) for line in (folder / "answers.jsonl").read_text().splitlines()]


def write(folder, steps):
    (folder / "answers.jsonl").write_text(
        "".join(f"{json.dumps(step, separators=(',', ':'))}\n" for step in steps)
    )


async def replay(steps, send, set_clock):
    """A step marked `eventually` waits for background work. Every other must be right the first time."""
    for number, step in enumerate(steps, 1):
        set_clock(step["clock"])
        deadline = time.monotonic() + (_PATIENCE_S if step.get("eventually") else 0)
        while True:
            status, answer = await send(step["call"], step.get("body"), step.get("key", "admin"))
            found = list(differences([step["status"], step["answer"]], [status, answer]))
            if not found or time.monotonic() > deadline:
                break
            await asyncio.sleep(0.05)
        assert not found, f"line {number}, {step['call']}: {'; '.join(found[:5])}"


def differences(old, new, path=""):
    """An answer may gain fields, spell its cursors otherwise, and estimate otherwise within its bounds."""
    if isinstance(old, dict) and isinstance(new, dict):
        if "rank_low" in old and not old["exact"]:
            if new["rank_low"] > old["rank_high"] or new["rank_high"] < old["rank_low"]:
                yield f"{path} excludes the rank {old['rank']}"
            old = {name: value for name, value in old.items() if name not in _ESTIMATED}
        for name, value in old.items():
            if name not in new:
                yield f"{path}.{name} is gone"
            elif not (name.endswith("_cursor") and value and new[name]):
                yield from differences(value, new[name], f"{path}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{path} was {old!r:.300} and is {new!r:.300}"

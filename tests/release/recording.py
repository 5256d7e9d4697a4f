"""Has the running release write a ledger, saves it, and records what the release answers from then on."""

import asyncio
import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from unittest import mock

from coordinator.local import LocalCluster
from coordinator.local.postgres import LocalPostgres
from tests.release import questions, stores, story, transcript

_BACKGROUND_WORK_S = 5
_KEYS = {
    "admin": ["--scope=read", "--scope=write", "--scope=admin"],
    "game-reader": ["--scope=read", "--board=game", "--rate=1000"],
    "revoked": ["--scope=read"],
}


class Recorder:
    def __init__(self):
        self.clock, self.steps, self.send = story.NOW, [], None

    def now(self):
        return int(datetime.fromisoformat(self.clock).timestamp())

    async def call(self, call, body=None, *, status=200, key=None, eventually=False):
        await asyncio.sleep(_BACKGROUND_WORK_S if eventually else 0)
        got, answer = await self.send(call, body, key or "admin")
        assert got == status or (got, status) == (201, 200), (call, got, answer)
        options = {"body": body, "key": key, "eventually": eventually or None}
        options = {name: value for name, value in options.items() if value is not None}
        self.steps.append({"clock": self.clock, "call": call, **options, "status": got, "answer": answer})
        return answer

    async def submit(self, board, *events):
        answer = await self.call(f"POST /v1/boards/{board}/scores", {"events": events})
        assert not any(result.get("error") for result in answer["results"]), answer


def write_keys(release):
    def run(*arguments):
        command = [Path(sys.executable).with_name("shardboard"), "key", *arguments]
        return subprocess.check_output([*command, "--file", release / "keys.json"], text=True).strip()

    secrets = {name: run("create", name, *options) for name, options in _KEYS.items()}
    run("revoke", "revoked")
    (release / "key-secrets.json").write_text(f"{json.dumps(secrets, indent=2)}\n")


async def write_ledgers(release, scratch):
    path = scratch / "ledger.db"
    await _record(release / "sqlite", scratch, f"sqlite:///{path}", lambda to: stores.save_sqlite(to, path))
    with LocalPostgres() as postgres:
        await _record(
            release / "postgresql", scratch, postgres.url(), lambda to: stores.save_postgres(to, postgres)
        )


async def _record(folder, scratch, ledger_url, save_ledger):
    folder.mkdir()
    api = Recorder()
    with mock.patch("coordinator.base.clock.now", api.now), LocalCluster(scratch, primaries=0) as redis:
        # A log that is trimmed at once leaves checkpoints of the histograms in the ledger.
        async with transcript.connected(folder.parent, redis.url, ledger_url, log_retention_s=0) as api.send:
            await story.play_days(api)
            await asyncio.sleep(_BACKGROUND_WORK_S)
            await story.moderate(api)
            await story.play_matches(api)
            await asyncio.sleep(_BACKGROUND_WORK_S)
        stores.save_redis(folder, redis.url)
        async with transcript.connected(folder.parent, redis.url, ledger_url) as api.send:
            await story.write_last(api)
        save_ledger(folder)

        api.steps.clear()
        async with transcript.connected(folder.parent, redis.url, ledger_url) as api.send:
            await questions.ask(api)
    transcript.write(folder, api.steps)

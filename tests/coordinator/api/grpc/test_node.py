"""The gRPC API from @grpc/grpc-js, which shares no code with grpcio. `make test` installs it."""

import asyncio
import json
from pathlib import Path

import pytest

from coordinator.api.server import Server
from tests.support.keys import add_key
from tests.support.server import calls_answered, until

SCRIPT = Path(__file__).with_name("stock_client.mjs")


@pytest.mark.parametrize("has_tls", [False, True])
async def test_each_kind_of_call_works_from_node(coordinator, settings, keys_file, pem, monkeypatch, has_tls):
    monkeypatch.setattr(coordinator, "doctor", asyncio.Event().wait)
    key = add_key(keys_file, "k", "read", "write", "admin")
    changes = {"keys_file": keys_file}
    if has_tls:
        changes |= {"tls_cert_file": pem["cert"], "tls_key_file": pem["key"]}
    watchers = calls_answered("grpc", "watch_top", "CANCELLED")
    async with Server(coordinator, settings.model_copy(update=changes)) as server:
        arguments = [server.grpc_address, key, pem["ca"] if has_tls else ""]
        node = await asyncio.create_subprocess_exec(
            "node", SCRIPT, *arguments, stdout=asyncio.subprocess.PIPE
        )
        output, _ = await node.communicate()
        assert node.returncode == 0
        await until(lambda: calls_answered("grpc", "watch_top", "CANCELLED") == watchers + 1)
    seen = json.loads(output)
    code, message, trailer = seen.pop("notFound")
    assert (code, "'other'" in message, trailer) == ("NOT_FOUND", True, ["NOT_FOUND"])
    assert seen == {
        "submitStream": [str(n) for n in range(2_000)],
        "ranks": [2_000 - n for n in range(300)],
        "export": 2_000,
        "compressed": 2_000,
        "submit": "5000",
        "watched": "é🎮",
        "cancelled": "CANCELLED",
        "noKey": "UNAUTHENTICATED",
        "tooLarge": "RESOURCE_EXHAUSTED",
        "deadline": "DEADLINE_EXCEEDED",
        "afterwards": 1,
    }

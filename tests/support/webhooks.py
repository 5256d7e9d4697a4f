"""A receiver of webhooks, on a free loopback port."""

import asyncio
import base64
import hmac
import json
from contextlib import suppress
from typing import NamedTuple

import pytest

from tests.support.server import until

KEYS = b"k" * 24, b"n" * 32
SECRETS = tuple(f"whsec_{base64.b64encode(key).decode()}" for key in KEYS)


class Post(NamedTuple):
    target: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def is_signed_with(self, key):
        """As the Standard Webhooks specification has it, and with no help from the sender's library."""
        signed = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}.".encode() + self.body
        signature = base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
        return f"v1,{signature}" in self.headers["webhook-signature"].split(" ")


class Receiver:
    def __init__(self):
        self.url = None
        self.posts = []
        self.answer = b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n"
        """With None it never answers, and with nothing it hangs up."""
        self.connections = set()

    def of_type(self, kind):
        return [post for post in self.posts if post.json["type"] == kind]

    async def until(self, count):
        await until(lambda: len(self.posts) >= count)

    async def serve(self, reader, writer):
        self.connections.add(writer)
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
            body, answer = await reader.readexactly(int(headers["content-length"])), self.answer
            self.posts.append(Post(request, headers, body))
            if answer is None:
                await reader.read()
            else:
                writer.write(answer)
        writer.close()


@pytest.fixture
async def receiver(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")  # The sender would go through a proxy that the machine names.
    running = Receiver()
    async with await asyncio.start_server(running.serve, "127.0.0.1", 0) as server:
        running.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/hooks?token=hush"
        yield running
        for writer in running.connections:
            writer.close()


def sending_to(receiver, settings, **more):
    return settings.model_copy(update={"webhook_url": receiver.url, "webhook_secrets": SECRETS, **more})

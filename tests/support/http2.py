"""A gRPC caller that can do what no stock client does: stop inside a message, or ignore a deadline."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import unquote

import grpc
import ngh2

from tests.support.server import port_of

RANK_PATH = "/shardboard.v1.Leaderboards/Rank"
CODES = {b"%d" % code.value[0]: code.name for code in grpc.StatusCode}


def message(request):
    return b"\0" + request.ByteSize().to_bytes(4) + request.SerializeToString()


@asynccontextmanager
async def connected(address, sent):
    reader, writer = await asyncio.open_connection("127.0.0.1", port_of(address))
    with closing(writer):
        writer.write(sent)
        yield reader, writer


class RawCaller:
    """It sends nothing until it is asked to wait for something, and then sends all in one write."""

    def __init__(self, address, window=2**24):
        """Each response stops after `window` bytes, unless the test opens its window further."""
        self.http2 = ngh2.Connection(ngh2.Role.CLIENT, ngh2.Configuration(auto_window_update=False))
        self.statuses, self._port = {}, port_of(address)
        self.http2.initiate_connection({ngh2.Setting.INITIAL_WINDOW_SIZE: window})
        self.http2.set_local_window_size(2**30)

    async def __aenter__(self):
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", self._port)
        await self.round_trip()
        return self

    async def __aexit__(self, *_):
        self._writer.close()

    def call(self, body, *, path=RANK_PATH, is_whole=True, **headers):
        named = {":method": "POST", ":scheme": "http", ":path": path, ":authority": "localhost"}
        named |= {"content-type": "application/grpc", "te": "trailers"}
        named |= {name.replace("_", "-"): value for name, value in headers.items()}
        stream = self.http2.send_request([(name.encode(), value.encode()) for name, value in named.items()])
        self.http2.send_data(stream, body, end_stream=is_whole)
        return stream

    def send(self):
        self._writer.write(self.http2.data_to_send())

    async def status(self, stream):
        """The name of the call's status and its message. If it is not a gRPC response, its HTTP status."""
        while stream not in self.statuses:
            await self._exchange()
        return self.statuses[stream]

    async def next(self, kind):
        while True:
            for event in await self._exchange():
                if isinstance(event, kind):
                    return event

    async def round_trip(self):
        """Returns once the server has read all that flow control let us send."""
        self.send()
        self.http2.ping()
        await self.next(ngh2.PingAcknowledged)

    async def ignore_until_closed(self):
        with suppress(ConnectionResetError):
            await asyncio.wait_for(self._reader.read(), 60)

    async def _exchange(self):
        self.send()
        data = await asyncio.wait_for(self._reader.read(2**20), 60)
        assert data, "the server closed the connection"
        self.http2.receive_data(data)
        for event in (events := self.http2.events()):
            headers = dict(getattr(event, "headers", ()))
            if b"grpc-status" in headers:
                detail = unquote(headers.get(b"grpc-message", b""))
                self.statuses[event.stream_id] = CODES[headers[b"grpc-status"]], detail
            elif headers.get(b":status", b"200") != b"200":
                self.statuses[event.stream_id] = headers[b":status"].decode(), ""
        return events

    @property
    def has_unread_bytes(self):
        return bool(self._reader._buffer)

"""Receives request bodies before their calls are admitted, in bounded time and memory."""

import asyncio
from io import BytesIO

from coordinator.api.http.exchange import Exchange
from coordinator.api.http.output import RefusedError
from shardboard.errors import ResourceExhaustedError
from shardboard.limits import MAX_MESSAGE_BYTES

BODY_TIMEOUT_S = 30
"""How long a body may pause, or fall behind `MIN_BYTES_PER_S`."""
MIN_BYTES_PER_S = 1_024
MAX_UNFINISHED_BYTES = 16 * MAX_MESSAGE_BYTES
"""For all the bodies that are still arriving at one worker."""


class Uploads:
    """When memory runs out the oldest body is dropped, so stalled callers cannot keep a new one out."""

    def __init__(self) -> None:
        self._unfinished: dict[BytesIO, asyncio.Timeout] = {}  # oldest first
        self._unfinished_bytes = 0

    async def receive(self, request: Exchange, max_bytes: int) -> bytes:
        """The body of a POST or PUT. An empty one counts as `{}`."""
        # A browser sends this type to another origin only after a preflight, which only `cors_origins` pass.
        if request.header(b"content-type").partition(";")[0].strip().lower() != "application/json":
            raise RefusedError(415, f"a {request.method} needs the header Content-Type: application/json")
        if request.is_whole:  # A small body comes with its head, and needs no timer.
            whole = await request.read()
            _check_size(len(whole), max_bytes)
            return whole or b"{}"
        # This comes before the first read, which is what sends `100 Continue`.
        _check_size(int(request.header(b"content-length").lstrip("0") or 0), max_bytes)
        body = BytesIO()
        try:
            async with asyncio.timeout(BODY_TIMEOUT_S) as deadline:
                await self._fill(body, request, deadline, max_bytes)
            return body.getvalue() or b"{}"
        except TimeoutError:
            if body.closed:
                raise _crowded_out() from None
            request.keep_alive = False  # The next request would be taken for the rest of the body.
            raise RefusedError(408, f"the body stalled for {BODY_TIMEOUT_S} s, or came too slowly") from None
        finally:
            self._release(body)

    async def _fill(
        self, body: BytesIO, request: Exchange, deadline: asyncio.Timeout, max_bytes: int
    ) -> None:
        while True:
            part = await request.read()
            if body.closed:
                raise _crowded_out()
            _check_size(body.tell() + len(part), max_bytes)
            self._unfinished[body] = deadline
            size = body.write(part)
            del part  # or a second copy would wait for the next part
            self._unfinished_bytes += size
            if request.is_whole:
                return
            latest = asyncio.get_running_loop().time() + BODY_TIMEOUT_S
            deadline.reschedule(min(latest, (deadline.when() or latest) + size / MIN_BYTES_PER_S))
            self._make_room()

    def _make_room(self) -> None:
        while self._unfinished_bytes > MAX_UNFINISHED_BYTES:
            body, deadline = next(iter(self._unfinished.items()))
            self._release(body)
            if not deadline.expired():
                deadline.reschedule(0)  # wakes its task

    def _release(self, body: BytesIO) -> None:
        if self._unfinished.pop(body, None):
            self._unfinished_bytes -= body.tell()
        body.close()


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise RefusedError(413, f"a body holds at most {max_bytes} bytes")


def _crowded_out() -> ResourceExhaustedError:
    return ResourceExhaustedError("too many bodies are arriving at once, and this was the oldest; retry")

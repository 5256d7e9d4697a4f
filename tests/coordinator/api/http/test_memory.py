"""A server seldom collects reference cycles, so a refused body must be freed without that."""

import gc
import tracemalloc

import pytest

from tests.support.http import JSON

SIZE = 2**21
PADDING = b" " * SIZE


@pytest.mark.parametrize(
    ("path", "sent", "status"),
    [
        ("b/ranks", b'{"player_ids":[%b""]}' % (b'"",' * (SIZE // 3)), 400),
        ("b/ranks", PADDING + b"{", 400),
        ("b/scores", PADDING + b'{"player_id":"p","value":"x"}', 400),
        ("b/scores", PADDING + b'{"player_id":"","value":1}', 400),
        ("b/scores", PADDING + b'{"events":[{"player_id":"p","value":"x"},{"x":1}]}', 200),
        ("none/ranks", PADDING + b'{"player_ids":["p"]}', 404),
        ("none/scores", PADDING + b'{"player_id":"p","value":1}', 404),
    ],
    ids=["flood", "syntax", "value", "player", "some events", "read of no board", "write to no board"],
)
async def test_a_refused_body_is_freed_at_once(coordinator, http, path, sent, status):
    await coordinator.create_board("b", shards=1)
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(8):
            assert (await http.post(f"/v1/boards/{path}", content=sent, headers=JSON)).status_code == status
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < 3 * SIZE

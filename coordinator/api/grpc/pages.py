"""Encodes a page once, however many callers and watchers get it from the board's cache."""

from shardboard.operations import Operations
from shardboard.types import Page
from shardboard.wire.rpcs import rpc_of

_MAX_ENTRIES = 50_000
_TOP = rpc_of(Operations.top)


class EncodedPages:
    """Knows a page by its identity, which is safe because pages never change, and are kept alive here."""

    def __init__(self) -> None:
        self._pages: dict[int, tuple[Page, bytes]] = {}
        self._entries = 0

    def encode(self, page: Page) -> bytes:
        if id(page) not in self._pages:
            # Pages go stale within a second, so starting afresh costs little.
            if self._entries > _MAX_ENTRIES:
                self._pages.clear()
                self._entries = 0
            self._pages[id(page)] = page, _TOP.write_response(page).SerializeToString()
            self._entries += 1 + len(page.entries)
        return self._pages[id(page)][1]

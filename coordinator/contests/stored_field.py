"""Gets a field the quickest way: from the host's file, else from the ledger's copy, else from the journals.

The ledger's copy is the field's image in chunks, each under its offset. The same journals always give the
same image, so any coordinator can carry on with a copy that another began.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import IO

from msgspec.structs import replace

from coordinator.contests.field import load_field
from coordinator.contests.images import Image, write_image
from coordinator.contests.shared import SharedFolder
from coordinator.ledger import Ledger, Session
from coordinator.model.match import MatchState

MIN_STORED_RECORDS = 1_000_000
"""A smaller field is built from its journals in under a second."""

_PREFIX = "field."
_CHUNK_BYTES = 4 * 2**20  # This is part of the format.
_CHUNKS_AT_ONCE = 2
# Several times slower than a build should be, for how long to wait for another worker's.
_LEAST_PATIENCE_S, _SLOW_RECORDS_PER_S = 5, 500_000


async def open_field(
    ledger: Ledger,
    state: MatchState,
    folder: SharedFolder,
    builds: asyncio.Semaphore,
    report: Callable[[str, int, int], None],
) -> Image:
    async def write(file: IO[bytes]) -> None:
        if state.field_is_whole and await _fetch(ledger, state, file):
            return
        file.truncate(file.seek(0))
        async with builds:
            field = await load_field(ledger, state, report)
            await asyncio.to_thread(write_image, file, {name: [a] for name, a in field.arrays().items()})

    patience_s = _LEAST_PATIENCE_S + sum(state.records.values()) / _SLOW_RECORDS_PER_S
    return await folder.find_or_make("field", write, patience_s)


async def _fetch(ledger: Ledger, state: MatchState, file: IO[bytes]) -> bool:
    """Reads the next chunks while it writes the last. Returns whether the ledger still had them all."""

    def read(offset: int, session: Session) -> list[bytes]:
        return session.contests.blobs(state.id, _series(state), offset, offset + 1)

    offsets, chunks = range(0, state.field_stored, _CHUNK_BYTES), list[bytes]()
    for at in range(0, len(offsets) + _CHUNKS_AT_ONCE, _CHUNKS_AT_ONCE):
        reads = (ledger.read(partial(read, offset)) for offset in offsets[at : at + _CHUNKS_AT_ONCE])
        found, _ = await asyncio.gather(asyncio.gather(*reads), asyncio.to_thread(file.writelines, chunks))
        chunks = [chunk for blobs in found for chunk in blobs]
    return file.tell() == state.field_stored


async def store_field(ledger: Ledger, loaded: MatchState, image: Image) -> None:
    """Commits a chunk at a time, because on SQLite boards wait for the same writer."""

    def store_next(session: Session) -> bool:
        state = session.contests.match(loaded.id)
        if not state or state.deleted or state.field_id != loaded.field_id:
            return False
        if state.field_is_whole or not state.needs_field:
            return False
        chunk = bytes(image.data[state.field_stored : state.field_stored + _CHUNK_BYTES])
        session.contests.add_blob(state.id, _series(state), state.field_stored, chunk)
        stored = state.field_stored + len(chunk)
        is_whole = stored == len(image.data)
        session.contests.save_match(replace(state, field_stored=stored, field_is_whole=is_whole))
        return not is_whole

    while await ledger.write(store_next):
        pass


async def drop_unneeded_fields(ledger: Ledger) -> None:
    """Of every match. If it is cut short, the next start, settlement or unfreeze drops the rest."""

    def drop_some(match_id: int, session: Session) -> bool:
        if not (state := session.contests.match(match_id)):
            return False
        return session.contests.drop_some_blobs(
            match_id, _PREFIX, _series(state) if state.needs_field else ""
        )

    for match_id in await ledger.read(lambda session: session.contests.matches_with_blobs(_PREFIX)):
        while await ledger.write(partial(drop_some, match_id)):
            pass


def _series(state: MatchState) -> str:
    return f"{_PREFIX}{state.field_id}"

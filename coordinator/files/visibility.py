"""Confirms that an import is visible in windows and segments. A board's status covers only all-time."""

import asyncio
import pickle
from collections.abc import Container
from time import monotonic
from typing import IO

from msgspec.structs import asdict, replace

from coordinator.files import sending
from shardboard.columns import EventColumns
from shardboard.errors import UnavailableError
from shardboard.operations import Operations


class UnconfirmedBatches:
    """Batches that were committed while part of Redis was down, kept in the scratch file `spill`.

    Their events all have ids, so sending one again changes nothing, and the answer says if it is visible.
    """

    def __init__(self, spill: IO[bytes]) -> None:
        self._spill = spill
        self._count = 0

    def add(self, events: EventColumns, refused: Container[int]) -> None:
        # A refused event has left no id behind, and might be accepted the second time.
        accepted = {
            name: [cell for at, cell in enumerate(column) if at not in refused]
            for name, column in asdict(events).items()
            if isinstance(column, list)
        }
        pickle.dump(replace(events, **accepted), self._spill)
        self._count += 1

    async def confirm(self, api: Operations, board: str) -> None:
        self._spill.seek(0)
        for _ in range(self._count):
            events, deadline = pickle.load(self._spill), monotonic() + sending.VISIBLE_PATIENCE_S
            while events.player_ids and not (await sending.submit(api, board, events)).visible:
                if monotonic() >= deadline:
                    raise UnavailableError(
                        "every row is in the ledger, but the Redis node of a window or a segment is away; "
                        "reads will show the rows once it has caught up"
                    )
                await asyncio.sleep(sending.POLL_S)

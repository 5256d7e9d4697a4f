"""Integer columns as one blob. Each is stored as its least value, and offsets of the fewest bytes."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from shardboard.contests.columns import Ints

_DECODER = msgspec.msgpack.Decoder(dict[str, tuple[int, int, bytes]])


def encode(**columns: NDArray[Any]) -> bytes:
    packed = {}
    for name, column in columns.items():
        least, most = (int(column.min()), int(column.max())) if len(column) else (0, 0)
        width = np.min_scalar_type(most - least).itemsize
        packed[name] = least, width, (column - least).astype(f"<u{width}").tobytes()
    return msgspec.msgpack.encode(packed)


class Blob:
    def __init__(self, data: bytes) -> None:
        self._columns = _DECODER.decode(data)

    def __getitem__(self, name: str) -> Ints:
        least, width, offsets = self._columns[name]
        return np.frombuffer(offsets, f"<u{width}").astype(np.int64) + least

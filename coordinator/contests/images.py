"""Named arrays as one run of bytes, which is used in place, without decoding or copying.

An image has the length of its header, the header, and then the bytes of each array.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

_LENGTH_BYTES = 8
_ALIGNMENT = 64
_HEADER = msgspec.msgpack.Decoder(dict[str, tuple[str, tuple[int, ...]]])


def write_image(file: IO[bytes], arrays: Mapping[str, Sequence[NDArray[Any]]]) -> None:
    """Each array is given as one or more parts, which are joined end to end."""
    header = msgspec.msgpack.encode(
        {
            name: (parts[0].dtype.str, (sum(map(len, parts)), *parts[0].shape[1:]))
            for name, parts in arrays.items()
        }
    )
    file.write(len(header).to_bytes(_LENGTH_BYTES, "little") + header)
    for parts in arrays.values():
        file.write(bytes(-file.tell() % _ALIGNMENT))
        file.writelines(part.ravel().view(np.uint8).data for part in parts)


class Image:
    def __init__(self, data: memoryview) -> None:
        """Raises `ValueError` if it is cut short."""
        self.data = data
        self.arrays: dict[str, NDArray[Any]] = {}
        at = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")
        for name, (dtype, shape) in _HEADER.decode(data[_LENGTH_BYTES:at]).items():
            at += -at % _ALIGNMENT
            self.arrays[name] = np.frombuffer(data, dtype, prod(shape), at).reshape(shape)
            at += self.arrays[name].nbytes

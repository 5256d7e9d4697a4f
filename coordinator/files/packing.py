"""Unpacks gzip, and says how much a packed file may grow, so that a small one cannot fill the disk."""

import gzip
import zlib
from typing import IO

from shardboard.errors import InvalidArgumentError

GZIP_MAGIC = b"\x1f\x8b"
ALWAYS_ALLOWED_BYTES = 32 * 2**20
MAX_GROWTH = 100


def most_unpacked(packed_bytes: int) -> int:
    return max(ALWAYS_ALLOWED_BYTES, MAX_GROWTH * packed_bytes)


def too_large(advice: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"the file unpacks to over {MAX_GROWTH} times its size: {advice}")


def gunzip(packed: IO[bytes], unpacked: IO[bytes]) -> None:
    try:
        with gzip.open(packed) as stream:
            while chunk := stream.read(2**20):
                unpacked.write(chunk)
                if unpacked.tell() > most_unpacked(packed.tell()):
                    raise too_large("if that is right, unpack it yourself")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InvalidArgumentError(f"not a readable gzip file ({error})") from None

"""Exports a board's standings to a file."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import BinaryIO

from coordinator.files.options import Format, format_of
from coordinator.files.writers import writer
from shardboard.errors import InvalidArgumentError
from shardboard.operations import OnProgress, Operations
from shardboard.profiles import entries_with
from shardboard.types import Progress


async def export_file(
    api: Operations,
    board: str,
    path: Path,
    *,
    format: Format | None = None,
    window: str | None = None,
    segment: str | None = None,
    profiles: bool = False,
    metadata: bool = False,
    on_progress: OnProgress = None,
) -> int:
    """Returns how many players it wrote. If it fails, `path` is left as it was."""
    kind = format_of(path, format)
    settings = await api.get_board(board)
    done = 0
    with replacing(path) as file, writer(kind, file, settings, profiles=profiles, metadata=metadata) as write:
        async with aclosing(api.export(board, window=window, segment=segment, metadata=metadata)) as chunks:
            async for entries in chunks:
                if profiles:
                    found = await api.get_profiles(board, [entry.player_id for entry in entries])
                    entries = list(entries_with(found, entries))
                await asyncio.to_thread(write, entries)
                done += len(entries)
                if on_progress:
                    on_progress(Progress(job="export", done=done, total=max(done, settings.players)))
    return done


def checked_target(path: Path) -> Path:
    target = path.resolve()
    if path.exists() and not target.is_file():
        raise InvalidArgumentError(f"{path} is not a regular file")
    if not target.parent.is_dir():
        raise InvalidArgumentError(f"there is no folder {path.parent}")
    return target


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    target = checked_target(path)
    partial = target.with_name(f".shardboard-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)

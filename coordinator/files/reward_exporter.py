"""Exports a settlement's rewards to a file. An export that was interrupted goes on where it stopped."""

import asyncio
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import BinaryIO

import msgspec

from coordinator.files.exporter import checked_target, replacing
from coordinator.files.header import EXPORT_COLUMNS
from coordinator.files.options import Format, format_of
from coordinator.files.writers import columns_writer
from shardboard.errors import FailedPreconditionError
from shardboard.limits import MAX_PAGE
from shardboard.operations import OnProgress, Operations
from shardboard.types import Progress

_COLUMNS = [*EXPORT_COLUMNS, "tier", "revision"]


class Exported(msgspec.Struct, frozen=True):
    window: str
    revision: int
    players: int


class _Checkpoint(msgspec.Struct, frozen=True):
    job: str
    """Tells this export from any other to the same file."""
    cursor: str | None = None
    size: int = 0
    players: int = 0


async def export_rewards(
    api: Operations,
    board: str,
    window: str,
    path: Path,
    *,
    format: Format | None = None,
    tier: str | None = None,
    revision: int | None = None,
    on_progress: OnProgress = None,
) -> Exported:
    """`path` is left as it was until the export is whole. Parquet cannot be resumed, and starts again."""
    kind = format_of(path, format)
    first = await api.list_rewards(board, window, tier=tier, revision=revision, limit=1)
    window, revision = first.window, first.revision
    newest = (await api.list_settlements(board, window=window, limit=1)).settlements[0]
    total = sum(each.players for each in newest.tiers if tier in (None, each.name))
    # Each score has as many decimals as the board had when it was settled.
    decimals = len(f"{Decimal(first.rewards[0].score):f}".partition(".")[2]) if first.rewards else 0
    # A cursor is signed by its board, so it also tells a board from an earlier one of the same name.
    job = repr((board, window, revision, tier, kind, first.next_cursor))
    read = partial(api.list_rewards, board, window, tier=tier, revision=revision, limit=MAX_PAGE)
    opened = _restarting if kind == "parquet" else _resuming

    with opened(path, job) as (file, at, save), columns_writer(kind, file, _COLUMNS, decimals) as write:
        cursor, players = at.cursor, at.players
        while True:
            page = await read(cursor=cursor)
            await asyncio.to_thread(write, page.rewards)
            cursor, players = page.next_cursor, players + len(page.rewards)
            if cursor is None:
                return Exported(window, revision, players)
            await asyncio.to_thread(save, _Checkpoint(job, cursor, file.tell(), players))
            if on_progress:
                on_progress(Progress(job="export", done=players, total=max(players, total)))


_Opened = tuple[BinaryIO, _Checkpoint, Callable[[_Checkpoint], None]]


@contextmanager
def _restarting(path: Path, job: str) -> Iterator[_Opened]:
    with replacing(path) as file:
        yield file, _Checkpoint(job), lambda _: None


@contextmanager
def _resuming(path: Path, job: str) -> Iterator[_Opened]:
    """Gives the unfinished file, cut back to its last checkpoint, and the function that saves the next."""
    target = checked_target(path)
    unfinished, note = (target.with_name(f".{target.name}.{ending}") for ending in ("partial", "resume"))

    def save(checkpoint: _Checkpoint) -> None:
        file.flush()
        os.fsync(file.fileno())
        note.write_bytes(msgspec.json.encode(checkpoint))  # If this is cut short, the export starts again.

    with unfinished.open("ab") as locked:
        try:
            fcntl.flock(locked, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FailedPreconditionError(f"another export to {path} is running") from None
        if target.exists():
            shutil.copymode(target, unfinished)
        at = _Checkpoint(job)
        with suppress(FileNotFoundError, msgspec.DecodeError):
            saved = msgspec.json.decode(note.read_bytes(), type=_Checkpoint)
            at = saved if saved.job == job and saved.size <= locked.tell() else at
        if not at.size:
            note.unlink(missing_ok=True)
        locked.truncate(at.size)
        with unfinished.open("ab") as file:
            yield file, at, save
        os.fsync(locked.fileno())
        note.unlink(missing_ok=True)
        unfinished.replace(target)

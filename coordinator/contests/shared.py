"""Images as files that all the workers of a host map, so that the host holds each once.

The files are only a cache. One that is absent is made again, and a worker that cannot write one keeps the
image in its own memory. A file gets its name only once it is whole, and is never changed after that.
"""

import asyncio
import fcntl
import logging
import mmap
import os
import shutil
import stat
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from io import BytesIO
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir
from time import monotonic, time
from typing import IO, TypeAlias

import psutil

from coordinator.contests.images import Image

Write: TypeAlias = Callable[[IO[bytes]], Awaitable[None]]

_POLL_S = 0.005

log = logging.getLogger(__name__)


class SharedFolder:
    """The files of one frozen match. A file's name is its kind, a dash, and whatever tells it from others."""

    def __init__(self, directory: Path | None, name: str) -> None:
        self._directory = directory
        self._name = name
        self._has_warned = False

    @property
    def _path(self) -> Path:
        return _own_folder(self._directory) / self._name

    def find(self, name: str) -> Image | None:
        with suppress(OSError, ValueError), (self._path / name).open("rb") as file:
            # No file is synced to disk, so one from before the host started may have holes.
            if os.fstat(file.fileno()).st_mtime > psutil.boot_time():
                return _mapped(file)
        return None

    async def find_or_make(self, name: str, write: Write, patience_s: float) -> Image:
        """One worker makes it while the others wait, but no longer than `patience_s`: that one may hang."""
        if image := self.find(name):
            return image
        try:
            async with self._turn(name.partition("-")[0], patience_s):
                return self.find(name) or await self._make(name, write)
        except OSError as fault:
            if not self._has_warned:
                log.warning("a match is not shared between workers", extra={"cause": str(fault)})
            self._has_warned = True
        await write(private := BytesIO())
        return Image(private.getbuffer())

    def keep_newest(self, kind: str, count: int) -> None:
        """A worker that has mapped a file can go on using it after it is removed."""
        with suppress(OSError):
            for path in sorted(self._path.glob(f"{kind}-*"), key=lambda p: p.stat().st_mtime_ns)[:-count]:
                path.unlink()

    def mark_in_use(self) -> None:
        with suppress(OSError):
            os.utime(self._path)

    def remove(self) -> None:
        with suppress(OSError):
            shutil.rmtree(self._path, ignore_errors=True)

    @asynccontextmanager
    async def _turn(self, kind: str, patience_s: float) -> AsyncIterator[None]:
        folder, deadline = _own_folder(self._directory, create=True) / self._name, monotonic() + patience_s
        folder.mkdir(exist_ok=True)
        with (folder / f"{kind}.lock").open("ab") as lock:
            while not _try_to_lock(lock) and monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(_POLL_S)
            for abandoned in folder.glob(f"draft-{kind}-*"):
                await asyncio.to_thread(abandoned.unlink, missing_ok=True)
            yield

    async def _make(self, name: str, write: Write) -> Image:
        draft = self._path / f"draft-{name}-{token_hex(8)}"
        try:
            with draft.open("xb+") as file:
                await write(file)
                file.flush()
                with suppress(FileNotFoundError):  # Another worker has lost patience, and makes its own.
                    draft.replace(draft.with_name(name))
                return _mapped(file)
        finally:
            draft.unlink(missing_ok=True)


def remove_unused(directory: Path | None, idle_s: float) -> None:
    """Removes the folders that no worker has marked as in use for that long."""
    with suppress(OSError):
        for folder in _own_folder(directory).iterdir():
            if folder.stat().st_mtime < time() - idle_s:
                shutil.rmtree(folder, ignore_errors=True)


def _own_folder(directory: Path | None, *, create: bool = False) -> Path:
    """Its name can be guessed, and whoever could write in it could change the standings."""
    path = (directory or Path(gettempdir())) / f"shardboard-contests-{os.geteuid()}"
    if create:
        path.mkdir(0o700, parents=True, exist_ok=True)
    status = path.lstat()
    # Kubernetes lets a pod's own group write to all of its volumes.
    strangers = stat.S_IWOTH if directory else stat.S_IWOTH | stat.S_IWGRP
    if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode) or status.st_mode & strangers:
        raise PermissionError(f"{path} is not a folder that only this user can write to")
    return path


def _try_to_lock(file: IO[bytes]) -> bool:
    """The kernel frees the lock when its holder dies."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _mapped(file: IO[bytes]) -> Image:
    return Image(memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))

"""Imports a file."""

import asyncio
import hashlib
import json
from contextlib import ExitStack
from pathlib import Path

import msgspec
from msgspec.structs import asdict

from coordinator.files.header import wanted_columns
from coordinator.files.loading import Load, iterate_in_thread, nothing_imported
from coordinator.files.opening import InputFile, input_name
from coordinator.files.options import ImportOptions, has_windows
from coordinator.files.profiles import check_profile_access
from coordinator.files.rows import Source
from coordinator.files.summary import ImportSummary
from shardboard.operations import OnProgress, Operations
from shardboard.types import Board

# Options that came after the first release count towards event ids only when they are used.
_LATER_OPTIONS = {"round", "mapping", "duration", "no_header", "sheet", "if_absent", "metadata"}


async def import_file(
    api: Operations,
    board: str,
    path: Path,
    options: ImportOptions | None = None,
    *,
    on_progress: OnProgress = None,
) -> ImportSummary:
    options, settings = options or ImportOptions(), await api.get_board(board)
    if options.profile:
        await check_profile_access(api, board)
    with ExitStack() as files:
        load = Load(settings, options, on_progress, files)
        with nothing_imported(input_name(path)):
            wanted = wanted_columns(settings, options)
            file = await asyncio.to_thread(InputFile, path, options, files)
            source = await asyncio.to_thread(file.source, wanted, files)
            rows = await load.check(source, iterate_in_thread(source.blocks))
        await load.write(
            api, rows, await asyncio.to_thread(_stable_id_prefix, settings, file, source, options)
        )
    return load.summary


def _stable_id_prefix(board: Board, file: InputFile, source: Source, options: ImportOptions) -> str | None:
    """The same for every run that reads this file in this way, so that a rerun counts nothing twice.

    An import begun by one version may be finished by the next: this must not change.
    """
    if "event" in source.columns:
        return None
    if options.add:
        reading = json.dumps([source.columns["player"], source.columns["score"]]).encode()
    elif has_windows(board) and "time" in source.columns:
        # Without stable ids, a second run would put a player's last segment into their first windows.
        used = {name: value for name, value in asdict(options).items() if value or name not in _LATER_OPTIONS}
        reading = msgspec.json.encode(used)
    else:
        return None
    with file.open() as content:
        digest = hashlib.file_digest(content, "sha256")
    digest.update(reading + (source.part or "").encode())
    return digest.hexdigest()[:24]

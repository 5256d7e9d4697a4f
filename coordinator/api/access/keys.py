"""The keys file. It holds each key's digest, and never the key."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from shardboard.errors import FailedPreconditionError
from shardboard.operations.declaration import Scope

FORMAT = 1


class ApiKey(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A misspelt `boards` must not open every board, so unknown fields are refused."""

    name: Annotated[str, Meta(min_length=1, max_length=128)]
    sha256: Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
    scopes: Annotated[tuple[Scope, ...], Meta(min_length=1)]
    boards: tuple[str, ...] | None = None
    """None is every board."""
    rate_per_s: Annotated[int, Meta(ge=1)] | None = None


class _Header(Struct):
    format: int


class _File(_Header, forbid_unknown_fields=True):
    keys: list[ApiKey]


def new_secret() -> str:
    return f"sbk_{secrets.token_urlsafe(32)}"


def digest_of(secret: str) -> str:
    """A key has 256 random bits, so a quick hash is enough, and looking it up by that leaks nothing."""
    return sha256(secret.encode()).hexdigest()


def read_keys(path: Path) -> list[ApiKey]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if (found := msgspec.json.decode(text, type=_Header).format) > FORMAT:
            raise ValueError(f"it has format {found}, and this version reads up to {FORMAT}")
        return msgspec.json.decode(text, type=_File).keys
    except (OSError, ValueError, msgspec.DecodeError) as fault:
        cause = fault.strerror if isinstance(fault, OSError) else fault
        raise FailedPreconditionError(f"cannot read the keys file {path}: {cause}") from None


def edit_keys(path: Path, edit: Callable[[list[ApiKey]], list[ApiKey]]) -> None:
    """Replaces the file whole, so that a coordinator never reads half of it. Editors take turns."""
    path = path.resolve()
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        keys = edit(read_keys(path) if path.exists() else [])
        draft = path.with_name(f"{path.name}.part")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(_File(FORMAT, keys))) + b"\n")
        try:
            read_keys(draft)
            if path.exists():  # or a coordinator may be unable to read it, and keep a revoked key
                shutil.copymode(path, draft)
                os.chown(draft, path.stat().st_uid, path.stat().st_gid)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    finally:
        os.close(folder)

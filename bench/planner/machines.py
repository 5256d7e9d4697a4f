"""The user's file of machine types and their prices."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from coordinator.cli.common import CommandError

MAX_FILE_BYTES = 64 * 1024
MAX_TYPES = 100
_MAX_NAME_CHARS = 64


class MachineType(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    cores: Annotated[int, Meta(ge=1, le=10**4)]
    memory_gb: Annotated[float, Meta(gt=0, le=10**5)]
    disk_gb: Annotated[float, Meta(ge=0, le=10**9)]
    price: Annotated[float, Meta(ge=0, le=10**12)]


class _File(Struct, forbid_unknown_fields=True):
    machines: dict[str, Any]


def read_machines(path: Path) -> dict[str, MachineType]:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise CommandError(f"{path} is larger than {MAX_FILE_BYTES // 1024} KiB, the limit for --machines")
    try:
        tables = msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), _File).machines
    except UnicodeDecodeError:
        raise CommandError(f"{path} is not UTF-8 text") from None
    except msgspec.ValidationError as error:
        raise CommandError(f"{path} must hold only tables such as [machines.small]: {error}") from None
    except (ValueError, RecursionError) as error:
        raise CommandError(f"{path} is not valid TOML: {error}") from None
    if not 1 <= len(tables) <= MAX_TYPES:
        raise CommandError(f"{path} must list 1 to {MAX_TYPES} machine types, not {len(tables)}")
    return {name: _checked(path, name, table) for name, table in tables.items()}


def _checked(path: Path, name: str, table: object) -> MachineType:
    if not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME_CHARS):
        raise CommandError(f"{path}: a name is 1 to {_MAX_NAME_CHARS} printable characters, not {name!r:.80}")
    try:
        return msgspec.convert(table, MachineType)
    except msgspec.ValidationError as error:
        raise CommandError(f"{path}: machine type {name!r}: {error}") from None

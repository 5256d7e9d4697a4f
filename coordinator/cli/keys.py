"""`shardboard key`: create, list and revoke. They edit the keys file, and need no coordinator."""

from pathlib import Path
from typing import Annotated, TypeAlias, cast, get_args

import typer

from coordinator.api.access.keys import ApiKey, digest_of, edit_keys, new_secret, read_keys
from coordinator.cli import tables
from coordinator.cli.common import (
    CommandError,
    Json,
    OptionalYes,
    UsageError,
    confirm_on_terminal,
    group,
    print_json,
    say,
)
from shardboard.operations.declaration import Scope

app = group("Create, list and revoke API keys.")

Name: TypeAlias = Annotated[str, typer.Argument(metavar="NAME", help="The key's name, such as game-servers.")]
KeysFile: TypeAlias = Annotated[
    Path, typer.Option("--file", envvar="SHARDBOARD_KEYS_FILE", dir_okay=False, help="The keys file.")
]


@app.command()
def create(
    name: Name,
    file: KeysFile,
    scope: Annotated[
        list[str], typer.Option(metavar="read|write|admin|consume", help="Repeat it for several.")
    ],
    board: Annotated[list[str] | None, typer.Option(help="Only this board. Repeat it for several.")] = None,
    rate: Annotated[int | None, typer.Option(min=1, help="Events or rows a second, on each worker.")] = None,
) -> None:
    """Add a key, and print it. It cannot be shown again."""
    if not set(scope) <= set(get_args(Scope)):
        raise UsageError("--scope must be consume, read, write or admin.")
    secret, scopes = new_secret(), cast(tuple[Scope, ...], tuple(dict.fromkeys(scope)))
    boards = tuple(board) if board else None
    new = ApiKey(name=name, sha256=digest_of(secret), scopes=scopes, boards=boards, rate_per_s=rate)

    def add(keys: list[ApiKey]) -> list[ApiKey]:
        if any(key.name == name for key in keys):
            raise CommandError(f"there is a key named {name!r} already")
        return [*keys, new]

    edit_keys(file, add)
    say(secret)


@app.command("list")
def list_keys(file: KeysFile, as_json: Json = False) -> None:
    """Show each key's name and rights."""
    keys = read_keys(file)
    if as_json:
        fields = ("name", "scopes", "boards", "rate_per_s")
        return print_json({"keys": [{field: getattr(key, field) for field in fields} for key in keys]})
    if not keys:
        return say("No keys, so every call is refused.")
    tables.print_table(list(map(_row, keys)), left=["Key", "Scopes", "Boards"])


@app.command()
def revoke(name: Name, file: KeysFile, yes: OptionalYes = False) -> None:
    """Remove a key. Coordinators that read the file refuse it within a second."""
    if not yes:
        confirm_on_terminal(f"Revoke the key {name}? Its secret cannot be used again.")

    def remove(keys: list[ApiKey]) -> list[ApiKey]:
        if not any(key.name == name for key in keys):
            raise CommandError(f"there is no key named {name!r}")
        return [key for key in keys if key.name != name]

    edit_keys(file, remove)
    say(f"Revoked {name}.")


def _row(key: ApiKey) -> tables.Row:
    return {
        "Key": key.name,
        "Scopes": ", ".join(key.scopes),
        "Boards": "all" if key.boards is None else ", ".join(key.boards),
        "Rate": (key.rate_per_s and f"{key.rate_per_s:,}/s") or None,
    }

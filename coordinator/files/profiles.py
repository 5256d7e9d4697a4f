"""Stores the profiles that a file gives, field by field."""

from collections.abc import Container, Mapping
from typing import TypeAlias

from msgspec.structs import replace

from coordinator.files.batches import Batch
from shardboard.errors import PermissionDeniedError
from shardboard.operations import Operations
from shardboard.types import Profile

Fields: TypeAlias = Mapping[str, str | None]


async def check_profile_access(api: Operations, board: str) -> None:
    """Refuses a key that cannot store profiles, before any score is written."""
    try:
        await api.get_profiles(board, [])
        await api.set_profiles(board, {})
    except PermissionDeniedError as error:
        raise PermissionDeniedError(
            f"profile columns need the scopes read and write: {error}. Nothing was imported."
        ) from None


def profile_fields(batch: Batch, refused: Container[int]) -> Mapping[str, Fields]:
    """For each player, the last cell of each field that is not empty."""
    given: dict[str, dict[str, str]] = {}
    for field, cells in batch.profiles.items():
        for at, (player, cell) in enumerate(zip(batch.events.player_ids, cells, strict=True)):
            if cell and at not in refused:
                given.setdefault(player, {})[field] = cell
    return given


async def update_profiles(api: Operations, board: str, given: Mapping[str, Fields]) -> dict[str, Profile]:
    """Sets these fields and keeps the others. Returns the profiles that changed."""
    known, changed = await api.get_profiles(board, given), {}
    for player, fields in given.items():
        old = known.get(player, Profile())
        if (new := replace(old, **fields)) != old:
            changed[player] = new
    if changed:
        await api.set_profiles(board, changed)
    return changed

"""Checks profiles, and attaches them to answers. Not public API."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from shardboard.errors import InvalidArgumentError
from shardboard.events import check_id, check_text
from shardboard.limits import MAX_BATCH, MAX_PROFILE_BYTES
from shardboard.types import Entry, Profile, Standing


def checked_profiles(profiles: Mapping[str, Profile]) -> Mapping[str, Profile]:
    if not isinstance(profiles, Mapping) or len(profiles) > MAX_BATCH:
        raise InvalidArgumentError(f"profiles must map at most {MAX_BATCH:,} player ids to a Profile each")
    for player, profile in profiles.items():
        check_id(player)
        if not isinstance(profile, Profile):
            raise InvalidArgumentError(f"the profile of {player!r} must be a Profile")
        for field, most in MAX_PROFILE_BYTES.items():
            if (text := getattr(profile, field)) is not None:
                check_text(text, f"the {field} of {player!r}", 0, most)
    return profiles


def entries_with(profiles: Mapping[str, Profile], entries: Iterable[Entry]) -> tuple[Entry, ...]:
    return tuple(replace(entry, profile=profiles.get(entry.player_id)) for entry in entries)


def standing_with(profiles: Mapping[str, Profile], standing: Standing) -> Standing:
    neighbours = standing.neighbours and entries_with(profiles, standing.neighbours)
    return replace(standing, profile=profiles.get(standing.player_id), neighbours=neighbours)

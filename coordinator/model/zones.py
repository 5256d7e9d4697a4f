"""Time zones from the tzdata package. `ZoneInfo(name)` prefers the host's files, and hosts disagree."""

from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo


@cache
def packaged_zones() -> frozenset[str]:
    return frozenset(files("tzdata").joinpath("zones").read_text().split())


@cache
def zone(name: str) -> ZoneInfo:
    if name not in packaged_zones():
        return ZoneInfo(name)  # A stored board, or an import, may name a zone that only the host has.
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return ZoneInfo.from_file(file, key=name)

"""Picks the layout class of a generation."""

from collections.abc import Sequence

from sharding.generation import Generation
from sharding.hashed import HashLayout
from sharding.layout import Layout
from sharding.ranged import RangeLayout
from sharding.shards import Shards
from sharding.tiered import TieredLayout

_CLASSES: dict[str, type[Layout]] = {"hash": HashLayout, "range": RangeLayout, "tiered": TieredLayout}


def open_layout(
    shards: Shards, generation: Generation, heads: Sequence[int] | None = None, builder: str | None = None
) -> Layout:
    return _CLASSES[generation.layout](shards, generation, heads or [0] * generation.shards, builder)

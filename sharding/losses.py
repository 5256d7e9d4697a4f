"""Notices that Redis may have lost data, with one trip to each primary, however many boards it holds."""

import asyncio
from typing import NamedTuple

from sharding.link import Link
from sharding.node import NODE_FAULTS, NodeConnections

# A restart, a promotion and a demotion each change at least one of these.
_IDENTITY_FIELDS = (b"role:", b"master_replid:")


class _Sample(NamedTuple):
    identity: tuple[bytes, ...]
    keys: int


class LossDetector:
    """Gives only a hint: keys added at the same moment can hide a loss, and a node may refuse to answer."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._samples: dict[NodeConnections, _Sample | None] = {}
        self.suspicions = 0
        """Goes up each time that shards may have been lost or set back."""

    @property
    def all_nodes_answer(self) -> bool:
        return bool(self._samples) and None not in self._samples.values()

    async def look(self) -> None:
        primaries = list(self._link.primaries)
        samples = dict(zip(primaries, await asyncio.gather(*map(_sample, primaries)), strict=True))
        before, self._samples = self._samples, samples
        if before.keys() != samples.keys() or any(_is_suspect(before[n], samples[n]) for n in samples):
            self.suspicions += 1


def _is_suspect(before: _Sample | None, after: _Sample | None) -> bool:
    if before is None or after is None:
        return before != after
    return after.identity != before.identity or after.keys < before.keys


async def _sample(node: NodeConnections) -> _Sample | None:
    """None if the node does not answer."""
    try:
        info, keys = await node.exchange([("INFO", "replication"), ("DBSIZE",)])
    except NODE_FAULTS:
        return None
    lines = info.splitlines() if isinstance(info, bytes) else []
    identity = tuple(line for line in lines if line.startswith(_IDENTITY_FIELDS))
    return _Sample(identity, keys if isinstance(keys, int) else -1)

"""Starting, publishing, retiring and freeing shards."""

from collections.abc import Iterable, Mapping

from sharding import scripts
from sharding.layout import ITEMS_PER_CALL, Layout
from sharding.shards import Request, Shards, unconditional
from sharding.tiered import TieredLayout, leaders_per_shard

LOAD_START = -(2**52)
"""A new shard's cursor. Loading counts up from here, so rows lost in a failover show as a gap."""


async def begin(layout: Layout, indexes: list[int]) -> None:
    """Replaces shards that are out of service with empty ones that belong to the layout's builder."""
    await clear(layout.shards, indexes)
    keep = leaders_per_shard(layout.generation) if isinstance(layout, TieredLayout) else 0
    await layout.shards.call(
        [
            Request(
                shard,
                scripts.BEGIN,
                layout.fields(shard, need=LOAD_START, cursor=LOAD_START, keep=keep),
                [0] if layout.packs else [],
            )
            for shard in indexes
        ]
    )


async def publish(layout: Layout, indexes: list[int], cursor: int) -> None:
    await layout.shards.call([Request(s, scripts.PUBLISH, layout.fields(s, need=cursor)) for s in indexes])


async def discard(shards: Shards, cursors: Mapping[int, int | None]) -> None:
    """Marks shards as missing, each only if it is still at the cursor given for it."""
    await shards.call([Request(s, scripts.DISOWN, unconditional(cursor=at)) for s, at in cursors.items()])


async def retire(shards: Shards) -> None:
    """Marks the shards as retired, so that a coordinator that reads them must consult the ledger again."""
    fields = unconditional(retire=True)
    await shards.call([Request(shard, scripts.DISOWN, fields) for shard in range(len(shards.slots))])


async def clear(shards: Shards, indexes: Iterable[int]) -> None:
    """Frees shards in short steps, so that Redis goes on serving."""
    remaining = dict.fromkeys(indexes, 0)
    while remaining:
        requests = [
            Request(shard, scripts.CLEAR, unconditional(buckets=top), range(top)[-ITEMS_PER_CALL:])
            for shard, top in remaining.items()
        ]
        replies = zip(remaining, await shards.call(requests), strict=True)
        remaining = {shard: reply.buckets for shard, reply in replies if not reply.payload}


async def free(shards: Shards) -> None:
    await retire(shards)
    await clear(shards, range(len(shards.slots)))

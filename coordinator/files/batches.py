"""Cuts rows that are sorted by player into the batches that the coordinator takes."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from coordinator.files.rows import Rows, texts
from shardboard.columns import EventColumns
from shardboard.events import new_event_id
from shardboard.limits import MAX_BATCH, MAX_PROFILE_BYTES


class Batch(Struct, frozen=True):
    events: EventColumns
    lines: pa.Array
    profiles: dict[str, list[str]]
    """A cell for each event, by field."""
    splits_player: bool
    """Whether its last player has more rows in the next batch, which must therefore wait for this one."""


def cut_batches(
    chunks: Iterable[Rows], id_prefix: str | None, *, add: bool, backfill: bool, if_absent: bool
) -> Iterator[Batch]:
    """With an `id_prefix`, each row's event id is that and its line number."""
    batch = partial(_batch, id_prefix=id_prefix, add=add, backfill=backfill, if_absent=if_absent)
    left: list[Rows] = []
    for chunk in chunks:
        rows = pa.concat_batches([*left, chunk])
        while len(rows) > MAX_BATCH:
            players = rows["player"].view(pa.binary())
            cut = bisect_left(players, players[MAX_BATCH].as_py(), hi=MAX_BATCH, key=pa.BinaryScalar.as_py)
            yield batch(rows[: cut or MAX_BATCH], splits_player=not cut)
            rows = rows[cut or MAX_BATCH :]
        left = [rows]
    if left and len(left[0]):
        yield batch(left[0], splits_player=False)


def _batch(
    rows: Rows, *, id_prefix: str | None, add: bool, backfill: bool, if_absent: bool, splits_player: bool
) -> Batch:
    cells = {role: texts(rows[role]) for role in rows.schema.names if role not in ("line", "order")}
    # Values need no event ids: a batch that holds all of its players' rows can be sent twice without harm. A
    # batch that splits a player gets ids, or a late retry could overwrite the rows of the next batch.
    if "event" not in cells and (id_prefix or splits_player):
        ids = pc.binary_join_element_wise(id_prefix or new_event_id(), rows["line"].cast(pa.string()), "-")
        cells["event"] = texts(ids)
    events = EventColumns(
        player_ids=cells["player"],
        amounts=cells["score"],
        is_delta=[add] * len(rows),
        event_ids=cells.get("event", []),
        times=cells.get("time", []),
        subscores=cells.get("subscore", []),
        segments=cells.get("segment", []),
        metadata=cells.get("metadata", []),
        backfill=backfill,
        if_absent=if_absent,
    )
    profiles = {field: cells[field] for field in MAX_PROFILE_BYTES if field in cells}
    return Batch(events, rows["line"], profiles, splits_player)

"""Pages and neighbours at a chosen depth of the standings. None of these calls is served from a cache."""

from collections.abc import Sequence
from itertools import cycle
from typing import Literal, NamedTuple, TypeAlias

from bench.checks import Claims, WrongAnswerError
from bench.measure import Run, closed_loop
from bench.subject import Subject
from shardboard import Entry

Kind: TypeAlias = Literal["cursor", "from-rank", "neighbours"]
Depth: TypeAlias = Literal["top", "middle", "end"]

KINDS: tuple[Kind, ...] = ("cursor", "from-rank", "neighbours")
DEPTHS: tuple[Depth, ...] = ("top", "middle", "end")
EACH_SIDE = 10
PAGE_ROWS = 2 * EACH_SIDE + 1

# How long the search for one row takes is partly luck, so a depth is several rows.
_ANCHORS = 32


class Anchor(NamedTuple):
    row: int
    player: str
    cursor: str
    """Leads to the rows after this one."""


async def find_anchors(subject: Subject, depth: Depth, listed_rows: int) -> list[Anchor]:
    """The first row, or rows spread over the 1% of `listed_rows` before the middle or the end."""
    last = {"top": 1, "middle": listed_rows // 2, "end": listed_rows - 2 * PAGE_ROWS}[depth]
    anchors = []
    for row in {max(1, last - step * listed_rows // (100 * _ANCHORS)) for step in range(_ANCHORS)}:
        page = await subject.stack.client.top(subject.board, 1, from_rank=row)
        if not (page.entries and page.next_cursor):
            raise WrongAnswerError(f"the standings end at row {row:,} of {listed_rows:,}")
        anchors.append(Anchor(row, page.entries[0].player_id, page.next_cursor))
    return anchors


async def read_listings(
    subject: Subject, claims: Claims, kind: Kind, anchors: list[Anchor], *, callers: int, seconds: float
) -> Run[Anchor, Sequence[Entry]]:
    client, board = subject.stack.client, subject.board

    async def call(anchor: Anchor) -> Sequence[Entry]:
        if kind == "cursor":
            return (await client.top(board, PAGE_ROWS, cursor=anchor.cursor)).entries
        if kind == "from-rank":
            return (await client.top(board, PAGE_ROWS, from_rank=anchor.row)).entries
        standing = await client.rank(board, anchor.player, around=EACH_SIDE)
        return (standing and standing.neighbours) or ()

    run = await closed_loop(call, cycle(anchors), callers=callers, seconds=seconds)
    offset = {"cursor": 1, "from-rank": 0, "neighbours": -EACH_SIDE}[kind]
    for anchor, entries in set(zip(run.items, run.answers, strict=True)):
        claims.listing(entries, max(1, anchor.row + offset), PAGE_ROWS)
    return run

"""Adds to rows of the standings the metadata of the events that set their scores."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from coordinator.ledger import Ledger, Session
from coordinator.model import rolling
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState, existing
from coordinator.model.views import Member, view_name
from shardboard.metadata import read_metadata
from shardboard.types import Entry, Standing

Ranked = TypeVar("Ranked", Entry, Standing)


async def with_metadata(ledger: Ledger, view: BoardState, rows: Sequence[Ranked]) -> list[Ranked]:
    """A row whose score has changed since it was read gets none, and so never that of another score."""
    if not rows:
        return []
    current = await ledger.read(lambda session: _current_entries(session, view, [r.player_id for r in rows]))
    return [
        replace(row, metadata=now.metadata)
        if (now := current.get(row.player_id)) and _reached(now) == _reached(row)
        else row
        for row in rows
    ]


async def standing_with_metadata(ledger: Ledger, view: BoardState, standing: Standing) -> Standing:
    if not standing.neighbours:
        return (await with_metadata(ledger, view, [standing]))[0]
    neighbours = await with_metadata(ledger, view, standing.neighbours)
    own = next(entry for entry in neighbours if entry.player_id == standing.player_id)
    return replace(standing, metadata=own.metadata, neighbours=tuple(neighbours))


def _current_entries(session: Session, view: BoardState, players: list[str]) -> dict[str, Entry]:
    """Only those that have metadata. A segment has none of its own: it shares that of its window."""
    if not view.view or not view.view.window:
        whole = session.board(view.view.root if view.view else view.id)
    else:
        whole = session.board_named(view_name(view.view.root, view.view.window))
    whole = existing(whole)
    members = session.views.members_of(whole.id, players)
    texts = {player: text for player, member in members.items() if (text := _text(whole.rules, member))}
    points = [(key, player) for player, key in session.keys(whole.id, texts).items()]
    return {
        entry.player_id: replace(entry, metadata=read_metadata(texts[entry.player_id]))
        for entry in whole.rules.entries(points, [0] * len(points))
    }


def _text(rules: Rules, member: Member) -> str | None:
    if member.day_metadata:
        return dict(member.day_metadata).get(rolling.setting_day(rules, member.days) or 0)
    return member.metadata


def _reached(row: Entry | Standing) -> tuple[object, ...]:
    return row.score, row.subscore, row.time

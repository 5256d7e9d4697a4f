"""A board as the ledger records it."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from coordinator.rules import Rules
from shardboard.columns import time_from_unix
from shardboard.errors import NotFoundError
from shardboard.types import Board
from sharding.generation import Generation


class BoardGoneError(NotFoundError):
    """The board was deleted. Its name may belong to a new one by now."""


class BoardState(Struct, frozen=True, kw_only=True):
    id: int
    name: str
    rules: Rules
    cursor_secret: bytes
    revision: int = 0
    """Goes up with every change to this record."""
    restores: int = 0
    """How often the ledger has been found to have gone back in time, and `revision` with it."""
    players: int = 0
    head: int = 0
    """The log position of the latest change."""
    log_start: int = 0
    """The log holds the changes after this position."""
    active: Generation
    heads: tuple[int, ...]
    """For each active shard, the position that its cursor must reach to be up to date."""
    building: Generation | None = None
    retired: tuple[Generation, ...] = ()
    """Generations whose keys have yet to be freed."""
    fenced: bool = True
    """Whether the retired generations are known to refuse readers."""
    rebalancing: bool = False
    deleted: bool = False

    def revised(self, **changes: Any) -> "BoardState":
        return replace(self, revision=self.revision + 1, **changes)

    def is_before(self, other: "BoardState") -> bool:
        return (self.restores, self.revision) < (other.restores, other.revision)

    @property
    def building_job(self) -> str:
        new, old = self.building, self.active
        return "rebuild" if new and (new.layout, new.shards) == (old.layout, old.shards) else "reshard"

    def describe(self) -> Board:
        rules = self.rules
        return Board(
            name=self.name,
            layout=self.active.layout,
            shards=self.active.shards,
            order=rules.order,
            keep=rules.keep,
            ties=rules.ties,
            decimals=rules.decimals,
            max_score=rules.score(rules.max_units),
            exact_top=rules.exact_top,
            players=self.players,
            subscore_order=rules.subscore_order,
            max_subscore=rules.codec.span - 1 if rules.ties == "subscore" else None,
            epoch=None if rules.epoch is None else time_from_unix(rules.epoch),
            max_time=None if rules.max_time is None else time_from_unix(rules.max_time),
        )


def existing(state: BoardState | None) -> BoardState:
    """Every transaction starts here, so none changes a board that a newer version has taken over."""
    if state is None or state.deleted:
        raise BoardGoneError("the board has been deleted")
    state.active.check_format()
    if state.building:
        state.building.check_format()
    return state

"""Reads a board's sort keys from the ledger, as the keys that were added and removed."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from coordinator.ledger import Session
from coordinator.model.state import BoardState, existing
from coordinator.projection.board import LogTrimmedError
from histogram.estimate import Keys
from sharding.changes import Changes

Update: TypeAlias = Callable[[Keys, Keys], None]
"""Takes the keys that were added, and those that were removed."""

CHUNK = 100_000
"""Decoding this many keys holds up the coordinator's other threads for about 10 ms."""

_ABSENT = 2**62


class SteppedCount:
    """Counts a chunk of players in each transaction, because one long snapshot would slow every commit."""

    def __init__(self, board: BoardState, update: Update) -> None:
        self._board = board
        self._update = update
        self._last_player = ""
        self.position = 0
        """The log position as of which the players so far have been counted."""

    def step(self, session: Session) -> bool:
        """Returns whether there may be more players."""
        state, last = existing(session.board(self._board.id)).check_rules_of(self._board), self._last_player
        if state.restores != self._board.restores or state.head < self.position:
            raise LogTrimmedError("the ledger was restored during a count")
        while last and self.position < state.head:  # Apply the log to the players who are counted already.
            changes = session.changes(state.id, self.position, state.head, CHUNK)
            if changes.start != self.position or changes.end == self.position:
                raise LogTrimmedError("the log no longer reaches back to the count")
            self._update(*added_and_removed(changes, np.array([p <= last for p in changes.players])))
            self.position = changes.end
        self.position = state.head
        keys, self._last_player = session.bare_keys_after(state.id, last, CHUNK)
        self._update(np.array(keys, np.int64), np.empty(0, np.int64))
        return bool(keys)


def added_and_removed(changes: Changes, wanted: np.ndarray | bool = True) -> tuple[Keys, Keys]:
    old, new = _array(changes.old_keys), _array(changes.new_keys)
    changed = wanted & (old != new)
    return new[changed & (new != _ABSENT)], old[changed & (old != _ABSENT)]


def _array(keys: list[int | None]) -> Keys:
    """Converts through doubles, which hold every key exactly and accept None without a loop in Python."""
    return np.fmin(np.array(keys, np.float64), _ABSENT).astype(np.int64)

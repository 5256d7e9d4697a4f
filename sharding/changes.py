"""A run of consecutive changes in a board's log."""

from msgspec import Struct


class Changes(Struct, frozen=True):
    """Change i has log position start + i + 1. None is a player who is not on the board.

    Each change states the player's whole key, so applying one again does no harm. One whose keys
    are equal is a player who moved to another band.
    """

    start: int
    players: list[str]
    old_keys: list[int | None]
    new_keys: list[int | None]

    @property
    def end(self) -> int:
        return self.start + len(self.players)

    @property
    def net_players(self) -> int:
        return self.old_keys.count(None) - self.new_keys.count(None)

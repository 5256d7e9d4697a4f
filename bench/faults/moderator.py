"""Bans, corrections and moves between segments, one at a time, for players whom nobody else writes."""

from collections.abc import Awaitable, Callable
from itertools import chain, cycle
from typing import TypeAlias

import numpy as np

from bench.faults.board import Board
from bench.faults.history import ALL_TIME, player_id
from bench.faults.rig import Caller
from bench.population import Ints

Action: TypeAlias = Callable[[Caller], Awaitable[bool]]

_STANDING_BANS = 2
_MAX_STEP = 50_000


class Moderator:
    """An action that got no answer may still arrive much later, and undo the player's next one.

    So it is repeated until it is answered, and its player is left alone from then on.
    """

    def __init__(self, board: Board, players: Ints, rng: np.random.Generator) -> None:
        self._board, self._history, self._rng = board, board.history, rng
        self._players = players
        self._unanswered: Action | None = None
        turns = (self._ban, self._score, self._correct, self._unban)
        self._turns = chain([self._ban] * _STANDING_BANS, cycle(turns))

    @property
    def is_idle(self) -> bool:
        return self._unanswered is None

    async def act(self, via: Caller) -> None:
        if self._unanswered:
            if await self._unanswered(via):
                self._unanswered = None
        elif len(self._players):
            player, action = next(self._turns)()
            if not await action(via):
                self._unanswered, self._players = action, self._players[self._players != player]

    def _ban(self) -> tuple[int, Action]:
        return self._toggle_ban(self._pick(banned=False))

    def _unban(self) -> tuple[int, Action]:
        return self._toggle_ban(self._pick(banned=True))

    def _toggle_ban(self, player: int) -> tuple[int, Action]:
        board, banned = self._board, not self._history.banned[player]
        change = self._history.set_banned(player, banned=banned)

        def send(via: Caller) -> Awaitable[bool]:
            operation = via.client.ban if banned else via.client.unban
            return board.moderate(via, change, operation(board.name, player_id(player)))

        return player, send

    def _score(self) -> tuple[int, Action]:
        """On a board with views, the event also takes its player into the segment or out of it."""
        player = self._pick(banned=self._rng.random() < 0.5)
        joins = not self._history.in_segment[ALL_TIME, player] if len(self._board.views) > 1 else None
        batch = self._board.new_batch(np.array([player]), self._rng.integers(1, _MAX_STEP, 1), joins)

        async def send(via: Caller) -> bool:
            return await self._board.submit(via, batch) is not None

        return player, send

    def _correct(self) -> tuple[int, Action]:
        board, player = self._board, self._pick(banned=self._rng.random() < 0.25)
        window = int(self._rng.integers(len(self._history.scores)))
        step = self._rng.integers(1, _MAX_STEP) * self._rng.choice([-1, 1])
        score = int(self._history.scores[window, player] + step)
        change, name = self._history.correct(player, window, score), board.window_name(window)

        def send(via: Caller) -> Awaitable[bool]:
            correction = via.client.correct(board.name, player_id(player), score, window=name)
            return board.moderate(via, change, correction)

        return player, send

    def _pick(self, *, banned: bool) -> int:
        """A player who is banned or not, as asked, if there is one."""
        fitting = self._players[self._history.banned[self._players] == banned]
        return int(self._rng.choice(fitting if len(fitting) else self._players))

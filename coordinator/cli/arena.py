"""The demo's live game: a small board with windows, regions and profiles, and players who keep scoring."""

import asyncio
import random
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import NoReturn

from coordinator.cli import tables
from coordinator.cli.common import CommandError, say
from shardboard.errors import ShardboardError
from shardboard.operations import Operations
from shardboard.types import Event, Profile

BOARD = "arena"
_MOODS = ("amber", "brisk", "calm", "dusky", "eager", "frosty", "lunar", "misty", "nimble", "swift")
_ANIMALS = ("badger", "crane", "falcon", "gecko", "heron", "ibex", "lynx", "marten", "otter", "wren")
_REGIONS = {
    "DE": "eu",
    "FR": "eu",
    "SE": "eu",
    "BR": "americas",
    "US": "americas",
    "IN": "asia",
    "JP": "asia",
}
_PLAYERS_PER_HANDLE = 10
_DAYS = 3
_CHEAT_POINTS = 999_999
_TRICKLE_PAUSE_S = 0.5
_TRICKLE_EVENTS = 20


class Arena:
    def __init__(self, client: Operations) -> None:
        self._client = client
        self._random = random.Random(2026)
        handles = [f"{mood}_{animal}" for mood, animal in product(_MOODS, _ANIMALS)] * _PLAYERS_PER_HANDLE
        self._profiles = {
            f"p_{number:04}": Profile(name=f"{handle}_{number}", country=self._random.choice(list(_REGIONS)))
            for number, handle in enumerate(handles)
        }
        self._players = list(self._profiles)

    async def show(self) -> None:
        client, now = self._client, datetime.now(UTC)
        await client.create_board(BOARD, shards=4, windows=("daily", "weekly"))
        await client.set_profiles(BOARD, self._profiles)
        history = [
            self._round(player, now - timedelta(ago)) for ago in range(_DAYS) for player in self._players
        ]
        await self._submit(history, backfill=True)

        today = await client.top(BOARD, 3, fresh=True, window="daily", profiles=True)
        tables.print_heading(f"A live game, {BOARD}: the top of {today.window}")
        tables.print_entries(today.entries)

        region = await client.top(BOARD, 3, fresh=True, window="daily", segment="region=eu", profiles=True)
        tables.print_heading(f"The same day in region=eu, {region.total:,} of its {today.total:,} players")
        tables.print_entries(region.entries)

        circle = await client.friends(BOARD, self._random.sample(self._players, 4), profiles=True)
        tables.print_heading("Four friends, among themselves and among everyone")
        tables.print_friends(circle.entries)
        await self._show_ban()

    async def trickle(self) -> NoReturn:
        """Today's leaders play too, so that the top keeps changing."""
        while True:
            leaders = (await self._client.top(BOARD, 20, window="daily")).entries
            players = self._random.sample(self._players, _TRICKLE_EVENTS)
            players += [self._random.choice(leaders).player_id] if leaders else []
            await self._submit([self._round(player) for player in players])
            await asyncio.sleep(_TRICKLE_PAUSE_S)

    async def _show_ban(self) -> None:
        cheat = self._random.choice(self._players)
        await self._client.submit(BOARD, cheat, delta=_CHEAT_POINTS)
        before = await self._client.rank(BOARD, cheat)
        await self._client.ban(BOARD, cheat, reason=f"{_CHEAT_POINTS:,} points in one round")
        after = [await self._client.rank(BOARD, cheat, window=window) for window in (None, "daily", "weekly")]
        if before is None or any(after):
            raise CommandError(f"{cheat} should be on the board until the ban, and nowhere after it")
        tables.print_heading("A ban")
        name = self._profiles[cheat].name
        say(f"{name} took rank {before.rank} with {_CHEAT_POINTS:,} points in one round.")
        say("Banned, they are gone from all-time, today and this week. An unban would restore the score.")

    def _round(self, player: str, time: datetime | None = None) -> Event:
        region = _REGIONS[self._profiles[player].country or ""]
        points = round(self._random.lognormvariate(5, 0.6))
        return Event(player_id=player, delta=points, time=time, segments={"region": region})

    async def _submit(self, events: list[Event], *, backfill: bool = False) -> None:
        for result in await self._client.submit_many(BOARD, events, backfill=backfill):
            if isinstance(result, ShardboardError):
                raise result

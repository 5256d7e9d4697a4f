"""The demo's live game: a small board with windows, regions and leagues, and players who keep scoring."""

import asyncio
import random
from datetime import UTC, datetime, timedelta
from itertools import product
from typing import NoReturn

from coordinator.cli import tables
from coordinator.cli.common import CommandError, say
from coordinator.cli.leagues import print_league
from coordinator.cli.rewards import print_settlement
from shardboard.errors import ShardboardError
from shardboard.operations import Operations
from shardboard.types import Event, Leagues, Profile, Tier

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
_LEAGUES = Leagues(window="season", divisions=("bronze", "silver", "gold"), size=5, promote=2, demote=1)
_TIERS = Tier(name="champion", max_rank=1), Tier(name="elite", max_rank=10), Tier(name="star", max_percent=25)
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
        await client.create_board(
            BOARD, shards=4, windows=("daily", "weekly"), season="spring", leagues=_LEAGUES
        )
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
        await self._show_end_of_season()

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

    async def _show_end_of_season(self) -> None:
        client, spring = self._client, "season:spring"
        await client.start_season(BOARD, "summer")
        settlement = await client.settle(BOARD, spring, _TIERS)
        winner = (await client.list_rewards(BOARD, spring, limit=1)).rewards[0]
        player, name = winner.player_id, self._profiles[winner.player_id].name
        before = await client.league(BOARD, player, window=spring, profiles=True)
        after = await client.league(BOARD, player)
        if not (before and after) or before.division == after.division:
            raise CommandError(f"{player} won the season, and should have moved up a division")
        tables.print_heading(f"The season ends: {name}'s league")
        print_league(before, player)
        say(f"{name} plays {after.window} in {after.division}.")
        tables.print_heading("The settlement, to pay from")
        print_settlement(settlement)
        say(f"{name} is {winner.tier}, with {winner.score:,} points. No backfill or ban can change that now.")

    def _round(self, player: str, time: datetime | None = None) -> Event:
        region = _REGIONS[self._profiles[player].country or ""]
        points = round(self._random.lognormvariate(5, 0.6))
        return Event(player_id=player, delta=points, time=time, segments={"region": region})

    async def _submit(self, events: list[Event], *, backfill: bool = False) -> None:
        for result in await self._client.submit_many(BOARD, events, backfill=backfill):
            if isinstance(result, ShardboardError):
                raise result

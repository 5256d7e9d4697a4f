"""A clock that tests move, and a plain model of a board with windows, segments and bans."""

import asyncio
from collections import defaultdict
from datetime import datetime, timedelta

import pytest

from coordinator.commit import chunks
from coordinator.model.numbers import unix_ms
from coordinator.model.zones import zone
from coordinator.upkeep import archiving, closing, keeper, rule_changes
from shardboard import Event
from sharding import small
from tests.support.model import assert_agrees, eventually, standings, triples


def at(text):
    return datetime.fromisoformat(text)


class Clock:
    def __init__(self):
        self.time = at("2026-10-10T12:00:00Z")  # a Saturday

    def set(self, text):
        self.time = at(text)

    def advance(self, **amount):
        self.time += timedelta(**amount)


@pytest.fixture
def clock(monkeypatch):
    moved = Clock()
    monkeypatch.setattr("coordinator.base.clock.now", lambda: int(moved.time.timestamp()))
    monkeypatch.setattr("coordinator.base.clock.now_ms", lambda: unix_ms(moved.time))
    return moved


@pytest.fixture
def tiny_views(monkeypatch):
    """A few dozen players then pass through every kind of storage, and fill many chunks."""
    monkeypatch.setattr(small, "MAX_PLAYERS", 8)
    monkeypatch.setattr(chunks, "CHUNK_PLAYERS", 3)
    monkeypatch.setattr(closing, "_STEP_PLAYERS", 10)
    monkeypatch.setattr(archiving, "_STEP_CHUNKS", 3)
    monkeypatch.setattr(rule_changes, "_ARCHIVE_PLAYERS", 10)


@pytest.fixture
def closing_may_start(monkeypatch):
    """No window is closed by its job until this event is set."""
    allowed, close = asyncio.Event(), keeper.close_window

    async def close_when_allowed(*arguments):
        await allowed.wait()
        await close(*arguments)

    monkeypatch.setattr(keeper, "close_window", close_when_allowed)
    return allowed


class InView:
    """One view's reads under the names of a board's, for `assert_agrees`."""

    def __init__(self, api, window=None, segment=None):
        self._api, self._view = api, {"window": window, "segment": segment}

    def __getattr__(self, name):
        return lambda *args, **options: getattr(self._api, name)(*args, **options, **self._view)


async def scores_in(api, window=None, segment=None, board="b"):
    page = await api.top(board, 10_000, fresh=True, window=window, segment=segment)
    return {entry.player_id: entry.score for entry in page.entries}


async def assert_view_agrees(api, scores, window=None, segment=None, order="desc"):
    await assert_agrees(InView(api, window, segment), "b", scores, order, limit=7)
    exported = [entry async for chunk in api.export("b", window=window, segment=segment) for entry in chunk]
    assert triples(exported) == standings(scores, order)


async def until_archived(api, *windows):
    async def check():
        states = {window.name: window.state for window in await api.list_windows("b")}
        return all(states[window] == "archived" for window in windows)

    await eventually(check)


def crowd(size, points=lambda n: n % 7, **fields):
    """Events and the scores that they give."""
    scores = {f"p{n}": points(n) for n in range(size)}
    return [Event(player_id=player, delta=score, **fields) for player, score in scores.items()], scores


class ModelGame:
    """Keeps the events that counted in each window, and groups them when asked."""

    def __init__(self, clock, timezone, keep, rolling_days, grace):
        self.clock, self.zone, self.keep = clock, zone(timezone), keep
        self.rolling_days, self.grace = rolling_days, grace
        self.counted = defaultdict(list)
        self.regions = defaultdict(dict)
        self.banned = set()

    def _names(self, time):
        local = time.astimezone(self.zone)
        return [f"{local:daily:%Y-%m-%d}", f"{local:weekly:%G-W%V}", f"{local:monthly:%Y-%m}"]

    def _is_recent(self, time):
        today = self.clock.time.astimezone(self.zone).date()
        return (today - time.astimezone(self.zone).date()).days < self.rolling_days

    def submit(self, event, backfill):
        """Returns the windows that it missed."""
        time, player = event.time or self.clock.time, event.player_id
        oldest_open = self._names(self.clock.time - self.grace)
        names = self._names(time)
        missed = [
            name for name, oldest in zip(names, oldest_open, strict=True) if name < oldest and not backfill
        ]
        missed += [] if self._is_recent(time) else ["rolling"]
        region = event.segments["region"] if event.segments else self.regions[None].get(player)
        for window in (None, *names, "rolling"):
            if window not in missed:
                self.counted[window].append(
                    (player, event.value if event.delta is None else event.delta, time)
                )
                self.regions[window][player] = region
        return () if backfill else tuple(missed)

    def erase(self, player):
        self.banned.discard(player)
        for window, events in self.counted.items():
            events[:] = [event for event in events if event[0] != player]
            self.regions[window].pop(player, None)

    def scores(self, window, region=None):
        amounts = defaultdict(list)
        for player, amount, time in self.counted[window]:
            shown = player not in self.banned and region in (None, self.regions[window][player])
            if shown and (window != "rolling" or self._is_recent(time)):
                amounts[player].append(amount)
        return {player: (max if self.keep == "best" else sum)(found) for player, found in amounts.items()}

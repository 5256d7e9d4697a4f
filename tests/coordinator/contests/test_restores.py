"""A ledger that goes back, and has had enough saves since for its count of them not to show that."""

import asyncio

import pytest
from msgspec.structs import replace

from coordinator import Coordinator
from coordinator.contests import held
from shardboard import NotFoundError, UnavailableError
from tests.coordinator.contests.model import live_match, open_match, points
from tests.support.server import until


async def back_up(coordinator):
    """Returns a function that brings the match's row back, with a higher revision than ever."""
    ledger = coordinator._context.ledger
    state = await ledger.read(lambda session: session.contests.match_named("m"))
    return lambda: ledger.write(lambda session: session.contests.save_match(replace(state, revision=1_000)))


async def test_old_arrays_disqualify_nobody_and_are_dropped(api, coordinator, settings, monkeypatch):
    async def paused(match):
        if match is stale:
            is_paused.set()
            await go_on.wait()
        return await keep_up(match)

    async def is_right():
        try:
            return (await api.leaderboard(7)).total == 3
        except UnavailableError:
            return False

    await open_match(api)
    restore = await back_up(coordinator)
    await api.freeze("m")
    (stale,) = api._holdings._held.values()
    is_paused, go_on, keep_up = asyncio.Event(), asyncio.Event(), held.HeldMatch._keep_up
    monkeypatch.setattr(held.HeldMatch, "_keep_up", paused)
    await is_paused.wait()
    await restore()
    async with Coordinator(settings) as other:
        await other.contests.withdraw("m", [(7, 101)])
        await other.contests.freeze("m")

    # Had this been stored, settling would have taken out team 102, which is now where 101 was.
    with pytest.raises(UnavailableError, match="restored"):
        await api.disqualify(7, 101, reason="a bot")
    go_on.set()
    await until(is_right)
    with pytest.raises(NotFoundError):
        await api.disqualify(7, 101, reason="a bot")


async def test_a_settlement_stores_nothing_once_its_beginning_is_lost(api, coordinator, monkeypatch):
    async def lose_the_beginning(*arguments):
        await restore()
        await api.post_points("m", 2, points({10: 500}))
        return await settle(*arguments)

    await live_match(api)
    restore, settle = await back_up(coordinator), held.settle
    with monkeypatch.context() as patch:
        patch.setattr(held, "settle", lose_the_beginning)
        with pytest.raises(UnavailableError, match="went back"):
            await api.settle("m")
    assert (await api.settle("m")).version == 2
    assert (await api.results("m"))[0].team_id == 103

"""Lookups of one player that are joined keep their own answers, errors and deadlines."""

import asyncio
from types import SimpleNamespace

import pytest

from coordinator.service.single_ranks import SingleRanks
from shardboard import Event, FailedPreconditionError, InvalidArgumentError, NotFoundError
from shardboard.columns import ALL_TIME, StandingColumns


@pytest.fixture
def asked():
    return []


@pytest.fixture
def answering():
    return asyncio.Event()


@pytest.fixture
def rank(asked, answering):
    """A player's rank is their id, and player 0 is refused."""

    async def rank_columns(board, players, mode, view):
        asked.append((players, asyncio.current_task()))
        await answering.wait()
        ranks = list(map(int, players))
        errors = {at: FailedPreconditionError() for at, rank in enumerate(ranks) if not rank}
        columns = dict.fromkeys(("score_units", "ranks", "exact", "rank_lows", "rank_highs"), ranks)
        return StandingColumns(decimals=0, total=999, errors=errors, **columns)

    singles = SingleRanks(SimpleNamespace(rank_columns=rank_columns))
    return lambda player: asyncio.ensure_future(singles.rank("b", str(player), "auto", ALL_TIME))


async def test_callers_share_lookups_and_one_who_is_refused_spares_the_rest(rank, asked, answering):
    answering.set()
    refused, *others = await asyncio.gather(*map(rank, range(300)), return_exceptions=True)
    assert isinstance(refused, FailedPreconditionError)
    assert [standing.rank for standing in others] == list(range(1, 300))
    assert [len(players) for players, _ in asked] == [250, 50]


async def test_a_lookup_takes_nobody_once_begun_and_ends_when_all_have_given_up(rank, asked, answering):
    callers = []
    for begun, players in enumerate([(1, 2), (3, 4)], 1):
        callers += map(rank, players)
        while len(asked) < begun:  # noqa: ASYNC110
            await asyncio.sleep(0)
    for caller in callers[:3]:
        caller.cancel()
    await asyncio.wait([asked[0][1]])
    answering.set()
    assert (await callers[3]).rank == 4
    assert [(players, task.cancelled()) for players, task in asked] == [
        (["1", "2"], True),
        (["3", "4"], False),
    ]


@pytest.mark.parametrize("ledger_kind", ["sqlite"])
async def test_only_lookups_of_the_same_board_and_view_are_joined(coordinator):
    await coordinator.create_board("b", shards=1)
    events = [Event(player_id="ann", value=2), Event(player_id="bob", value=1, segments={"region": "eu"})]
    await coordinator.submit_many("b", events)
    overall, in_eu, absent, no_board, bad_id, bad_view = await asyncio.gather(
        coordinator.rank("b", "bob"),
        coordinator.rank("b", "bob", segment="region=eu"),
        coordinator.rank("b", "cy"),
        coordinator.rank("none", "bob"),
        coordinator.rank("b", ""),
        coordinator.rank("b", "bob", segment=["region=eu"]),
        return_exceptions=True,
    )
    assert (overall.rank, in_eu.rank, absent) == (2, 1, None)
    assert [*map(type, (no_board, bad_id, bad_view))] == [NotFoundError, *[InvalidArgumentError] * 2]

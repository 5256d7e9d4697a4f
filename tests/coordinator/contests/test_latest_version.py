"""A match is settled on its newest points, whatever has been served, and whoever settles it."""

import asyncio

import pytest

from coordinator import Coordinator
from coordinator.contests.live import Rankings
from shardboard import FailedPreconditionError
from tests.coordinator.contests.model import PRIZES, TEAMS, Model, both_ledgers, live_match, points

# Each version has another winner or other scores than the one before.
VERSIONS = {2: points({10: 500}), 4: points({0: 7, 12: 1}), 9: points({0: 1, 12: 30})}


@pytest.fixture
def model():
    known = Model()
    known.teams = {team.team_id: team for team in TEAMS}
    known.prizes, known.entries = {7: PRIZES}, {(7, team.team_id) for team in TEAMS}
    known.points = VERSIONS[9]
    return known


@both_ledgers
@pytest.mark.parametrize("last_served", [1, 4, 9])
@pytest.mark.parametrize("settler", ["poster", "reader", "newcomer"])
async def test_the_newest_version_is_settled(api, settings, model, monkeypatch, last_served, settler):
    async def stalled(*_):
        await asyncio.Event().wait()

    await live_match(api)
    async with Coordinator(settings) as reader, Coordinator(settings) as newcomer:
        assert (await reader.contests.leaderboard(7)).version == 1  # It now holds the match in memory.
        for version, totals in VERSIONS.items():
            if version > last_served:
                monkeypatch.setattr(Rankings, "prepare", stalled)
            await api.post_points("m", version, totals, wait=version <= last_served)
        assert (await api.post_points("m", 8, points({}), wait=False)).outcome == "stale"
        assert (await api.leaderboard(7)).version == last_served

        apis = {"poster": api, "reader": reader.contests, "newcomer": newcomer.contests}
        for older in (1, 4, 8):
            with pytest.raises(FailedPreconditionError, match=f"is 9, not {older}"):
                await apis[settler].settle("m", version=older)
        settlement = await apis[settler].settle("m")

        assert (settlement.version, settlement.checksum) == (9, model.checksum())
        for each in apis.values():
            await model.assert_agrees(each, "m", 9, final=True)
            assert await each.results("m") == model.standings(7, final=True)
            with pytest.raises(FailedPreconditionError, match="is 9, not 4"):
                await each.settle("m", version=4)

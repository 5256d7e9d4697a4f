"""`shardboard ledger move`."""

import pytest

from coordinator import Coordinator
from shardboard import Event, FailedPreconditionError, Leagues, Profile, Review
from tests.coordinator.cli.stack import failure, shardboard
from tests.support.model import assert_agrees, load, population
from tests.support.rewards import TIERS
from tests.support.views import crowd, until_archived


@pytest.fixture
def moved(settings, postgres_url):
    return settings.model_copy(update={"ledger_url": postgres_url})


@pytest.fixture
def move(tmp_path, postgres_url):
    return lambda: shardboard("ledger", "move", tmp_path / "ledger.db", SHARDBOARD_LEDGER_URL=postgres_url)


async def test_scores_event_ids_and_cursors_survive_and_the_file_is_served_no_more(settings, moved, move):
    scores = population(2_000) | {"007": 3, "é\t\\": 4}
    async with Coordinator(settings) as api:
        await api.create_board("b", layout="range", shards=3)
        await load(api, "b", scores)
        scores["ann"] = (await api.submit("b", "ann", delta=5, event_id="e1")).score
        cursor = (await api.top("b", 10, fresh=True)).next_cursor
        second_page = await api.top("b", 10, cursor=cursor)

    assert move().stdout.startswith("Moved 1 board and 2,003 scores, with their event ids.")

    async with Coordinator(moved) as api:
        await assert_agrees(api, "b", scores)
        assert (await api.submit("b", "ann", delta=5, event_id="e1")).duplicate
        assert await api.top("b", 10, cursor=cursor) == second_page
        assert (await api.verify("b")).ok
        await api.create_board("later", shards=1)
    with pytest.raises(FailedPreconditionError, match="moved"):
        async with Coordinator(settings):
            pass


async def test_views_bans_versions_profiles_settlements_and_actions_survive(settings, moved, move):
    async def everything(api):
        pages = [
            await api.top("b", window=w, segment="region=eu", profiles=True) for w in (None, "season:s1")
        ]
        pages += await api.list_settlements("b"), await api.list_rewards("b", "season:s1")
        pages.append(await api._context.ledger.read(lambda s: sorted(s._sql.rows("SELECT * FROM outbox"))))
        return pages, await api.history("b", "p1"), await api.list_actions("b"), await api.list_windows("b")

    async with Coordinator(settings) as api:
        await api.create_board("b", shards=1, season="s1")
        await api.submit_many("b", crowd(5, segments={"region": "eu"})[0])
        await api.submit("b", "p1", value=1, version=4)
        await api.set_profiles("b", {"p2": Profile(name="Two")})
        await api.ban("b", "p1")
        await api.start_season("b", "s2")
        await until_archived(api, "season:s1")
        await api.settle("b", "season:s1", TIERS)
        await api.update_board("b", decimals=1)  # Now the stored keys are in an older packing.
        before = await everything(api)
    assert move().stdout.startswith("Moved 1 board and ")
    async with Coordinator(moved) as api:
        assert await everything(api) == before
        assert (await api.submit("b", "p1", value=9, version=3)).stale
        await api.unban("b", "p1")
        assert (await api.rank("b", "p1", window="season:s1")).rank == 4


async def test_leagues_flags_the_usual_and_metadata_survive(settings, moved, move):
    async def everything(api):
        return await api.league("b", "p1", metadata=True), await api.list_flags("b")

    leagues = Leagues(window="season", divisions=("low", "high"), size=2, promote=1)
    async with Coordinator(settings) as api:
        await api.create_board("b", shards=1, season="s1", leagues=leagues, review=Review())
        await api.submit_many("b", [Event(player_id=f"p{n}", delta=5) for n in range(400)])
        await api.submit("b", "p1", delta=900, metadata={"replay": "r1"})
        before = await everything(api)
    assert move().stdout.startswith("Moved 1 board and ")
    async with Coordinator(moved) as api:
        assert await everything(api) == before
        await api.start_season("b", "s2")
        await api.submit("b", "p1", delta=900)
        league, page = await everything(api)
        assert (league.division, len(page.flags)) == ("high", 2)


async def test_a_ledger_in_use_is_not_moved(coordinator, move):
    await coordinator.create_board("b", shards=1)
    assert "stop every coordinator" in failure(move())
    assert (await coordinator.submit("b", "ann", delta=5)).visible


async def test_a_target_with_boards_is_refused_and_both_ledgers_stay_as_they_were(settings, moved, move):
    sides = {"source": settings, "target": moved}
    for name, side in sides.items():
        async with Coordinator(side) as api:
            await api.create_board(name, shards=1)

    assert "has boards already" in failure(move())

    for name, side in sides.items():
        async with Coordinator(side) as api:
            assert [board.name for board in await api.list_boards()] == [name]

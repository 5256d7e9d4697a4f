"""Days of random play, with late events, backfills, moves, bans and erasures, against a group-by."""

import random
from datetime import timedelta

import pytest

from shardboard import Event
from tests.support.model import eventually
from tests.support.views import ModelGame, assert_view_agrees, scores_in

ZONE = "America/New_York"
REGIONS = ("eu", "na/east")


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"view_shard_players": 20, "check_interval_s": 0.03})


@pytest.mark.parametrize("keep", ["latest", "best"])
async def test_every_view_equals_a_group_by_of_its_events(coordinator, create, clock, tiny_views, keep):
    rng, api = random.Random(keep), coordinator
    clock.set("2026-10-30T09:00:00Z")  # a month, a week and summer time are about to end
    await create(
        keep=keep, windows=["daily", "weekly", "monthly"], timezone=ZONE, grace_s=3_600, rolling_days=2
    )
    model = ModelGame(clock, ZONE, keep, 2, timedelta(hours=1))

    def player():
        return f"p{rng.randrange(40)}"

    def event():
        return Event(
            player_id=player(),
            time=rng.choice([None, clock.time - timedelta(minutes=rng.expovariate(1 / 900))]),
            segments=rng.choice([None, None, {"region": rng.choice([*REGIONS, ""])}]),
            **{"value" if keep == "best" else "delta": rng.randint(-3, 9)},
        )

    for _ in range(18):
        clock.advance(minutes=rng.randrange(600))
        events, backfill = [event() for _ in range(rng.choice([3, 50]))], rng.random() < 0.3
        results = await api.submit_many("b", events, backfill=backfill)
        assert [result.missed for result in results] == [model.submit(e, backfill) for e in events]
        assert [result.banned for result in results] == [e.player_id in model.banned for e in events]
        assert all(result.visible != result.banned for result in results)

        someone = player()
        if model.banned and rng.random() < 0.3:
            model.banned.remove(someone := rng.choice(sorted(model.banned)))
            assert await api.unban("b", someone)
        elif rng.random() < 0.7:
            assert await api.ban("b", someone) == (someone not in model.banned)
            model.banned.add(someone)
        else:
            await api.erase("b", someone)
            model.erase(someone)
        window, region = (
            rng.choice([w for w in model.counted if w != "rolling"]),
            rng.choice([None, *REGIONS]),
        )
        assert await scores_in(api, window, region and f"region={region}") == model.scores(window, region)

    async def is_settled():
        assert await scores_in(api, "rolling") == model.scores("rolling")
        return all(window.state != "closed" for window in await api.list_windows("b"))

    await eventually(is_settled)
    assert len(model.counted) >= 10
    for window in list(model.counted):
        await assert_view_agrees(api, model.scores(window), window)
        for region in REGIONS:
            assert await scores_in(api, window, f"region={region}") == model.scores(window, region)
    await eventually(lambda: assert_verified(api))


async def assert_verified(api):
    assert (await api.verify("b")).ok

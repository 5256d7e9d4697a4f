"""Weeks of play by a few players, so that events and midnights follow each kind of moderation.

Much of what a moderator changes is hidden, such as the days behind a rolling score. It shows only later.
"""

import random
from datetime import timedelta

import pytest

from shardboard import Event, NotFoundError
from tests.coordinator.service.moderated_model import GRACE, ROLLING_DAYS, ModeratedModel
from tests.support.model import eventually

PLAYERS = ("ada", "bob", "cy")
REGIONS = ("eu", "na")
STEPS = 250


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"check_interval_s": 0.03})


class Game:
    """Each step does one thing to both the board and the model."""

    def __init__(self, api, model, kinds, rng):
        self.api, self.model, self.clock, self.kinds, self.rng = api, model, model.clock, kinds, rng
        self.ties = model.rules.ties

    async def submit(self, player):
        rng, now = self.rng, self.clock.time
        kind, amount, backfill = rng.choice(self.kinds), rng.randint(-2, 6), rng.random() < 0.3
        time = rng.choice([None, now + timedelta(minutes=rng.randint(-80 * 60, 12 * 60))])
        region, subscore = rng.choice([None, None, None, "", *REGIONS]), rng.randrange(3)
        event = Event(
            player_id=player,
            time=time,
            subscore=subscore if self.ties == "subscore" else None,
            segments=None if region is None else {"region": region},
            **{kind: amount},
        )
        (result,) = await self.api.submit_many("b", [event], backfill=backfill)
        tie = self._tie(time or now, subscore)
        self.model.submit(player, kind, amount, tie, time or now, region, backfill)
        assert (result.score, result.banned) == (
            self.model.rows[None][player][0],
            player in self.model.banned,
        )

    async def move(self, player):
        region = self.rng.choice(REGIONS)
        await self.api.submit("b", player, segments={"region": region})
        self.model.move(player, region)

    async def correct(self, player):
        rng, model = self.rng, self.model
        past = self.clock.time - timedelta(days=rng.randrange(4))
        window = rng.choice([None, None, "rolling", rng.choice(model.windows_at(past))])
        score, time, subscore = rng.randint(-2, 6), past, rng.randrange(3)
        new_tie = {"earliest": {"time": time}, "subscore": {"subscore": subscore}}.get(self.ties)
        given = new_tie if new_tie and rng.random() < 0.3 else {}
        correcting = self.api.correct("b", player, score, window=window, **given)
        if model.can_correct(player, window):
            await correcting
            model.correct(player, window, score, self._tie(time, subscore) if given else None)
        else:
            with pytest.raises(NotFoundError):
                await correcting
        await self.check([window])

    async def remove(self, player):
        await self.api.remove("b", player)
        self.model.remove(player)

    async def erase(self, player):
        await self.api.erase("b", player)
        self.model.erase(player)

    async def ban(self, player):
        assert await self.api.ban("b", player) == (player not in self.model.banned)
        self.model.banned.add(player)

    async def unban(self, player):
        assert await self.api.unban("b", player) == (player in self.model.banned)
        self.model.banned.discard(player)

    async def start_season(self, _):
        name = f"s{len(self.model.seasons)}"
        await self.api.start_season("b", name)
        self.model.seasons[f"season:{name}"] = self.clock.time

    async def pass_time(self, _):
        self.clock.advance(minutes=self.rng.randrange(20 * 60))
        self.model.expire_days()

        async def days_have_left():
            starts = [w.starts_at for w in await self.api.list_windows("b") if w.name == "rolling"]
            return all(start.date() == self.model.first_rolling_day() for start in starts)

        await eventually(days_have_left, patience_s=60)

    async def check(self, windows, regions=(None,)):
        for window in windows:
            for region in regions:
                segment = region and f"region={region}"
                page = await self.api.top("b", fresh=True, window=window, segment=segment)
                shown = [(e.player_id, e.score, self._tie(e.time, e.subscore), e.rank) for e in page.entries]
                assert shown == self.model.standings(window, region), (window, region)

    def _tie(self, time, subscore):
        return (
            int(time.timestamp()) if self.ties == "earliest" else subscore if self.ties == "subscore" else 0
        )


@pytest.mark.parametrize(
    ("stores", "order", "keep", "ties", "kinds"),
    [
        (("hash", "sqlite"), "desc", "latest", "shared", ["delta"]),
        (("range", "postgresql"), "desc", "latest", "earliest", ["delta"]),
        (("tiered", "sqlite"), "desc", "best", "earliest", ["value"]),
        (("range", "sqlite"), "asc", "best", "subscore", ["value"]),
        (("hash", "sqlite"), "asc", "latest", "earliest", ["value"]),
        (("hash", "sqlite"), "desc", "best", "shared", ["value", "delta", "delta"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(dict.fromkeys(value)),
)
async def test_moderation_holds_through_later_events_and_midnights(
    coordinator, create, clock, order, keep, ties, kinds
):
    await create(
        order=order,
        keep=keep,
        ties=ties,
        subscore_order="asc" if ties == "subscore" else None,
        windows=["daily", "weekly"],
        grace_s=GRACE.seconds,
        rolling_days=ROLLING_DAYS,
        season="s0",
    )
    rng, model = random.Random(f"{order} {keep} {ties}"), ModeratedModel(clock, order, keep, ties)
    game = Game(coordinator, model, kinds, rng)
    weights = {game.submit: 48, game.correct: 18, game.pass_time: 12, game.move: 4, game.remove: 4}
    weights |= {game.ban: 3, game.unban: 8, game.erase: 2, game.start_season: 1}
    for step in rng.choices(list(weights), list(weights.values()), k=STEPS):
        player = rng.choice(PLAYERS)
        print(clock.time, step.__name__, player)  # A failure then shows the steps that led to it.
        await step(player)
        await game.check([None, "rolling"], [None, rng.choice(REGIONS)])
        if step != game.submit:
            recent = {w for days in (-1, 0, 1, 2) for w in model.windows_at(clock.time - timedelta(days))}
            await game.check(sorted(recent), [rng.choice([None, None, *REGIONS])])

    for player in PLAYERS:
        await game.unban(player)
    await game.check(list(model.rows), [None, *REGIONS])

    async def is_verified():
        return (await coordinator.verify("b")).ok

    await eventually(is_verified)

"""The job that changes a board's rules, with writes between its steps and with its coordinator dying.

Every write also goes to a twin board that had the new rules from the start. The two must always agree.
"""

import asyncio
import random
from datetime import timedelta
from decimal import Decimal
from itertools import cycle

import pytest

from coordinator import Coordinator
from coordinator.model.rule_changes import RuleChange
from coordinator.model.views import views_prefix
from coordinator.upkeep import archiving, rule_changes
from shardboard import (
    Event,
    FailedPreconditionError,
    Leagues,
    OutOfRangeError,
    Review,
    RewardRule,
    Schedule,
    Tier,
)
from tests.support.boards import filled, recorded, until_idle
from tests.support.faults import Crash, Steps, bar_from_jobs, tuned
from tests.support.model import eventually, triples
from tests.support.nodes import generations
from tests.support.views import at, scores_in, until_archived

pytestmark = pytest.mark.usefixtures("clock", "tiny_views")

YESTERDAY, NOON = "daily:2026-10-09", at("2026-10-09T12:00:00Z")
OLD = {"max_score": 10_000, "decimals": 1, "tie_resolution": "ms", "epoch": at("2026-01-01T00:00:00Z")}
WIDER = {"max_score": 20_000, "decimals": 2, "epoch": at("2026-10-01T00:00:00Z")}
ROUNDER = {"max_score": 5_000, "decimals": 0, "tie_resolution": "s", "epoch": NOON + timedelta(seconds=2)}
VIEWS = [{"window": w, "segment": s} for w in (None, YESTERDAY, "rolling") for s in (None, "r=eu", "r=na")]


class Twins:
    def __init__(self, api, new):
        self.api, self._new, self._rng = api, new, random.Random(1)
        self._turn = asyncio.Lock()

    async def create(self, layout):
        for name, rules in ("b", OLD), ("twin", OLD | self._new):
            await self.api.create_board(
                name, layout=layout, shards=2, ties="earliest", windows=["daily"], rolling_days=3, **rules
            )
        for _ in range(3):
            await self.write(20, from_ms=0)
        await until_archived(self.api, YESTERDAY)

    async def write(self, count=3, from_ms=2_000):
        """Backfills, which reach the archives and the rolling window too, and then a ban or its end."""
        rng, events = self._rng, {"b": [], "twin": []}
        async with self._turn:
            for _ in range(count):
                time = NOON + timedelta(milliseconds=rng.randrange(from_ms, 5_000))
                fields = {"player_id": f"p{rng.randrange(20)}", "delta": rng.randint(-1, 2)}
                fields["segments"] = {"r": rng.choice(["eu", "eu", "eu", "eu", "na"])}
                events["b"].append(Event(time=time, **fields))
                events["twin"].append(Event(time=max(time, self._new["epoch"]), **fields))
            act, player = rng.choice([self.api.ban, self.api.unban, self.api.unban]), f"p{rng.randrange(6)}"
            for name, its_events in events.items():
                results = await self.api.submit_many(name, its_events, backfill=True)
                assert all(result.visible or result.banned for result in results), results
                await act(name, player)

    async def assert_agree(self, api, shown=lambda entries: entries, views=VIEWS):
        async with self._turn:
            for view in views:
                ours, theirs = [await api.top(name, 100, fresh=True, **view) for name in ("b", "twin")]
                assert shown(ours.entries) == shown(theirs.entries), view

    async def assert_done(self, api, cluster):
        await self.assert_agree(api)
        for view in VIEWS:
            exported = [entry async for chunk in api.export("b", **view) for entry in chunk]
            assert exported == list((await api.top("twin", 100, fresh=True, **view)).entries), view
        players = [entry.player_id for entry in (await api.top("b", 100, fresh=True)).entries]
        assert await api.ranks("b", players, mode="approx") == await api.ranks("twin", players, mode="approx")
        assert (await api.verify("b")).ok

        def is_tidy(session):
            roots = [session.board_named(name) for name in ("b", "twin")]
            states = [
                *roots,
                *(view for root in roots for view in session.views.under(views_prefix(root.id))),
            ]
            for state in states:
                assert session.views.chunk_sizes(-state.chunks_id) == ([], []), "old chunks are left"
            assert generations(cluster) <= {state.active.id for state in states}, "keys have leaked"

        await eventually(lambda: api._context.ledger.read(is_tidy))


def scores(entries):
    return {entry.player_id: entry.score for entry in entries}


@pytest.mark.parametrize(
    ("layout", "ledger_kind", "new"),
    [("hash", "sqlite", WIDER), ("tiered", "sqlite", ROUNDER), ("range", "postgresql", ROUNDER)],
)
async def test_every_view_stays_right_under_writes_between_the_steps(
    settings, cluster, layout, new, monkeypatch
):
    calm = settings.model_copy(update={"check_interval_s": 0.25, "lease_s": 60})
    async with Coordinator(calm) as worker, Coordinator(calm) as writer:
        bar_from_jobs(writer)
        twins = Twins(writer, new)
        await twins.create(layout)
        failures = []
        some_views, now_and_then = cycle([VIEWS[at::4] for at in range(4)]), cycle([True, *[False] * 8])

        async def between_transactions(_):
            try:
                await twins.write()
                await twins.assert_agree(writer, scores, next(some_views))
            except AssertionError as failure:  # Raised, it would only make the job start again.
                failures.append(failure)

        async def between_trips(step):
            if step == "shards" and next(now_and_then):
                await twins.write(1)

        for module in archiving, rule_changes:
            monkeypatch.setattr(module, "yield_to_writes", between_transactions)
        steps = Steps(worker, between_trips)
        await writer.update_board("b", round_times=new is ROUNDER, **new)
        await until_idle(writer, "b")  # The job takes one more step, and so makes one more write.
        await steps.stop()
        assert failures == []
        await twins.write(15)
        await twins.assert_done(writer, cluster)


async def test_the_change_is_finished_though_its_coordinators_keep_dying(settings, cluster):
    async with Coordinator(settings) as writer:
        twins = Twins(writer, ROUNDER)
        await twins.create("range")
        bar_from_jobs(writer)
        change = asyncio.ensure_future(writer.update_board("b", round_times=True, **ROUNDER))
        await eventually(lambda: is_changing(writer))
        lives = 0
        while not change.done():
            lives += 1
            async with tuned(settings, lease_s=0.2 * lives) as worker:
                await Crash(worker, after=4 * lives).during(asyncio.shield(change))
            await twins.write()
            await twins.assert_agree(writer, scores)
        await change
        assert lives > 3
        async with Coordinator(settings) as fresh:
            await twins.assert_done(fresh, cluster)


async def is_changing(api):
    return (await recorded(api, "b")).change is not None


@pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])
async def test_a_write_during_the_check_refuses_the_change_and_a_later_one_is_refused(
    coordinator, monkeypatch
):
    await coordinator.create_board("b", shards=1)
    real_survey, outcomes = rule_changes.survey, []

    async def survey(*args):
        async for found in real_survey(*args):
            yield found
        if not outcomes:
            outcomes.append(await coordinator.submit("b", "a", value=101))

    async def after_the_check(*args, convert=rule_changes._convert):
        outcomes.extend(await coordinator.submit_many("b", [Event(player_id="a", delta=d) for d in (100, 1)]))
        outcomes.extend(await asyncio.gather(coordinator.correct("b", "a", 101), return_exceptions=True))
        outcomes.extend(
            await asyncio.gather(coordinator.update_board("b", decimals=1), return_exceptions=True)
        )
        await convert(*args)

    monkeypatch.setattr(rule_changes, "survey", survey)
    monkeypatch.setattr(rule_changes, "_convert", after_the_check)
    with pytest.raises(FailedPreconditionError, match="reaches 101"):
        await coordinator.update_board("b", max_score=100)
    await coordinator.remove("b", "a")
    assert (await coordinator.update_board("b", max_score=100)).max_score == 100
    assert [outcome.score for outcome in outcomes[:2]] == [101, 100]
    assert list(map(type, outcomes[2:])) == [OutOfRangeError, OutOfRangeError, FailedPreconditionError]


async def test_estimates_stay_right_when_the_log_no_longer_holds_the_scores(settings):
    async def is_trimmed():
        return (await recorded(api, "b")).log_start > 0

    async with tuned(settings, log_retention_s=0) as api:
        await filled(api, "hash", board="b")
        await eventually(is_trimmed)
        await api.update_board("b", decimals=2)
        players = [f"p{n}" for n in range(300)]
        estimates, exact = [await api.ranks("b", players, mode=mode) for mode in ("approx", "exact")]
        assert triples(estimates) == triples(exact)


@pytest.mark.parametrize("daily_is_removed", [False, True])
async def test_a_call_that_is_cut_off_during_the_check_changes_all_its_fields_or_none(
    settings, daily_is_removed
):
    fields = {
        "max_score": 100,
        "schedules": (Schedule(name="raid", cron="0 10 * * 2", starts_at=NOON),),
        "rewards": (RewardRule(window="raid", tiers=(Tier(name="top", max_percent=5),)),),
        "leagues": Leagues(window="daily", divisions=("only",)),
        "review": Review(factor=2.5),
    }
    async with Coordinator(settings) as caller:
        await caller.create_board("b", shards=1, windows=["daily"])
        await caller.submit("b", "a", value=1)
        bar_from_jobs(caller)
        call = asyncio.ensure_future(caller.update_board("b", **fields))
        await eventually(lambda: is_changing(caller))
        call.cancel()
        with pytest.raises(FailedPreconditionError, match="being changed already"):
            await caller.update_board("b", **fields, grace_s=1)
        before = await caller.update_board("b", windows=[] if daily_is_removed else None)
    async with Coordinator(settings) as other:
        await until_idle(other, "b")
        board = await other.get_board("b")
    if daily_is_removed:
        assert board == before
    else:
        assert {name: getattr(board, name) for name in fields} == fields


async def test_a_check_that_stopped_early_cannot_pass_a_moment_later(coordinator, clock, monkeypatch):
    """The new epoch follows the clock, so the time that stops the check fits once the clock moves on."""
    await coordinator.create_board(
        "b", shards=1, ties="earliest", decimals=1, max_score=1_000, windows=["daily"]
    )
    await coordinator.submit("b", "a", value="0.5")
    await coordinator.submit("b", "a", value=1, time=clock.time + timedelta(days=1))
    real_survey = rule_changes.survey

    def survey(*args):
        clock.advance(days=-2)
        return real_survey(*args)

    def rules_for(change, *args, real=RuleChange.rules_for):
        try:
            return real(change, *args)
        except FailedPreconditionError:
            clock.set("2026-10-10T12:00:00Z")
            raise

    monkeypatch.setattr(rule_changes, "survey", survey)
    monkeypatch.setattr(RuleChange, "rules_for", rules_for)
    with pytest.raises(FailedPreconditionError):
        await coordinator.update_board("b", decimals=0, max_score=4 * 10**10)
    assert await scores_in(coordinator, "daily:2026-10-10") == {"a": Decimal("0.5")}

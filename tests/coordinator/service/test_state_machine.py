"""Random histories on two coordinators, with every answer compared with a sorted list."""

import asyncio
import random
from datetime import UTC, datetime, timedelta
from functools import wraps

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from coordinator import Coordinator
from shardboard import Event, FailedPreconditionError, SubmitResult
from tests.support.model import ModelBoard, triples

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
MAX_SCORE = 50
PLAYERS = ["007", "7", "{}x", "✨", *(f"p{n}" for n in range(296))]

players = st.sampled_from(PLAYERS[:8])
amounts = st.integers(-3, 3) | st.integers(-MAX_SCORE - 2, MAX_SCORE + 2)
kinds, event_ids = st.sampled_from(["delta", "value"]), st.sampled_from(["e1", "e2", None])
events = st.tuples(players, kinds, amounts, st.integers(0, 2), event_ids)
shard_counts = st.sampled_from([2, 1, 3, 5])


def blocking(step):
    @wraps(step)
    def run(self, **arguments):
        self.runner.run(step(self, **arguments))

    return run


class Histories(RuleBasedStateMachine):
    """The coordinator that did not make the last change holds an old view of the board."""

    def __init__(self, runner, coordinators, layout):
        super().__init__()
        self.runner, self.layout = runner, layout
        self.writer, self.reader = coordinators
        self.model = None

    @initialize(
        order=st.sampled_from(["desc", "asc"]),
        keep=st.sampled_from(["latest", "best"]),
        ties=st.sampled_from(["shared", "earliest", "subscore"]),
        shards=shard_counts,
        exact_top=st.sampled_from([12, 1, 1_000]),
        size=st.sampled_from([200, 0, 20]),
    )
    @blocking
    async def create(self, order, keep, ties, shards, exact_top, size):
        extra = {"earliest": {"epoch": EPOCH}, "subscore": {"subscore_order": "asc"}}.get(ties, {})
        rules = {"order": order, "keep": keep, "ties": ties, "max_score": MAX_SCORE}
        await self.writer.create_board(
            "b", layout=self.layout, shards=shards, exact_top=exact_top, **rules, **extra
        )
        self.model, self.exact_top = ModelBoard(**rules), exact_top
        await self.send([(player, "value", n % 7, n % 3, None) for n, player in enumerate(PLAYERS[:size])])

    @blocking
    async def teardown(self):
        if self.model:
            await self.writer.delete_board("b")

    @property
    def listed(self):
        """The part of the standings that the layout can list."""
        return self.model.standings()[: self.exact_top if self.layout == "tiered" else None]

    async def send(self, rows):
        batch, want = [], []
        for player, kind, amount, tie, event_id in rows:
            breakers = {"earliest": {"time": EPOCH + timedelta(seconds=tie)}, "subscore": {"subscore": tie}}
            fields = {kind: amount, **breakers.get(self.model.ties, {})}
            batch.append(Event(player_id=player, event_id=event_id, **fields))
            tie = 0 if self.model.ties == "shared" else tie
            want.append(self.model.submit(player, kind, amount, tie, event_id or object()))
        results = await self.writer.submit_many("b", batch)
        assert [(r.score, r.duplicate) if isinstance(r, SubmitResult) else type(r) for r in results] == want
        assert all(r.visible for r in results if isinstance(r, SubmitResult))

    @rule(rows=st.lists(events, min_size=1, max_size=6), swap=st.booleans())
    @blocking
    async def submit(self, rows, swap):
        if swap:
            self.writer, self.reader = self.reader, self.writer
        await self.send(rows)

    @rule(seed=st.integers(0, 99), kind=kinds, centre=st.integers(-40, 40), spread=st.sampled_from([9, 0]))
    @blocking
    async def submit_a_crowd(self, seed, kind, centre, spread):
        rng = random.Random(seed)
        crowd = rng.sample(PLAYERS, 120)
        await self.send([(p, kind, centre + rng.randint(0, spread), rng.randrange(3), None) for p in crowd])

    @rule(player=players, leaders=st.sampled_from([0, 2, 60]))
    @blocking
    async def remove(self, player, leaders):
        leaving = sorted({player, *(row[0] for row in self.model.standings()[:leaders])})
        found = await asyncio.gather(*(self.writer.remove("b", player) for player in leaving))
        assert found == [self.model.rows.pop(player, None) is not None for player in leaving]

    @rule(
        job=st.sampled_from(["rebalance", "reshard", "rebuild", "rebuild in place", "change layout"]),
        shards=shard_counts,
        layout=st.sampled_from(["hash", "range", "tiered"]),
    )
    @blocking
    async def maintain(self, job, shards, layout):
        if job == "rebalance" and self.layout == "range":
            sizes = (await self.writer.rebalance("b")).after
            assert sum(sizes) == len(self.model.rows)
            assert max(sizes) <= 1.25 * sum(sizes) / len(sizes) + 1
        elif job == "rebalance":
            with pytest.raises(FailedPreconditionError):
                await self.writer.rebalance("b")
        elif job.startswith("rebuild"):
            await self.writer.rebuild("b", in_place=job != "rebuild")
        else:
            self.layout = layout if job == "change layout" else self.layout
            board = await self.writer.reshard("b", layout=self.layout, shards=shards)
            assert (board.layout, board.shards) == (self.layout, shards)

    @rule(row=st.integers(0, 299), limit=st.integers(1, 9))
    @blocking
    async def page_from_a_rank_and_turn_both_ways(self, row, limit):
        if not (want := self.listed):
            return
        row %= len(want)
        page = await self.reader.top("b", limit, from_rank=row + 1)
        assert triples(page.entries) == want[row : row + limit]
        for cursor, rows in [
            (page.next_cursor, want[row + limit : row + 2 * limit]),
            (page.prev_cursor, want[max(0, row - limit) : row]),
        ]:
            assert bool(cursor) == bool(rows)
            if cursor:
                assert triples((await self.reader.top("b", limit, cursor=cursor)).entries) == rows

    @rule(row=st.integers(0, 299), around=st.integers(0, 4))
    @blocking
    async def look_around(self, row, around):
        if not (want := self.listed):
            return
        row, size = row % len(want), 2 * around + 1
        me = await self.reader.rank("b", want[row][0], around=around)
        first = max(0, min(row - around, len(want) - size))
        assert triples([me, *me.neighbours]) == [want[row], *want[first : first + size]]

    @rule(mode=st.sampled_from(["auto", "approx"]), score=st.integers(-50, 50), row=st.integers(0, 30))
    @blocking
    async def estimate(self, mode, score, row):
        """The histogram of so small a board makes no error."""
        want = self.model.standings()
        by_player = {standing[0]: standing for standing in want}
        found = await self.writer.ranks("b", PLAYERS, mode=mode)
        assert triples(found) == list(map(by_player.get, PLAYERS))
        assert all(me.exact == (mode == "auto") for me in found if me and me.rank <= self.exact_top)
        answer = await self.writer.rank_for_score("b", score, mode=mode)
        assert (answer.rank, answer.total) == (self.model.rank_for_score(score), len(want))
        answer = await self.writer.score_for_rank("b", row + 1, mode=mode)
        assert (answer and answer.score) == (want[row][1] if row < len(want) else None)

    @rule()
    @blocking
    async def verify_and_export(self):
        verification = await self.reader.verify("b")
        assert (verification.checked, verification.examples) == (len(self.model.rows), ())
        exported = [row async for chunk in self.reader.export("b") for row in triples(chunk)]
        assert exported == self.model.standings()

    @invariant()
    @blocking
    async def exact_reads_equal_the_sorted_list(self):
        """A tiered board may be refilling: what it lists meanwhile is right, and the rest follows."""
        want = self.listed
        async with asyncio.timeout(20):
            while not (page := await self.reader.top("b", len(PLAYERS), fresh=True)).exact:
                assert self.layout == "tiered"
                assert triples(page.entries) == want[: len(page.entries)]
                await asyncio.sleep(0.01)
        assert (triples(page.entries), page.total) == (want, len(self.model.rows))
        found = await self.reader.ranks("b", [player for player, _, _ in want], mode="exact")
        assert triples(found) == want
        assert all(me.exact for me in found)


def test_every_answer_equals_a_sorted_list(settings, layout):
    pair = [Coordinator(settings), Coordinator(settings)]
    effort = hypothesis.settings(max_examples=hypothesis.settings().max_examples // 2, stateful_step_count=20)
    with asyncio.Runner() as runner:
        try:
            for coordinator in pair:
                runner.run(coordinator.__aenter__())
            run_state_machine_as_test(lambda: Histories(runner, pair, layout), settings=effort)
        finally:
            for coordinator in pair:
                runner.run(coordinator.__aexit__(None, None, None))

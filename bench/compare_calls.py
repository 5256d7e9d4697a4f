"""The rows of `compare` that time calls: ranks, estimates, depth, writes and their latency."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing
from functools import partial
from itertools import cycle

import numpy as np

from bench.arena import SHARDS, Arena
from bench.baselines.textbook import LOOKUPS_IN_FLIGHT, Textbook
from bench.baselines.unsharded import KEY, Unsharded
from bench.checks import Claims, WrongAnswerError
from bench.depth import KINDS, PAGE_ROWS, Anchor, Kind, find_anchors, read_listings
from bench.measure import blocking_loop, closed_loop
from bench.population import indexes_of
from bench.rank_sources import await_table, warm_up_limit_s
from bench.ratios import Target, alternate
from bench.sending import CLIENT_BATCHED, SINGLE_CALLS
from bench.subject import BATCH_CALLERS, BATCH_PLAYERS, DELTA, RANK_CALLERS, WRITE_CALLERS, Delays

SINGLE_RANKS = f"exact rank, {CLIENT_BATCHED} from {RANK_CALLERS} callers, hash"
BATCHES = f"batches of {BATCH_PLAYERS:,} from {BATCH_CALLERS} callers"
SINGLE_WRITES = f"durable deltas with event ids, {CLIENT_BATCHED} from {WRITE_CALLERS:,} callers"
_ONE_SET = f"one ZSET, {SINGLE_CALLS} from one blocking caller"
WIDE_SHARDS = 64
_P99_TARGET_MS = 50
_CHECKED_POSITIONS = 200


async def rank_against_textbook(arena: Arena) -> None:
    subject = await arena.board()
    if not arena.bare_keys:
        await arena.pipe_bare_sets(await arena.sets_beside(subject.board), shuffled=False)
    await await_table(subject, warm_up_limit_s(subject))
    claims, players = Claims(arena.population), cycle(arena.pool)
    async with aclosing(Textbook(arena.stack.redis_url, [s.key for s in arena.bare_keys])) as textbook:

        async def gathers(seconds: float, callers: int = RANK_CALLERS) -> float:
            run = await closed_loop(textbook.rank, players, callers=callers, seconds=seconds)
            claims.ranks(run.items, run.answers)
            return run.per_s

        async def pipelines(seconds: float) -> float:
            run = await closed_loop(textbook.pipelined_rank, players, callers=RANK_CALLERS, seconds=seconds)
            claims.ranks(run.items, run.answers)
            return run.per_s

        trials = {}
        for limit in LOOKUPS_IN_FLIGHT:
            textbook.limit(limit)
            await gathers(0, limit)  # opens the connections
            trials[limit] = await gathers(arena.options.seconds / 3, limit)
        textbook.limit(best := max(trials, key=trials.__getitem__))
        ours, theirs, piped = await _alternate(
            arena, subject.ranks(claims, "exact").per_s, gathers, pipelines
        )
    claims.verify()
    baseline = (
        f"{SINGLE_CALLS} of ZSCORE then {SHARDS} ZCOUNTs, the same callers, {best} at a time (its best)"
    )
    arena.report("rank", (SINGLE_RANKS, ours), (baseline, theirs), "ranks/s", Target("at least", 40))
    baseline = f"the same commands, {CLIENT_BATCHED} in shared pipelines"
    arena.report("rank-pipelined", (SINGLE_RANKS, ours), (baseline, piped), "ranks/s", None)


async def rank_against_unsharded(arena: Arena) -> None:
    subject, claims = await arena.board(), Claims(arena.population)
    ours = subject.ranks(claims, "exact").per_s
    await _against_unsharded(arena, claims, "rank-unsharded", SINGLE_RANKS, ours, Target("at least", 2))


async def estimates(arena: Arena) -> None:
    subject, claims = await arena.board(), Claims(arena.population)
    ours = partial(subject.batch_ranks_per_s, claims, "approx")
    await _against_unsharded(
        arena, claims, "estimates", f"estimates, {BATCHES}", ours, Target("at least", 30)
    )


async def depth(arena: Arena) -> None:
    subject, claims = await arena.board(), Claims(arena.population)
    places = [await find_anchors(subject, place, arena.population.size) for place in ("middle", "top")]

    async def median_ms(kind: Kind, anchors: list[Anchor], seconds: float) -> float:
        run = await read_listings(subject, claims, kind, anchors, callers=1, seconds=seconds / 2)
        return run.latency.p50_ms

    for kind in KINDS:
        middle, top = await _alternate(arena, *(partial(median_ms, kind, anchors) for anchors in places))
        claims.verify()
        work = f"a lone {kind} call for {PAGE_ROWS} rows at the middle of the board"
        arena.report(
            f"depth-{kind}", (work, middle), ("the same at the top", top), "ms", Target("at most", 2)
        )


async def writes(arena: Arena) -> None:
    subject, one_set = await arena.board(), await arena.unsharded()
    players, expected = arena.population.stream(), arena.population

    async def zincrbys(seconds: float) -> float:
        nonlocal expected
        run = blocking_loop(one_set.incrementer(DELTA), players, seconds=seconds)
        expected = expected.after(indexes := indexes_of(run.items), DELTA)
        if not np.array_equal(one_set.redis.zmscore(KEY, run.items), expected.scores(indexes)):
            raise WrongAnswerError("ZINCRBY left other scores than the deltas add up to")
        return run.per_s

    ours, theirs = await _alternate(arena, subject.writes().per_s, zincrbys)
    await subject.verify()
    arena.report(
        "writes", (SINGLE_WRITES, ours), (f"{_ONE_SET}: ZINCRBY", theirs), "writes/s", Target("at least", 3)
    )


async def latency(arena: Arena) -> None:
    def report(name: str, delays: Delays) -> None:
        met = delays.open_loop.p99_ms < _P99_TARGET_MS and not delays.unsent_calls
        peak, loaded = delays.lines()
        verdict = f"target p99 under {_P99_TARGET_MS} ms: {'met' if met else 'MISSED'}"
        result = {"delays": delays, "target_p99_ms": _P99_TARGET_MS, "met": met}
        arena.journal.add(name, result, f"{loaded}, {verdict}", f"  {peak}")

    subject = await arena.board()
    claims = Claims(subject.population)
    delays = await subject.ranks(claims, "exact").delays(arena.options.seconds)
    claims.verify()
    report("latency-rank", delays)
    delays = await subject.writes().delays(arena.options.seconds)
    await subject.verify()
    report("latency-write", delays)


async def range_against_hash(arena: Arena) -> None:
    subjects = [await arena.reshaped_board(layout, WIDE_SHARDS) for layout in ("range", "hash")]
    claims = [Claims(subject.population) for subject in subjects]
    sides = (partial(s.batch_ranks_per_s, c, "exact") for s, c in zip(subjects, claims, strict=True))
    ours, theirs = await _alternate(arena, *sides)
    for each in claims:
        each.verify()
    work = f"exact ranks, {BATCHES}, range, {WIDE_SHARDS} shards"
    baseline = f"the same on hash, {WIDE_SHARDS} shards"
    arena.report("range", (work, ours), (baseline, theirs), "ranks/s", Target("at least", 5))


async def _against_unsharded(
    arena: Arena,
    claims: Claims,
    name: str,
    work: str,
    work_per_s: Callable[[float], Awaitable[float]],
    target: Target,
) -> None:
    """The target is against the call that gives the same answer. The cheaper ZREVRANK is shown beside it."""
    one_set, players = await arena.unsharded(), cycle(arena.pool)

    async def ranks_per_s(seconds: float) -> float:
        run = blocking_loop(one_set.rank, players, seconds=seconds)
        claims.ranks(run.items, run.answers)
        return run.per_s

    positions_per_s = partial(_positions_per_s, one_set, players)
    ranks, ours, positions = await _alternate(arena, ranks_per_s, work_per_s, positions_per_s)
    claims.verify()
    arena.report(name, (work, ours), (f"{_ONE_SET}: {one_set.rank_call}", ranks), "ranks/s", target)
    baseline = f"{_ONE_SET}: {one_set.position_call}, which splits ties"
    arena.report(f"{name}-zrevrank", (work, ours), (baseline, positions), "ranks/s", None)


async def _positions_per_s(one_set: Unsharded, players: Iterator[str], seconds: float) -> float:
    run = blocking_loop(one_set.position, players, seconds=seconds)
    for player, position in zip(run.items[:_CHECKED_POSITIONS], run.answers, strict=False):
        if not position or one_set.redis.zrevrange(KEY, position - 1, position - 1) != [player.encode()]:
            raise WrongAnswerError(f"{player} is not at position {position} of the unsharded set")
    return run.per_s


async def _alternate(arena: Arena, *sides: Callable[[float], Awaitable[float]]) -> list[list[float]]:
    return await alternate(*sides, rounds=arena.options.rounds, seconds=arena.options.seconds)

"""What windows add to a write, and what the end of a large one does to the writes that go on."""

from functools import partial
from itertools import count, cycle

from bench.checks import Claims
from bench.journal import Journal
from bench.load import load
from bench.measure import closed_loop
from bench.population import Population
from bench.ratios import Comparison, alternate
from bench.sending import BATCHES, CLIENT_BATCHED
from bench.stack import Stack
from bench.steady_writes import SteadyWrites
from bench.subject import BATCH_CALLERS, DELTA, WRITE_CALLERS, random_players
from shardboard import Standing

_REGIONS = 4
_FRIENDS = 200
_FIRST = "season:first"


async def measure_rollover(
    stack: Stack, population: Population, seconds: float, rate: int, journal: Journal
) -> None:
    """A season's end is the hardest rollover: a window opens and a full one closes at the same instant."""
    client, board = stack.client, await stack.create_board(season="first")
    await load(client, board, population)
    await client.reshard(board, shards=16)  # returns when the season has finished growing into its shards
    players = cycle(random_players(population))
    writes = SteadyWrites(stack, board, population, rate, 3 * seconds, journal)

    async def ranks_per_s() -> float:
        async def call(ids: list[str]) -> list[Standing | None]:
            return await client.ranks(board, ids, mode="exact", window=_FIRST)

        batches = ([next(players) for _ in range(_FRIENDS)] for _ in count())
        run = await closed_loop(call, batches, callers=BATCH_CALLERS, seconds=seconds)
        claims = Claims(final)
        claims.standings(run.items[-1], run.answers[-1], exact=True)
        claims.verify()
        return run.per_s * _FRIENDS

    await writes.undisturbed("warm-up")
    before, final = (await writes.undisturbed("before")).writes, writes.population_now()
    in_redis = await ranks_per_s()
    archiving = await writes.through_rollover("archiving")
    during = archiving.writes

    p99 = Comparison.of(
        "from the rollover until archived", [during.p99_ms], "before", [before.p99_ms], "ms", None
    )
    journal.add("write p99", p99, *p99.lines())
    journal.add(
        "rollover",
        {"before": before, "during": during, "seconds": archiving.seconds},
        f"{archiving.seconds:.1f} s to archive {population.size:,} players",
    )
    reads = Comparison.of(
        "archived", [await ranks_per_s()], "in Redis", [in_redis], f"exact ranks/s, {BATCHES}", None
    )
    journal.add("closed window", reads, *reads.lines())


async def measure_writes(
    stack: Stack, population: Population, seconds: float, rounds: int, journal: Journal
) -> None:
    client, players = stack.client, cycle(random_players(population))
    plain, windowed = (
        await stack.create_board(),
        await stack.create_board(windows=["daily", "weekly", "monthly"]),
    )
    regional = await stack.create_board()
    for board in (plain, windowed):
        await load(client, board, population)
    await load(
        client, regional, population, segments=lambda indexes: [f"region={i % _REGIONS}" for i in indexes]
    )
    for board in (windowed, regional):
        await client.reshard(board, shards=16)

    async def writes_per_s(board: str, length_s: float) -> float:
        write = partial(client.submit, board, delta=DELTA)
        return (await closed_loop(write, players, callers=WRITE_CALLERS, seconds=length_s)).per_s

    sides = (partial(writes_per_s, board) for board in (plain, windowed, regional))
    alone, *others = await alternate(*sides, rounds=rounds, seconds=seconds)
    for name, figures in zip(("three windows", "one segment"), others, strict=True):
        comparison = Comparison.of(
            f"with {name}", figures, "all-time alone", alone, f"writes/s, {CLIENT_BATCHED}", None
        )
        journal.add(name, comparison, *comparison.lines())

"""`shardboard-bench leagues`: a group read against a friends read, a rollover under load, and idle groups."""

from collections.abc import Awaitable, Callable
from functools import partial
from itertools import cycle
from typing import Annotated, NamedTuple

import typer

from bench.checks import WrongAnswerError
from bench.journal import Journal
from bench.load import load, settle
from bench.measure import Latency, closed_loop, run_benchmark
from bench.options import Directory, JsonFile, Players, Seconds, checked_players
from bench.population import Population, indexes_of
from bench.ratios import Comparison, Target, take_turns
from bench.sending import SINGLE_CALLS
from bench.stack import Stack
from bench.steady_writes import SteadyWrites
from bench.views.idle import idle_cost, shown
from shardboard import AsyncClient, League, Leagues
from shardboard.types import Layout

LEAGUES = Leagues(window="season", divisions=("bronze", "silver", "gold"), size=30, promote=5, demote=5)
_FIRST = "season:first"
_READ_GROUPS = 10_000
_CHECKED_GROUPS = 100
_CALLERS = 64


class Plan(NamedTuple):
    population: Population
    layout: Layout
    seconds: float
    rounds: int
    rate: int


def leagues_command(
    players: Players = "1M",
    layout: Annotated[Layout, typer.Option(help="The board's layout.")] = "hash",
    seconds: Seconds = 5.0,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="How often each read takes a turn.")] = 3,
    rate: Annotated[int, typer.Option(min=10, help="Writes a second around the rollover.")] = 1_000,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Measure groups of 30: a read against a friends read, writes through a rollover, and CPU while idle."""
    plan = Plan(Population(checked_players(players)), layout, seconds, rounds, rate)
    journal = Journal(json_file, "leagues", plan._asdict() | {"population": plan.population.size})

    async def measure() -> None:
        for leagues in None, LEAGUES:
            async with Stack(directory) as stack:
                if not leagues:
                    journal.describe(stack.machine())
                await measure_season(stack, plan, leagues, journal)

    run_benchmark(measure())
    journal.finish()


async def measure_season(stack: Stack, plan: Plan, leagues: Leagues | None, journal: Journal) -> None:
    """Without `leagues` it measures the same board as a baseline."""
    client, population, side = stack.client, plan.population, "leagues" if leagues else "plain"
    board = await stack.create_board(plan.layout, season="first", leagues=leagues)
    per_s = population.size / await load(client, board, population)
    groups = f" into {-(-population.size // leagues.size):,} groups" if leagues else ""
    journal.add(f"{side}: load", {"per_s": per_s}, f"{population.size:,} players{groups}, {per_s:,.0f}/s")
    await client.reshard(board, shards=16)  # returns when the season has finished growing into its shards
    await settle(client, board)
    await stack.await_freed()
    idle = await idle_cost(stack, plan.seconds)
    journal.add(f"{side}: idle", idle, shown(idle))
    if leagues:
        await _measure_reads(stack, board, plan, journal)
    writes = SteadyWrites(stack, board, population, plan.rate, plan.seconds, journal)
    await writes.undisturbed(f"{side}: warm-up")
    await writes.undisturbed(f"{side}: before")
    final = writes.population_now()
    # Nearly every write is now a player's first of the season.
    await writes.through_rollover(f"{side}: rollover")
    if leagues:
        await _check_moves(client, board, final)


async def _measure_reads(stack: Stack, board: str, plan: Plan, journal: Journal) -> None:
    """Both reads are for the same players, in the same window."""
    client, population = stack.client, plan.population
    asked = population.sample_ids(min(_READ_GROUPS, population.size // LEAGUES.size))
    groups = await closed_loop(partial(client.league, board), iter(asked), callers=_CALLERS, seconds=3_600)
    rosters = {
        p: _checked_roster(league, population) for p, league in zip(groups.items, groups.answers, strict=True)
    }

    async def turn(call: Callable[[str], Awaitable[object]], seconds: float) -> tuple[float, Latency]:
        async def forgetting(player: str) -> None:
            await call(player)

        before = stack.usage()
        run = await closed_loop(forgetting, cycle(asked), callers=_CALLERS, seconds=seconds)
        after = stack.usage()
        cpu_s = after.coordinator_cpu_s + after.redis_cpu_s - before.coordinator_cpu_s - before.redis_cpu_s
        lone = await closed_loop(forgetting, cycle(asked), callers=1, seconds=seconds / 2)
        return 1e6 * cpu_s / len(run.items), lone.latency

    calls: list[Callable[[str], Awaitable[object]]] = [
        partial(client.league, board),
        lambda player: client.friends(board, rosters[player], window="season"),
    ]
    await take_turns(*(partial(turn, call, plan.seconds / 2) for call in calls), rounds=1)  # warms both up
    ours, theirs = await take_turns(
        *(partial(turn, call, plan.seconds) for call in calls), rounds=plan.rounds
    )
    for name, unit, figure in (
        (
            "read CPU",
            f"µs of the coordinator and Redis, {SINGLE_CALLS} from {_CALLERS} callers",
            lambda t: t[0],
        ),
        ("lone read", "ms at p50", lambda t: t[1].p50_ms),
    ):
        sides = list(map(figure, ours)), list(map(figure, theirs))
        comparison = Comparison.of(
            "a group", sides[0], "as many friends", sides[1], unit, Target("at most", 1)
        )
        journal.add(name, comparison, *comparison.lines())


def _checked_roster(league: League | None, population: Population) -> list[str]:
    players = [entry.player_id for entry in league.entries] if league else []
    scores = population.scores(indexes_of(players)).tolist()
    expected = [(score, 1 + sum(other > score for other in scores)) for score in sorted(scores, reverse=True)]
    if not league or [(entry.score, entry.rank) for entry in league.entries] != expected:
        raise WrongAnswerError(f"a group should have the scores and ranks {expected}, but is {league}")
    if league.group != -(-population.size // LEAGUES.size) and len(players) != LEAGUES.size:
        raise WrongAnswerError(f"group {league.group} is not the last, but has {len(players)} players")
    return players


async def _check_moves(client: AsyncClient, board: str, final: Population) -> None:
    for player in final.sample_ids(_CHECKED_GROUPS, seed=1):
        past = await client.league(board, player, window=_FIRST)
        scores = final.scores(indexes_of(_checked_roster(past, final)))
        better = int((scores > final.scores(indexes_of([player]))[0]).sum())
        expected, now = LEAGUES.divisions[better < LEAGUES.promote], await client.league(board, player)
        if not (past and past.final and now and now.division == expected):
            raise WrongAnswerError(f"{player} should be in {expected} after {past}, but has {now}")

"""`shardboard board`: create, list, show, update, bounds and delete."""

from typing import Annotated

import typer

from coordinator.cli import bounds, changes, tables, tiers
from coordinator.cli.board_fields import print_settings, window_kinds
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    BoardName,
    Json,
    Yes,
    confirm,
    counted,
    group,
    print_json,
    run,
    say,
)
from coordinator.model.numbers import parse_time
from shardboard.types import Bounds, Keep, Layout, Order, ShardStatus, TieResolution, Ties

app = group("Create, list, show, change and delete boards, and set their bounds.")


@app.command()
def create(
    board: BoardName,
    layout: Annotated[Layout, typer.Option(help="How players are spread over shards.")] = "hash",
    shards: Annotated[int, typer.Option(help="How many shards, from 1 to 1024.")] = 16,
    order: Annotated[Order, typer.Option(help="With `asc`, a lower score is better.")] = "desc",
    keep: Annotated[Keep, typer.Option(help="Whether a value replaces a score or only improves it.")] = (
        "latest"
    ),
    ties: Annotated[Ties, typer.Option(help="What decides between equal scores.")] = "shared",
    subscore_order: Annotated[
        Order | None, typer.Option(help="Which subscore is better, with `--ties subscore`.")
    ] = None,
    decimals: Annotated[int, changes.DECIMALS] = 0,
    max_score: changes.MaxScore = None,
    epoch: changes.Epoch = None,
    tie_resolution: Annotated[TieResolution, changes.TIE_RESOLUTION] = "s",
    exact_top: Annotated[int, changes.EXACT_TOP] = 100_000,
    windows: changes.Windows = None,
    schedules: changes.Schedules = None,
    timezone: Annotated[
        str, changes.window_option("ZONE", "Where days start at midnight, such as Europe/Berlin.")
    ] = "UTC",
    grace_s: Annotated[int, changes.GRACE] = 300,
    window_retention_s: changes.Retention = None,
    rolling_days: Annotated[
        int | None, changes.window_option("DAYS", "Keep a `rolling` window of so many days, today included.")
    ] = None,
    season: Annotated[str | None, changes.window_option("NAME", "The name of the first season.")] = None,
    reward: tiers.Rewards = None,
    leagues: changes.LeaguesOption = None,
    review: changes.ReviewOption = None,
    bound_min_score: bounds.MinScore = None,
    bound_max_score: bounds.MaxScore = None,
    bound_min_delta: bounds.MinDelta = None,
    bound_max_delta: bounds.MaxDelta = None,
    events_per_minute: bounds.EventsPerMinute = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Create a board. Its order, keep, ties, time zone and rolling days are for good."""
    periods, plans = changes.given_periods(windows or []), changes.given_schedules(schedules or [])
    limits = bounds.given_bounds(
        bound_min_score, bound_max_score, bound_min_delta, bound_max_delta, events_per_minute
    )
    rewards = list(map(tiers.parse_reward, reward or []))
    league_rules, review_rules = changes.given_leagues(leagues), changes.given_review(review)
    origin = None if epoch is None else parse_time(epoch, "--epoch")
    created = run(
        address,
        lambda client: client.create_board(
            board,
            layout=layout,
            shards=shards,
            order=order,
            keep=keep,
            ties=ties,
            subscore_order=subscore_order,
            decimals=decimals,
            max_score=max_score,
            epoch=origin,
            tie_resolution=tie_resolution,
            exact_top=exact_top,
            windows=periods,
            timezone=timezone,
            grace_s=grace_s,
            rolling_days=rolling_days,
            season=season,
            bounds=Bounds(**limits),
            window_retention_s=window_retention_s,
            schedules=plans,
            rewards=rewards,
            leagues=league_rules,
            review=review_rules,
        ),
    )
    changes.show(created, as_json)


@app.command("list")
def list_boards(address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """List the boards."""
    boards = run(address, lambda client: client.list_boards())
    if as_json:
        return print_json({"boards": boards})
    if not boards:
        return say("No boards yet. Make one with: shardboard board create NAME")
    rows = [
        {
            "Board": board.name,
            "Players": f"{board.players:,}",
            "Layout": board.layout,
            "Shards": str(board.shards),
            "Order": board.order,
            "Keep": board.keep,
            "Ties": board.ties,
            "Windows": window_kinds(board),
        }
        for board in boards
    ]
    tables.print_table(rows, left=["Board", "Layout", "Order", "Keep", "Ties", "Windows"])


@app.command()
def show(board: BoardName, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """Show a board's settings, its shards, and any job in progress."""
    status = run(address, lambda client: client.board_status(board))
    if as_json:
        return print_json(status)
    print_settings(status.board)
    say()
    unit = "Band" if status.board.layout == "range" else "Shard"
    tables.print_table([_shard_row(unit, shard) for shard in status.shards], left=["Node", "State"])
    for job in status.jobs:
        of_views = f" of {counted(job.views, 'more view')}" if job.views else ""
        say(f"In progress: {job.job}{of_views}, {job.done:,} of {counted(job.total, 'player')}")


app.command()(changes.update)
app.command()(bounds.bounds)


@app.command()
def delete(
    board: BoardName,
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Delete a board and all its scores, for good."""

    def question() -> str:
        players = run(address, lambda client: client.get_board(board)).players
        return f"Delete {board} and its {counted(players, 'player')}?"

    if not yes:
        confirm(f"Deleting board {board!r}", question)
    deleted = run(address, lambda client: client.delete_board(board))
    if as_json:
        return print_json(deleted)
    say(f"Deleted {deleted.name} and its {counted(deleted.players, 'player')}.")


def _shard_row(unit: str, shard: ShardStatus) -> tables.Row:
    is_known = shard.state != "unreachable"
    return {
        unit: str(shard.index),
        "From score": tables.optional_score_text(shard.first_score),
        "Players": f"{shard.players:,}" if is_known else "?",
        "Leaders": tables.count_text(shard.leaders),
        "Node": shard.node,
        "State": shard.state,
        "Lag": f"{shard.lag:,}" if is_known else "?",
    }

"""`shardboard contest`: create contests, enter them and read their standings."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

import typer

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    CommandError,
    Json,
    counted,
    group,
    print_json,
    run,
    say,
)
from coordinator.cli.contests import rulings
from coordinator.cli.contests.common import (
    PATIENCE_S,
    Capacity,
    ContestId,
    Cursor,
    MatchName,
    PerOwner,
    Prizes,
    TeamId,
    parse_prizes,
    prize_cells,
    version_text,
)
from shardboard.contests.types import Contest, Placing
from shardboard.operations import Operations

TeamIds: TypeAlias = Annotated[list[int], typer.Argument(metavar="TEAM...", help="The teams' ids.")]

app = group("Create and enter fantasy contests, and read their standings.")


@app.command()
def create(
    match: MatchName,
    contest_ids: Annotated[
        list[int], typer.Argument(metavar="CONTEST...", help="Ids that no other match has.")
    ],
    prize: Prizes = None,
    capacity: Capacity = None,
    max_entries_per_owner: PerOwner = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Create contests, all with the same prizes and limits."""
    prizes = parse_prizes(prize)
    run(
        address,
        lambda client: client.contests.create_contests(
            match, contest_ids, prizes=prizes, capacity=capacity, max_entries_per_owner=max_entries_per_owner
        ),
    )
    if as_json:
        return print_json({"contest_ids": contest_ids})
    say(f"Stored {counted(len(set(contest_ids)), 'contest')} in {match}.")


@app.command("list")
def list_contests(
    match: MatchName,
    limit: Annotated[int, typer.Option(help="How many.")] = 100,
    after: Annotated[int | None, typer.Option(metavar="CONTEST", help="Start above this id.")] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """List a match's contests, with their entries and prizes."""
    contests = run(
        address, lambda client: client.contests.list_contests(match, limit, after=after), timeout_s=PATIENCE_S
    )
    if as_json:
        return print_json({"contests": contests})
    if not contests:
        return say("There are no contests to list.")
    tables.print_table(list(map(_contest_row, contests)), left=["Match", "State", "Prizes"])
    if len(contests) == limit:
        say(f"More: --after {contests[-1].contest_id}")


@app.command()
def show(contest_id: ContestId, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """Show a contest's match, entries, limits and prizes."""
    contest = run(address, lambda client: client.contests.get_contest(contest_id), timeout_s=PATIENCE_S)
    if as_json:
        return print_json(contest)
    tables.print_fields(_contest_row(contest))


@app.command()
def enter(
    contest_id: ContestId, team_ids: TeamIds, address: Address = DEFAULT_ADDRESS, as_json: Json = False
) -> None:
    """Enter teams in a contest."""
    _change_entries(address, contest_id, team_ids, withdraw=False, as_json=as_json)


@app.command()
def withdraw(
    contest_id: ContestId, team_ids: TeamIds, address: Address = DEFAULT_ADDRESS, as_json: Json = False
) -> None:
    """Take teams out of a contest."""
    _change_entries(address, contest_id, team_ids, withdraw=True, as_json=as_json)


@app.command()
def top(
    contest_id: ContestId,
    limit: Annotated[int, typer.Option(help="How many rows.")] = 10,
    from_rank: Annotated[int | None, typer.Option(help="Start at this row of the standings.")] = None,
    cursor: Cursor = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a page of a contest's standings."""
    page = run(
        address,
        lambda client: client.contests.leaderboard(contest_id, limit, cursor=cursor, from_rank=from_rank),
        timeout_s=PATIENCE_S,
    )
    if as_json:
        return print_json(page)
    if page.entries:
        _print_placings(page.entries)
    more = f" More: --cursor {page.next_cursor}" if page.next_cursor else ""
    say(f"{counted(page.total, 'team')}, {version_text(page.version, page.final)}.{more}")


@app.command()
def rank(
    contest_id: ContestId,
    team_id: TeamId,
    around: Annotated[int | None, typer.Option(metavar="K", help="Also show K rows on each side.")] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a team's rank in a contest."""
    found = run(address, lambda c: c.contests.rank(contest_id, team_id, around=around), timeout_s=PATIENCE_S)
    if found is None:
        raise CommandError(f"team {team_id} is not in contest {contest_id}")
    if as_json:
        return print_json(found)
    if found.neighbours:
        _print_placings(found.neighbours, marked_team=team_id)
    else:
        _print_placings(
            [Placing(contest_id, team_id, found.score, found.rank, found.prize, found.projected_prize)]
        )
    say(f"{counted(found.total, 'team')}, {version_text(found.version, found.final)}.")


app.command("disqualify")(rulings.disqualify)
app.command("cancel")(rulings.cancel_contests)


def _change_entries(
    address: str, contest_id: int, team_ids: list[int], *, withdraw: bool, as_json: bool
) -> None:
    async def change(client: Operations) -> None:
        contests = client.contests
        match = (await contests.get_contest(contest_id)).match
        await (contests.withdraw if withdraw else contests.enter)(match, [(contest_id, t) for t in team_ids])

    run(address, change, timeout_s=PATIENCE_S)
    if as_json:
        return print_json({"contest_id": contest_id, "team_ids": team_ids})
    teams = counted(len(set(team_ids)), "team")
    say(
        f"Withdrew {teams} from contest {contest_id}."
        if withdraw
        else f"Entered {teams} in contest {contest_id}."
    )


def _contest_row(contest: Contest) -> tables.Row:
    bands = [
        f"{p.first_rank}{f'-{p.last_rank}' if p.last_rank > p.first_rank else ''}={p.amount}"
        for p in contest.prizes
    ]
    return {
        "Contest": str(contest.contest_id),
        "Match": contest.match,
        "State": "cancelled" if contest.cancelled else None,
        "Entries": tables.count_text(contest.entries),
        "Capacity": tables.count_text(contest.capacity),
        "Per owner": tables.count_text(contest.max_entries_per_owner),
        "Prizes": " ".join(bands) or "none",
    }


def _print_placings(placings: Sequence[Placing], marked_team: int | None = None) -> None:
    rows = [
        {
            "Rank": f"{placing.rank:,}",
            "Team": str(placing.team_id),
            "Score": tables.score_text(placing.score),
        }
        | prize_cells(placing)
        for placing in placings
    ]
    tables.print_table(
        rows, marked=next((at for at, p in enumerate(placings) if p.team_id == marked_team), None)
    )

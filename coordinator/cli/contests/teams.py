"""The commands of `shardboard match` for one team, and for one owner's teams."""

from typing import Annotated

import typer

from coordinator.cli import tables
from coordinator.cli.common import DEFAULT_ADDRESS, Address, CommandError, Json, print_json, run, say
from coordinator.cli.contests.common import PATIENCE_S, Cursor, MatchName, TeamId, prize_cells, version_text
from shardboard.contests.types import ContestRank, OwnerEntry, Team


def put_team(
    match: MatchName,
    team_id: TeamId,
    athletes: Annotated[list[int], typer.Argument(metavar="ATHLETE...", help="With the two below.")],
    captain: Annotated[int, typer.Option(metavar="ATHLETE", help="The captain.")],
    vice_captain: Annotated[int, typer.Option(metavar="ATHLETE", help="The vice-captain.")],
    owner: Annotated[int | None, typer.Option(metavar="ID", help="Its owner, who cannot change.")] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Store a team, or change its line-up."""
    given = Team(
        team_id=team_id, athletes=athletes, captain=captain, vice_captain=vice_captain, owner_id=owner
    )
    run(address, lambda client: client.contests.put_teams(match, [given]))
    if as_json:
        return print_json(given)
    say(f"Stored team {team_id}.")


def team(
    match: MatchName,
    team_id: TeamId,
    limit: Annotated[int, typer.Option(help="How many contests.")] = 1_000,
    cursor: Cursor = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show a team's line-up, score, and rank in each of its contests."""
    found = run(
        address, lambda c: c.contests.team(match, team_id, limit, cursor=cursor), timeout_s=PATIENCE_S
    )
    if found is None:
        raise CommandError(f"match {match!r} has no team {team_id}")
    if as_json:
        return print_json(found)
    roles = {found.team.captain: "(c)", found.team.vice_captain: "(vc)"}
    tables.print_fields(
        {
            "Athletes": " ".join(f"{athlete}{roles.get(athlete, '')}" for athlete in found.team.athletes),
            "Owner": None if found.team.owner_id is None else str(found.team.owner_id),
            "Score": f"{tables.score_text(found.score)} in {version_text(found.version, found.final)}",
        }
    )
    if not found.contests:
        return say("It is in no contest.")
    tables.print_table(list(map(_rank_cells, found.contests)))
    if found.next_cursor:
        say(f"More: --cursor {found.next_cursor}")


def owner(
    match: MatchName,
    owner_id: Annotated[int, typer.Argument(metavar="OWNER", help="The owner's id.")],
    limit: Annotated[int, typer.Option(help="How many entries.")] = 100,
    cursor: Cursor = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show where each of an owner's entries stands."""
    found = run(
        address, lambda c: c.contests.owner(match, owner_id, limit, cursor=cursor), timeout_s=PATIENCE_S
    )
    if as_json:
        return print_json(found)
    rows = [
        {"Team": str(entry.team_id), "Score": tables.score_text(entry.score), **_rank_cells(entry)}
        for entry in found.entries
    ]
    if rows:
        tables.print_table(rows)
    elif not cursor and not found.next_cursor:
        return say(f"Owner {owner_id} has no entries in {match}.")
    more = f" More: --cursor {found.next_cursor}" if found.next_cursor else ""
    say(f"Owner {owner_id}, {version_text(found.version, found.final)}.{more}")


def _rank_cells(rank: ContestRank | OwnerEntry) -> tables.Row:
    return {"Contest": str(rank.contest_id), "Rank": f"{rank.rank:,}", "Of": f"{rank.total:,}"} | prize_cells(
        rank
    )

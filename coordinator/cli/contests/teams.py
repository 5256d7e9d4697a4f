"""The commands of `shardboard match` for one team."""

from typing import Annotated

import typer

from coordinator.cli import tables
from coordinator.cli.common import DEFAULT_ADDRESS, Address, CommandError, Json, print_json, run, say
from coordinator.cli.contests.common import PATIENCE_S, Cursor, MatchName, TeamId, version_text
from shardboard.contests.types import Team


def put_team(
    match: MatchName,
    team_id: TeamId,
    athletes: Annotated[list[int], typer.Argument(metavar="ATHLETE...", help="With the two below.")],
    captain: Annotated[int, typer.Option(metavar="ATHLETE", help="The captain.")],
    vice_captain: Annotated[int, typer.Option(metavar="ATHLETE", help="The vice-captain.")],
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Store a team, or change its line-up."""
    given = Team(team_id=team_id, athletes=athletes, captain=captain, vice_captain=vice_captain)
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
            "Score": f"{tables.score_text(found.score)} in {version_text(found.version, found.final)}",
        }
    )
    rows = [
        {
            "Contest": str(c.contest_id),
            "Rank": f"{c.rank:,}",
            "Of": f"{c.total:,}",
            "Prize": tables.count_text(c.prize),
        }
        for c in found.contests
    ]
    if not rows:
        return say("It is in no contest.")
    tables.print_table(rows)
    if found.next_cursor:
        say(f"More: --cursor {found.next_cursor}")

"""`shardboard match`: a match from its creation to its settlement."""

import re
from typing import Annotated

import typer

from coordinator.cli import tables
from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    CommandError,
    Json,
    UsageError,
    Yes,
    confirm,
    counted,
    group,
    phase_bars,
    print_json,
    run,
    say,
    warn,
)
from coordinator.cli.contests import files, payouts, rulings, teams
from coordinator.cli.contests.common import PATIENCE_S, MatchName, match_fields, parse_deadline, print_match
from shardboard.contests.types import PointsReceipt
from shardboard.operations import Operations

app = group("Run fantasy matches: their teams, points and settlement.")


@app.command()
def create(
    match: MatchName,
    athletes: Annotated[int, typer.Option(help="How many there are. They are numbered from 0.")] = 22,
    team_size: Annotated[int, typer.Option(help="Athletes in a team.")] = 11,
    captain_multiplier: Annotated[
        str, typer.Option(metavar="NUMBER", help="For the captain's points.")
    ] = "2",
    vice_multiplier: Annotated[str, typer.Option(metavar="NUMBER", help="For the vice-captain's.")] = "1.5",
    deadline: Annotated[
        str | None, typer.Option(metavar="RFC3339", help="When it freezes by itself.")
    ] = None,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Create a match. Only its deadline can change later."""
    created = run(
        address,
        lambda client: client.contests.create_match(
            match,
            athletes=athletes,
            team_size=team_size,
            captain_multiplier=captain_multiplier,
            vice_multiplier=vice_multiplier,
            deadline=parse_deadline(deadline),
        ),
    )
    print_match(created, as_json)


@app.command("list")
def list_matches(address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """List the matches."""
    matches = run(address, lambda client: client.contests.list_matches())
    if as_json:
        return print_json({"matches": matches})
    if not matches:
        return say("There are no matches. Make one with: shardboard match create NAME")
    tables.print_table(list(map(match_fields, matches)), left=["Match", "State", "Deadline"])


@app.command()
def show(match: MatchName, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """Show a match's rules, size and version."""
    print_match(run(address, lambda client: client.contests.get_match(match)), as_json)


@app.command()
def deadline(
    match: MatchName,
    time: Annotated[str, typer.Argument(metavar="RFC3339", help="The new deadline, or `none`.")],
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Move the deadline of a match that is still open."""
    moved = None if time == "none" else parse_deadline(time)
    print_match(run(address, lambda client: client.contests.set_deadline(match, moved)), as_json)


@app.command()
def freeze(match: MatchName, address: Address = DEFAULT_ADDRESS, as_json: Json = False) -> None:
    """End changes to contests, teams and entries now. `unfreeze` undoes it, until the match has points."""
    with phase_bars(match) as on_progress:
        frozen = run(address, lambda client: client.contests.freeze(match, on_progress=on_progress))
    print_match(frozen, as_json)


@app.command()
def points(
    match: MatchName,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="Higher than the one before.")],
    totals: Annotated[
        list[str],
        typer.Argument(metavar="ATHLETE=POINTS...", help="Totals so far. An athlete who is left out has 0."),
    ],
    changes_only: Annotated[
        bool, typer.Option("--changes-only", help="An athlete who is left out keeps their points.")
    ] = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Post a version of the athletes' points, and wait until it is served."""
    given: dict[int, str] = {}
    for total in totals:
        if not (found := re.fullmatch(r"([0-9]{1,9})=(.+)", total)):
            raise UsageError(f"{total!r} must look like 12=76.5: an athlete's number, then the points")
        if int(found[1]) in given:
            raise UsageError(f"athlete {found[1]} is given twice")
        given[int(found[1])] = found[2]

    async def post(client: Operations) -> PointsReceipt:
        if changes_only:
            return await client.contests.update_points(match, version, given)
        athletes = (await client.contests.get_match(match)).athletes
        if max(given) >= athletes:
            raise CommandError(f"athlete {max(given)} is not among 0 to {athletes - 1}")
        return await client.contests.post_points(match, version, [given.get(n, 0) for n in range(athletes)])

    receipt = run(address, post, timeout_s=PATIENCE_S)
    if wiped := [str(athlete) for athlete in receipt.zeroed if athlete not in given]:
        warn(
            f"warning: version {version} wipes the points of {counted(len(wiped), 'athlete')} that it leaves"
            f" out: {', '.join(wiped)}. If that is a mistake, post their totals with --changes-only."
        )
    if as_json:
        return print_json(receipt)
    outcome = {
        "accepted": "is stored",
        "duplicate": "was stored already",
        "stale": "came too late and is ignored",
    }
    say(f"Version {version} {outcome[receipt.outcome]}. Reads get version {receipt.served_version}.")


@app.command()
def delete(
    match: MatchName,
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Delete a match with its teams, contests and results, for good."""
    if not yes:
        confirm(f"Deleting match {match!r}", lambda: f"Delete {match} with its teams, contests and results?")
    deleted = run(address, lambda client: client.contests.delete_match(match))
    if as_json:
        return print_json(deleted)
    say(f"Deleted {deleted.name} and its {counted(deleted.contests, 'contest')}.")


app.command("settle")(payouts.settle)
app.command("settlements")(payouts.settlements)
app.command("prize-changes")(payouts.prize_changes)
app.command("refunds")(payouts.refunds)
app.command("unfreeze")(rulings.unfreeze)
app.command("reopen")(rulings.reopen)
app.command("cancel")(rulings.cancel_match)
app.command("actions")(rulings.actions)
app.command("put-team")(teams.put_team)
app.command("team")(teams.team)
app.command("owner")(teams.owner)
app.command("import-teams")(files.import_teams)
app.command("import-contests")(files.import_contests)
app.command("import-entries")(files.import_entries)
app.command("export")(files.export)

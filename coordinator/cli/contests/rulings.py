"""The commands that put a match or a contest right, and the record of what was done."""

from typing import Annotated

import typer

from coordinator.cli.common import (
    DEFAULT_ADDRESS,
    Address,
    Json,
    Yes,
    confirm,
    counted,
    print_json,
    run,
    say,
    warn,
)
from coordinator.cli.contests.common import (
    PATIENCE_S,
    ContestId,
    MatchName,
    TeamId,
    parse_deadline,
    print_match,
)
from coordinator.cli.moderation import Before, Reason, print_actions
from shardboard.operations import Operations


def unfreeze(
    match: MatchName,
    deadline: Annotated[
        str | None, typer.Option(metavar="RFC3339", help="Default: the old one, unless it has passed.")
    ] = None,
    reason: Reason = "",
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Open a match that was frozen by mistake. It must have no points yet."""
    until = parse_deadline(deadline)
    print_match(run(address, lambda c: c.contests.unfreeze(match, deadline=until, reason=reason)), as_json)


def reopen(
    match: MatchName, reason: Reason = "", address: Address = DEFAULT_ADDRESS, as_json: Json = False
) -> None:
    """Let a settled match take points and disqualifications again, to settle it as a new revision."""
    reopened = run(address, lambda client: client.contests.reopen(match, reason=reason))
    if as_json:
        return print_json(reopened)
    say(f"Reopened {match} on version {reopened.posted_version}. Correct it, and then settle it again.")


def cancel_match(
    match: MatchName,
    reason: Reason = "",
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """End a match with no prizes, for good. Its entries are then listed for refunds."""
    if not yes:
        confirm(
            f"Cancelling match {match!r}", lambda: f"Cancel {match} and all its contests, with no prizes?"
        )
    cancelled = run(address, lambda client: client.contests.cancel_match(match, reason=reason))
    if settlements := run(address, lambda client: client.contests.list_settlements(match)):
        last = settlements[-1]
        warn(
            f"warning: revision {last.revision} awarded {last.paid:,} in prizes, which are now void."
            f" To list them: shardboard match export {match} void.csv --revision {last.revision}"
        )
    if as_json:
        return print_json(cancelled)
    say(f"Cancelled {match} and its {counted(cancelled.contests, 'contest')}.")
    _say_refunds(match)


def cancel_contests(
    contest_ids: Annotated[list[int], typer.Argument(metavar="CONTEST...", help="Contests of one match.")],
    reason: Reason = "",
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """End contests with no prizes, for good. Their entries are then listed for refunds."""
    count = len(set(contest_ids))
    which = f"contest {contest_ids[0]}" if count == 1 else counted(count, "contest")
    if not yes:
        confirm(f"Cancelling {which}", lambda: f"Cancel {which}, with no prizes?")

    async def cancel(client: Operations) -> tuple[str, bool]:
        match = (await client.contests.get_contest(contest_ids[0])).match
        return match, await client.contests.cancel_contests(match, contest_ids, reason=reason)

    match, changed = run(address, cancel, timeout_s=PATIENCE_S)
    if as_json:
        return print_json({"changed": changed})
    say(f"Cancelled {which}." if changed else f"Nothing changed: {which} had been cancelled already.")
    _say_refunds(match, contest_ids[0] if count == 1 else None)


def disqualify(
    contest_id: ContestId,
    team_id: TeamId,
    reason: Reason,
    yes: Yes = False,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Take an entry out of a frozen match, for good. Its prize passes down, and it gets no refund."""
    entry = f"team {team_id} from contest {contest_id}"
    if not yes:
        confirm(f"Disqualifying team {team_id}", lambda: f"Disqualify {entry}?")
    changed = run(
        address, lambda c: c.contests.disqualify(contest_id, team_id, reason=reason), timeout_s=PATIENCE_S
    )
    if as_json:
        return print_json({"changed": changed})
    say(f"Disqualified {entry}." if changed else f"Team {team_id} had been disqualified already.")


def actions(
    match: MatchName,
    action: Annotated[
        str | None, typer.Option(metavar="KIND", help="Only these, such as disqualify.")
    ] = None,
    before: Before = None,
    limit: Annotated[int, typer.Option(help="How many actions.")] = 100,
    address: Address = DEFAULT_ADDRESS,
    as_json: Json = False,
) -> None:
    """Show what has been done to a match and its contests, newest first."""
    found = run(address, lambda c: c.contests.list_actions(match, action=action, before=before, limit=limit))
    print_actions(found, limit, as_json)


def _say_refunds(match: str, contest_id: int | None = None) -> None:
    only = "" if contest_id is None else f" --contest {contest_id}"
    say(f"The entries to refund: shardboard match refunds {match} refunds.csv{only}")
    if not only:
        say("It starts with any contests cancelled before. If those are refunded, skip them with --offset.")

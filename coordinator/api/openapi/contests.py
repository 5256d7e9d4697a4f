"""The signatures of the contest routes, which read their requests themselves. A test compares the two."""

from typing import get_type_hints

from coordinator.access.keys import Scope
from coordinator.api.http_binding import Handler, Signature
from coordinator.api.http_input import Strict
from coordinator.contests import http_shapes as shapes
from coordinator.contests.http_routes import ContestRoutes as R

CONTEST_SIGNATURES: dict[Handler, Signature] = {}


def _describe(
    handler: Handler,
    scope: Scope | None,
    summary: str,
    *,
    query: type[Strict] = Strict,
    body: type[Strict] | None = None,
) -> None:
    CONTEST_SIGNATURES[handler] = Signature(scope, summary, get_type_hints(handler)["return"], query, body)


_describe(R.create_match, "admin", "Create a match", body=shapes.MatchBody)
_describe(R.get_match, None, "Get a match's rules and state")
_describe(R.list_matches, None, "List the matches")
_describe(R.delete_match, "admin", "Delete a match with its teams, contests and results")
_describe(R.set_deadline, "admin", "Move or clear an open match's deadline", body=shapes.DeadlineBody)
_describe(R.create_contests, "write", "Create contests that share a prize table", body=shapes.ContestsBody)
_describe(R.get_contest, "read", "Get a contest's match and prizes")
_describe(R.list_contests, "read", "List a match's contests, by id", query=shapes.ContestsQuery)
_describe(R.put_teams, "write", "Store teams, or replace their line-ups", body=shapes.TeamsBody)
_describe(R.enter, "write", "Enter teams in contests", body=shapes.EntriesBody)
_describe(R.withdraw, "write", "Take teams out of contests", body=shapes.EntriesBody)
_describe(R.freeze_match, "admin", "End changes to contests, teams and entries", body=Strict)
_describe(R.post_points, "write", "Store each athlete's total, as a version", body=shapes.PointsBody)
_describe(R.get_contest_leaderboard, "read", "Get a page of a contest", query=shapes.LeaderboardQuery)
_describe(R.get_team_rank, "read", "Get a team's standing in a contest", query=shapes.TeamRankQuery)
_describe(R.get_team, "read", "Get a team and its rank in each of its contests", query=shapes.TeamQuery)
_describe(R.settle_match, "admin", "Write the final ranks and prizes", body=shapes.SettleBody)
_describe(R.list_results, "admin", "List the final rows of all contests", query=shapes.ResultsQuery)

"""Every route: those that the declarations give, and a few that differ from any one operation."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from msgspec import Meta

from coordinator.api.calls import declared_calls
from coordinator.api.events import submit_each, submit_one
from coordinator.api.http.answers import Described, result_answer
from coordinator.api.http.binding import Binding
from coordinator.api.http.board_events import BoardResults, SubmitToBoardsBody, board_results, read_boards
from coordinator.api.http.events import BatchBody, EventBody, SubmitResults, is_batch, read_event
from coordinator.api.http.input import Strict, decode
from coordinator.api.http.output import error_object
from shardboard.columns import BatchFlags
from shardboard.contests.limits import MAX_PRIZE_BANDS
from shardboard.contests.types import Placing, Prize, Team
from shardboard.errors import ShardboardError
from shardboard.limits import MAX_BATCH
from shardboard.operations import Operations
from shardboard.operations.arguments import BOARD, PLAYER, WithStanding
from shardboard.operations.contests import MATCH
from shardboard.operations.declaration import Envelope, Route, Scope, Signature, snake_case
from shardboard.operations.players import DONE
from shardboard.types import Profile, SubmitResult

Function = TypeVar("Function", bound=Callable[..., Any])

BINDINGS = [
    # The class that declares an operation names its group in OpenAPI.
    Binding(
        snake_case(op.rpc or op.name),
        op.method.__qualname__.partition("Operations.")[0],
        op.scope,
        op.route,
        op.signature,
        method_of,
    )
    for op, method_of in declared_calls()
    if op.route
]

_PROFILE = f"{PLAYER}/profile"
_NO_PROFILE = "profile", "player {player_id!r} has no profile on board {board!r}"
_STORED = Envelope("Stored", description="The ledger has the write.")
_BATCH = Meta(max_length=MAX_BATCH)


def _route(tag: str, scope: Scope, route: Route) -> Callable[[Function], Function]:
    """Serves a function of the caller's operations. Those check the key, so `scope` must be theirs."""

    def add(function: Function) -> Function:
        BINDINGS.append(
            Binding(
                function.__name__, tag, scope, route, Signature(function), lambda ops: partial(function, ops)
            )
        )
        return function

    return add


@_route("Score", "write", Route("POST", f"{BOARD}/scores", whole_body="body", also_in_query=("standing",)))
async def submit(
    operations: Operations,
    board: str,
    body: Annotated[bytes, Described(EventBody | BatchBody)],
    standing: WithStanding = False,
) -> Annotated[object, Described(SubmitResult | SubmitResults)]:
    """Records an event, or a batch of them."""
    if not is_batch(body):
        return result_answer(await submit_one(operations, board, read_event(body, standing)))
    batch = decode(body, BatchBody)
    flags = BatchFlags(batch.backfill, batch.if_absent, batch.lagged)
    read = partial(read_event, standing=True) if standing else read_event
    results = await submit_each(operations, board, batch.events, read, flags)
    if standing:
        results = [r if isinstance(r, ShardboardError) else result_answer(r) for r in results]
    return SubmitResults(
        results=[error_object(r.code, str(r)) if isinstance(r, ShardboardError) else r for r in results]
    )


@_route("SeveralBoards", "write", Route("POST", "/v1/scores", whole_body="body", also_in_query=("standing",)))
async def submit_to_boards(
    operations: Operations,
    body: Annotated[bytes, Described(SubmitToBoardsBody)],
    standing: WithStanding = False,
) -> Annotated[object, Described(BoardResults)]:
    """Records events on several boards, such as the results of one match."""
    return board_results(await operations.submit_to_boards(read_boards(body), standing=standing))


@_route("Profile", "read", Route("GET", _PROFILE, not_found=_NO_PROFILE))
async def get_profile(operations: Operations, board: str, player_id: str) -> Profile | None:
    """A player's profile."""
    return (await operations.get_profiles(board, [player_id])).get(player_id)


@_route("Profile", "write", Route("PUT", _PROFILE, whole_body="profile"))
async def set_profile(operations: Operations, board: str, player_id: str, profile: Profile) -> Profile:
    """Replaces a player's profile."""
    await operations.set_profiles(board, {player_id: profile})
    return profile


@_route("Profile", "write", Route("DELETE", _PROFILE, envelope=DONE))
async def delete_profile(operations: Operations, board: str, player_id: str) -> None:
    """Deletes a player's profile, if they have one."""
    await operations.set_profiles(board, {player_id: Profile()})


@_route("Contest", "write", Route("POST", f"{MATCH}/contests", "ContestsBody", _STORED))
async def create_contests(
    operations: Operations,
    match: str,
    contest_ids: Annotated[list[int], _BATCH],
    prizes: Annotated[tuple[Prize, ...], Meta(max_length=MAX_PRIZE_BANDS)] = (),
    capacity: int | None = None,
    max_entries_per_owner: int | None = None,
) -> None:
    """Creates contests that share their prizes and limits."""
    await operations.contests.create_contests(
        match, contest_ids, prizes=prizes, capacity=capacity, max_entries_per_owner=max_entries_per_owner
    )


@_route("Contest", "write", Route("POST", f"{MATCH}/teams", "TeamsBody", _STORED))
async def put_teams(operations: Operations, match: str, teams: Annotated[list[Team], _BATCH]) -> None:
    """Stores teams, or replaces their line-ups."""
    await operations.contests.put_teams(match, teams)


class ContestEntry(Strict):
    contest_id: int
    team_id: int


@_route("Contest", "write", Route("POST", f"{MATCH}/entries", "EntriesBody", _STORED))
async def enter(operations: Operations, match: str, entries: Annotated[list[ContestEntry], _BATCH]) -> None:
    """Enters teams in contests."""
    await operations.contests.enter(match, [(entry.contest_id, entry.team_id) for entry in entries])


@_route("Contest", "write", Route("POST", f"{MATCH}/withdrawals", "EntriesBody", _STORED))
async def withdraw(
    operations: Operations, match: str, entries: Annotated[list[ContestEntry], _BATCH]
) -> None:
    """Takes teams out of contests."""
    await operations.contests.withdraw(match, [(entry.contest_id, entry.team_id) for entry in entries])


@_route("Contest", "admin", Route("GET", f"{MATCH}/results", envelope=Envelope("ResultList", "results")))
async def list_results(
    operations: Operations,
    match: str,
    limit: Annotated[int, Meta(le=MAX_BATCH)] = 1_000,
    offset: int = 0,
    revision: int | None = None,
) -> list[Placing]:
    """The final rows of all contests."""
    return await operations.contests.results(match, limit, offset=offset, revision=revision)

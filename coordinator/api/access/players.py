"""The operations as players may use them: with a token, or with nothing at all on a public board.

An operation is refused unless it has a rule here, so a new one is closed to players.
"""

from collections.abc import Callable, Collection
from math import ceil
from typing import Any, NoReturn

from coordinator.api.access.tokens import Tokens
from shardboard.errors import PermissionDeniedError, UnauthenticatedError, UnavailableError
from shardboard.operations import Operations
from shardboard.operations.declaration import Arguments, Operation, declaration_of, fill_in
from shardboard.operations.several_boards import checked_views
from shardboard.tokens import Claims

MAX_ROWS = 100
"""In a top, and on both sides of a player together. Each so many rows count as a call against the rate."""

_RULES: dict[str, Callable[[Claims, Arguments], bool]] = {
    "top": lambda _, call: _is_short_top(call),
    "rank": lambda token, call: call["player_id"] == token.sub and 2 * (call["around"] or 0) <= MAX_ROWS,
    "rank_columns": lambda token, call: {token.sub}.issuperset(call["player_ids"]),
    "rank_on_boards": lambda token, call: call["player_id"] == token.sub,
    "reward": lambda token, call: call["player_id"] == token.sub,
    "league": lambda token, call: call["player_id"] == token.sub,
    "friends": lambda token, call: {token.sub, *token.friends}.issuperset(call["player_ids"]),
}
_ONLY_THESE = (
    f"a player token reads only the cached top {MAX_ROWS}, its player's standing with up to "
    f"{MAX_ROWS // 2} neighbours on each side, their league and rewards, and the friends that it names"
)


def is_public_top(boards: Collection[str], arguments: Arguments) -> bool:
    """Whether anyone may see the answer to this call of `top`, so that a shared cache may hold it."""
    return arguments["board"] in boards and _is_short_top(arguments)


def is_cached_top(call: Arguments) -> bool:
    return call["cursor"] is None and call["from_rank"] is None and not call["fresh"]


def _is_short_top(call: Arguments) -> bool:
    return is_cached_top(call) and call["limit"] <= MAX_ROWS


def _guarded_method(operation: Operation) -> Callable[..., Any]:
    def refuse(self: "_Guard", /, *_: Any, **__: Any) -> NoReturn:
        self._refuse()

    async def call(self: "_Guard", /, *args: Any, **kwargs: Any) -> Any:
        self._admit(operation, operation.signature.bind(args, kwargs))
        try:
            return await getattr(self._operations, operation.name)(*args, **kwargs)
        except UnavailableError:  # Its message may show a server's address.
            raise UnavailableError("the board cannot be read just now; retry") from None

    return call if operation.name in _RULES else refuse


@fill_in(_guarded_method)
class _Guard(Operations):
    _operations: Operations

    # It is admitted as a whole. View by view, a call with more views than the rate could never pass.
    rank_on_boards = _guarded_method(declaration_of(Operations.rank_on_boards))

    @property
    def contests(self) -> NoReturn:
        self._refuse()

    def _admit(self, operation: Operation, arguments: Arguments) -> None:
        raise NotImplementedError

    def _refuse(self) -> NoReturn:
        raise NotImplementedError


class PlayerGuard(_Guard):
    """The token is checked for each operation, so a stream that is open does not outlive it."""

    def __init__(self, operations: Operations, tokens: Tokens, token: str) -> None:
        self._operations, self._tokens, self._token = operations, tokens, token

    def _admit(self, operation: Operation, arguments: Arguments) -> None:
        claims = self._tokens.claims(self._token)
        if "views" in arguments:
            boards = [view.board for view in checked_views(arguments["views"])]
        else:
            boards = [arguments["board"]]
        if not all(board in claims.boards for board in boards):
            raise PermissionDeniedError("a player token is only for the boards that it names")
        if not _RULES[operation.name](claims, arguments):
            self._refuse()
        rows = operation.cost(**arguments) if operation.cost else 1
        self._tokens.charge(claims, max(1, len(boards), ceil(rows / MAX_ROWS)))

    def _refuse(self) -> NoReturn:
        raise PermissionDeniedError(_ONLY_THESE)


class PublicGuard(_Guard):
    def __init__(self, operations: Operations, boards: Collection[str]) -> None:
        self._operations, self._boards = operations, boards

    def _admit(self, operation: Operation, arguments: Arguments) -> None:
        if operation.name != "top" or not is_public_top(self._boards, arguments):
            self._refuse()

    def _refuse(self) -> NoReturn:
        raise UnauthenticatedError(
            f"only the cached top {MAX_ROWS} of a public board needs no API key: "
            "send `Authorization: Bearer KEY`"
        )

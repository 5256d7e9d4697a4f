"""The errors every surface reports. `code` is the name of the gRPC status."""

from typing import ClassVar


class ShardboardError(Exception):
    """Base of every error that Shardboard raises."""

    code: ClassVar[str] = "INTERNAL"


class InvalidArgumentError(ShardboardError):
    """The request is malformed or over a limit. Nothing changed."""

    code = "INVALID_ARGUMENT"


class OutOfRangeError(ShardboardError):
    """A score, subscore or time does not fit the board. Nothing changed."""

    code = "OUT_OF_RANGE"


class NotFoundError(ShardboardError):
    """No such board, or no such thing in it.

    `missing` is the kind of thing, such as "board" or "player". It is None on an error that came over gRPC.
    """

    code = "NOT_FOUND"

    def __init__(self, *args: object, missing: str | None = None) -> None:
        super().__init__(*args)
        self.missing = missing


class AlreadyExistsError(ShardboardError):
    """The board name is taken, or the event id was used with another payload."""

    code = "ALREADY_EXISTS"


class FailedPreconditionError(ShardboardError):
    """The board or the deployment cannot do this as it stands. Retrying will not help."""

    code = "FAILED_PRECONDITION"


class ResourceExhaustedError(ShardboardError):
    """A queue is full, a key is over its rate, a message is too large, or Redis lacks the memory."""

    code = "RESOURCE_EXHAUSTED"


class UnauthenticatedError(ShardboardError):
    """The coordinator wants an API key, and was given none that it knows."""

    code = "UNAUTHENTICATED"


class PermissionDeniedError(ShardboardError):
    """The API key lacks the scope, or is for other boards."""

    code = "PERMISSION_DENIED"


class UnavailableError(ShardboardError):
    """The coordinator, the ledger or a shard cannot answer now. Retrying is safe."""

    code = "UNAVAILABLE"


class DeadlineExceededError(ShardboardError):
    """Time ran out. A write may have been committed: repeat it with the same event id."""

    code = "DEADLINE_EXCEEDED"


_BY_CODE = {kind.code: kind for kind in ShardboardError.__subclasses__()}


def error_from_code(code: str, message: str) -> ShardboardError:
    return _BY_CODE.get(code, ShardboardError)(message)

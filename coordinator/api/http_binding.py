"""Feeds a handler from its signature. The OpenAPI document reads the same one, so the two cannot differ."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, NamedTuple, TypeAlias, get_args, get_origin, get_type_hints

from starlette.requests import Request

from coordinator.access.keys import Scope
from coordinator.api.http_input import Strict, decode, read_body, read_path, read_query
from shardboard.operations import Operations

Handler: TypeAlias = Callable[[Any, Request], Awaitable[object]]


class Signature(NamedTuple):
    """What a route takes and gives. No `scope` is any key."""

    scope: Scope | None
    summary: str
    answer: Any
    query: type[Strict] = Strict
    body: Any = None


SIGNATURES: dict[Handler, Signature] = {}


class Handlers:
    """Handlers are named as their gRPC calls are, and the name is their label in the metrics."""

    def __init__(self, operations: Operations) -> None:
        self._operations = operations


def route(scope: Scope | None) -> Callable[[Callable[..., Awaitable[object]]], Handler]:
    """Parses the parameters `query` and `body` as their types, and takes any other from the path.

    A body of `Annotated[bytes, Shape]` is left to the handler. `scope` only describes: `Guarded` enforces it.
    """

    def bind(method: Callable[..., Awaitable[object]]) -> Handler:
        hints = get_type_hints(method, include_extras=True)
        answer, query, body = hints.pop("return"), hints.pop("query", Strict), hints.pop("body", None)
        is_raw = get_origin(body) is not None

        @wraps(method)
        async def handler(owner: Handlers, request: Request) -> object:
            given: dict[str, object] = {name: read_path(request, name) for name in hints}
            if query is not Strict:
                given["query"] = read_query(request, query)
            elif request.scope["query_string"]:
                read_query(request, Strict)  # a stray `?dry_run=true` must not pass unnoticed
            if body:
                sent = read_body(request)
                given["body"] = sent if is_raw else decode(sent, body)
            return await method(owner, **given)

        described = get_args(body)[1] if is_raw else body
        SIGNATURES[handler] = Signature(scope, method.__doc__ or "", answer, query, described)
        return handler

    return bind

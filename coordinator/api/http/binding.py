"""Answers a route by calling a function with the arguments that its signature asks for.

The OpenAPI document is made from the same types that read the request and write the answer.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, get_args

from msgspec import Raw

from coordinator.api.calls import MethodOf
from coordinator.api.http.answers import answer_struct, answer_type, to_answer
from coordinator.api.http.arguments import SentFields, sent_as
from coordinator.api.http.input import BODY_METHODS, NULL, decode, read_path, read_query
from coordinator.api.http.streams import STREAMS
from shardboard.errors import InvalidArgumentError, NotFoundError
from shardboard.operations import Operations
from shardboard.operations.declaration import Arguments, Route, Scope, Signature
from shardboard.wire.shapes import shape_of

_SHORT_QUERY = 128
"""Most calls repeat a few queries, so those of up to so many bytes are parsed once."""


class Binding:
    """`name` is the route's label in the metrics. `scope` only describes it, and `Guarded` enforces it."""

    def __init__(
        self,
        name: str,
        tag: str,
        scope: Scope | None,
        route: Route,
        signature: Signature,
        method_of: MethodOf,
    ) -> None:
        self.name, self.tag, self.scope, self.route = name, tag, scope, route
        self.summary = re.split(r"\.(?:\s|$)", signature.docstring)[0]
        self._method_of = method_of
        others = dict(signature.types)
        self.path = {name: shape_of(others.pop(name)).type for name in re.findall(r"{(\w+)}", route.path)}
        self.body, self._read_body = _body(name, route, others, signature.defaults)
        in_query = {name: others[name] for name in route.also_in_query} if self.body else others
        self.query = SentFields(
            "Query", in_query, signature.defaults, in_query=True, null_is_default=route.null_is_default
        )
        self._needs_query = bool(in_query.keys() - signature.defaults.keys())
        self.answer = STREAMS.get(name) or _answer(name, route, signature.result)
        self._needs_twin = self.answer != signature.result
        self._read_short_query = lru_cache(maxsize=128)(self._read_query)

    def arguments(self, in_path: Sequence[str], query: bytes, body: bytes) -> Arguments:
        arguments = {}
        for (name, kind), sent in zip(self.path.items(), in_path):  # noqa: B905
            arguments[name] = sent if kind is str and "%" not in sent else read_path(sent, name, kind)
        # A route that takes no query checks one all the same, so that a stray `?dry_run=true` is noticed.
        if query or self._needs_query:
            arguments |= (self._read_short_query if len(query) <= _SHORT_QUERY else self._read_query)(query)
        if self.body:
            in_body = self._read_body(body)
            if twice := arguments.keys() & in_body.keys():
                raise InvalidArgumentError(f"give {min(twice)} in the query or in the body, not in both")
            arguments |= in_body
        return arguments

    def call(self, operations: Operations, arguments: Arguments) -> Any:
        """Returns what to await for the result, or for one of `STREAMS` a generator."""
        return self._method_of(operations)(**arguments)

    def to_json(self, result: object, arguments: Arguments) -> object:
        """What is to be sent as JSON for the result of a call."""
        if result is None and self.route.not_found:
            missing, message = self.route.not_found
            raise NotFoundError(message.format_map(arguments), missing=missing)
        if envelope := self.route.envelope:
            result = {envelope.key: result}
        return to_answer(result, self.answer) if self._needs_twin else result

    def _read_query(self, query: bytes) -> Arguments:
        return self.query.read(read_query(query, self.query.struct))


def _body(
    name: str, route: Route, types: Arguments, defaults: Arguments
) -> tuple[Any, Callable[[bytes], Arguments]]:
    """The type of a route's body, if it has one, and the function that reads arguments from it."""
    if route.method not in BODY_METHODS:
        return None, lambda _: {}
    if whole := route.whole_body:
        if (shape := shape_of(types[whole])).type is bytes:  # The route's function decodes it.
            return types[whole], lambda data: {whole: data}
        kind, convert = sent_as(shape, whole)
        return kind, lambda data: {whole: convert(decode(data, kind)) if convert else decode(data, kind)}
    either = ", ".join(f"`{field}`" for field in route.also_in_query)
    about = f"Each of {either} may be here or in the query, but not in both." if either else None
    body_name = route.body_name or f"{name.title().replace('_', '')}Body"
    fields = SentFields(body_name, types, defaults, null_is_default=route.null_is_default, description=about)

    def read(data: bytes) -> Arguments:
        arguments = fields.read(decode(data, fields.struct))
        if listing := route.nulls_go_to:
            names, sent = get_args(shape_of(types[listing]).item), decode(data, dict[str, Raw])
            arguments[listing] = [*arguments[listing], *(name for name in names if sent.get(name) == NULL)]
        return arguments

    return fields.struct, read


def _answer(name: str, route: Route, result: Any) -> Any:
    """The type that is sent for a result. It is always an object, so that it can gain fields."""
    if envelope := route.envelope:
        fields = {envelope.key: result} if envelope.key else {}
        return answer_struct(envelope.name, envelope.description, fields)
    shape = shape_of(result)
    if shape.type is object:  # The route's function builds its own answer, and describes it in a note.
        return result
    if not shape.is_struct or shape.is_optional != bool(route.not_found):
        raise TypeError(f"the route of {name} needs an `envelope` or a `not_found` that fits its result")
    return answer_type(shape.type)

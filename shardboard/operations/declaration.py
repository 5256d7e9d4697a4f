"""The `operation` decorator, and what it records about a method."""

import inspect
import re
from abc import ABC, abstractmethod, update_abstractmethods
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, get_type_hints

from shardboard.limits import MAX_BATCH
from shardboard.types import Progress

Scope: TypeAlias = Literal["read", "write", "admin", "consume"]
OnProgress: TypeAlias = Callable[[Progress], None] | None
Arguments: TypeAlias = dict[str, Any]

Function = TypeVar("Function", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)


class Envelope(NamedTuple):
    """The JSON object `{key: result}`, for a result that is not an object. With no `key` it is empty."""

    name: str
    key: str = ""
    description: str | None = None


class Route(NamedTuple):
    """How an operation looks over HTTP.

    An argument that is not named in the path goes in the JSON body of a POST, PUT or PATCH, and in the
    query of any other method.
    """

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"]
    path: str
    body_name: str | None = None
    """The name of the body's schema in OpenAPI. By default it is the RPC's name and "Body"."""
    envelope: Envelope | None = None
    not_found: tuple[str, str] | None = None
    """If the result is None, the kind of thing that is missing and the message of the 404."""
    whole_body: str | None = None
    """The argument that is the whole body, and not a field of it."""
    also_in_query: tuple[str, ...] = ()
    """The fields of the body that may be given in the query instead."""
    null_is_default: bool = False
    """Whether a null in the body stands for an argument's default, even if the argument cannot be None."""
    nulls_go_to: str | None = None
    """An argument that lists names of fields. Each of those that is null in the body is added to it."""


class Checked(NamedTuple):
    """In `Annotated`, a function that a client applies to an argument. It sends what the function returns."""

    check: Callable[[Any], Any]


class Signature:
    """A function's parameters after the first, and its result. A job's `on_progress` is not among them."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = inspect.signature(function)
        _, *parameters = self._signature.parameters.values()
        self.is_job = "on_progress" in self._signature.parameters
        self.types = {p.name: p.annotation for p in parameters if p.name != "on_progress"}
        self.defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self.docstring = function.__doc__ or ""
        self.result = self._signature.return_annotation
        self._names = {p.name for p in parameters}
        self._positional = [p.name for p in parameters if p.kind is not p.KEYWORD_ONLY]

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        """Every argument of a call by name, with the defaults filled in."""
        arguments = self.defaults | kwargs
        for name, value in zip(self._positional, args):  # noqa: B905
            arguments[name] = value
            if name in kwargs:
                raise TypeError(f"multiple values for argument {name!r}")
        if len(args) > len(self._positional) or arguments.keys() != self._names:
            self._signature.bind(None, *args, **kwargs)  # This is slower, and raises the usual TypeError.
        return arguments


class Operation(NamedTuple):
    """One declaration. `operation` describes the fields."""

    method: Callable[..., Any]
    signature: Signature
    scope: Scope | None
    rpc: str | None
    route: Route | None
    cost: Callable[..., int] | None
    returned: Callable[[Any], int] | None
    max_cost: int
    board_argument: str
    repeatable: bool
    writes: bool
    composed: bool

    @property
    def name(self) -> str:
        return self.method.__name__


def operation(
    scope: Scope | None,
    rpc: str | None = None,
    route: Route | None = None,
    *,
    cost: Callable[..., int] | None = None,
    returned: Callable[[Any], int] | None = None,
    max_cost: int = MAX_BATCH,
    board_argument: str = "board",
    repeatable: bool = False,
    writes: bool = False,
    composed: bool = False,
) -> Callable[[Function], Function]:
    """Declares an abstract method to be an operation. Its docstring's first sentence goes into OpenAPI.

    - `scope` is what the API key must have. With None, any key will do.
    - `rpc` names the call in the .proto file, whose request has a field for each argument. In snake case,
      it is also the operation's name in the metrics and in OpenAPI.
    - `cost` takes the arguments by name, and gives the number of items to count against the key's rate.
      At least one is counted, and at most `max_cost`.
    - `returned` counts the rows in a listing's result. An API key pays for those, and `cost` is the most.
    - `board_argument` names the board to check against a key that is only for some boards. Such a key is
      refused if the method has no such argument. If the argument is a dict, each of its keys is checked.
    - `repeatable` lets a client resend a call that may have arrived, as it does for every GET route.
      If the call also `writes`, the refusal of a resent call is reported as unavailable.
    - A `composed` method is not abstract. Its body calls other operations, and they check the key.
    """

    def declare(method: Function) -> Function:
        vars(method)["operation"] = Operation(
            method,
            Signature(method),
            scope,
            rpc,
            route,
            cost,
            returned,
            max_cost,
            board_argument,
            repeatable or (route is not None and route.method == "GET"),
            writes,
            composed,
        )
        method.__annotations__ = get_type_hints(method)  # `help` then shows the types without `Annotated`.
        return method if composed else abstractmethod(method)

    return declare


def declaration_of(method: Any) -> Operation:
    """What was declared about a method such as `Operations.top`."""
    declared: Operation = method.operation
    return declared


def operations_of(kind: type[ABC]) -> list[Operation]:
    """The operations that a class and its bases declare."""
    members = (member for base in kind.__mro__ for member in vars(base).values())
    return [member.operation for member in members if hasattr(member, "operation")]


def fill_in(implement: Callable[[Operation], Callable[..., Any]]) -> Callable[[Class], Class]:
    """A class decorator that adds `implement(operation)` for each operation that is still abstract."""

    def decorate(kind: Any) -> Any:
        for declared in operations_of(kind):
            if declared.name in kind.__abstractmethods__:
                setattr(kind, declared.name, wraps(declared.method, updated=())(implement(declared)))
        return update_abstractmethods(kind)

    return decorate


def snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()

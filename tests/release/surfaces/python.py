"""The Python API as a caller sees it. Where a thing is defined, and what it inherits from, are left out."""

import inspect
import itertools
import types
import typing
from collections import abc
from importlib import import_module
from unittest import mock

import msgspec
from numpy.typing import ArrayLike

from tests.release.facts import fact, trait

PACKAGES = ["shardboard", "shardboard.contests", "histogram"]
OTHER_NAMES = {
    "coordinator": ["Coordinator"],
    "coordinator.local": ["LocalCluster"],
    "coordinator.api.server": ["Server", "serve"],
}
LIMITS = ["shardboard.limits", "shardboard.contests.limits"]

# The docs or the source of the release call these internal, though they have no underscore.
_INTERNAL = {"submit_columns", "rank_columns", "send_part", "result_rows"}
_INTERNAL |= {"store_contests", "store_teams", "store_entries"}
_PROTOCOLS = {"__enter__", "__exit__", "__aenter__", "__aexit__", "__len__", "__iter__"}
_SENT_BY_CALLERS = {"Bounds", "Event", "Prize", "Profile", "Team", "TeamColumns"}
_MADE_BY_THE_PRODUCT = {"histogram.Histogram"}
_OWN_PACKAGES = {"shardboard", "histogram", "sharding", "coordinator"}
_ARRAY_LIKE = set(typing.get_args(ArrayLike)) or {ArrayLike}


def describe(coordinator, client, async_client):
    """The classes behind `.contests` have no public name, so they are reached through these objects."""
    names = {package: import_module(package).__all__ for package in PACKAGES} | OTHER_NAMES
    public = {
        f"{module}.{name}": getattr(import_module(module), name) for module in names for name in names[module]
    }
    api = Api([*public.values(), import_module("coordinator").Settings])
    for path, thing in public.items():
        yield from api.of_class(path, thing) if inspect.isclass(thing) else api.of_function(path, thing)
    for path, owner in [("shardboard.Client", client), ("shardboard.AsyncClient", async_client)]:
        yield from api.of_members(f"{path}.contests", type(owner.contests))
    contests = type(coordinator.contests)
    yield from api.of_members("coordinator.Coordinator.contests", contests, only=dir(client.contests))
    for module in LIMITS:
        yield from _limits(module)


class Api:
    def __init__(self, public):
        self._public = {thing.__name__: thing for thing in public}

    def of_class(self, path, kind):
        ancestors = [base for base in kind.__mro__[1:-1] if base.__module__ == "builtins" or self._has(base)]
        is_struct = issubclass(kind, msgspec.Struct)
        frozen = is_struct and kind.__struct_config__.frozen
        yield fact(path, "class", trait("extends", (b.__name__ for b in ancestors)), frozen and "frozen")
        if is_struct:
            verb = "takes" if kind.__name__ in _SENT_BY_CALLERS else "gives"
            # A struct's signature resolves its annotations, and numpy may be imported only for type checkers.
            with mock.patch.object(inspect.getmodule(kind), "ArrayLike", ArrayLike, create=True):
                fields = inspect.signature(kind).parameters.values()
            yield from self._parameters(path, fields, kind, verb)
        elif not issubclass(kind, Exception) and path not in _MADE_BY_THE_PRODUCT:
            yield from self._parameters(path, inspect.signature(kind).parameters.values(), kind.__init__)
        yield from self.of_members(path, kind)

    def of_members(self, path, kind, only=None):
        inherited = dir(Exception) if issubclass(kind, Exception) else ()
        for name in sorted(
            set(dir(kind)) - {*_INTERNAL, *inherited, *getattr(kind, "__struct_fields__", ())}
        ):
            if (name.startswith("_") and name not in _PROTOCOLS) or (only and name not in only):
                continue
            member, subject = getattr(kind, name), f"{path}.{name}"
            if name in _PROTOCOLS:
                yield fact(subject, "protocol")
            elif callable(member):
                takes_self = inspect.isfunction(member) and not isinstance(
                    inspect.getattr_static(kind, name), staticmethod
                )
                yield from self.of_function(subject, member, skip=int(takes_self))
            else:
                yield fact(subject, "attribute", isinstance(member, str | int) and f"value {member!r}")

    def of_function(self, path, function, skip=0):
        signature = inspect.signature(function)
        result, is_async = signature.return_annotation, inspect.iscoroutinefunction(function)
        if typing.get_origin(result) in (abc.Awaitable, abc.Coroutine):
            result, is_async = typing.get_args(result)[-1], True
        yield fact(path, "async" if is_async else "sync", trait("gives", self._types(result, function)))
        yield from self._parameters(path, list(signature.parameters.values())[skip:], function)

    def _parameters(self, path, parameters, owner, verb="takes"):
        for position, parameter in enumerate(parameters, 1):
            kind, default = parameter.kind, parameter.default
            variadic = kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
            yield fact(
                f"{path} {parameter.name}",
                kind <= parameter.VAR_POSITIONAL and f"position {position}",
                kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY) and "keyword",
                "variadic" if variadic else "required" if default is parameter.empty else _default(default),
                trait(verb, self._types(parameter.annotation, owner)),
            )

    def _has(self, kind):
        return self._public.get(kind.__name__) is kind

    def _types(self, hint, owner):
        """Each alternative by itself, so that `list[A | B]` is `list[A]` and `list[B]`."""
        if isinstance(hint, str | typing.ForwardRef):
            scope = vars(inspect.getmodule(inspect.unwrap(owner))) | self._public | {"ArrayLike": ArrayLike}
            hint = eval(getattr(hint, "__forward_arg__", hint), scope)
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if hint is ArrayLike:
            return ["ArrayLike"]
        if origin in (typing.Union, types.UnionType):
            if set(arguments) >= _ARRAY_LIKE:
                arguments = [*(each for each in arguments if each not in _ARRAY_LIKE), ArrayLike]
            return [name for each in arguments for name in self._types(each, owner)]
        if origin is typing.Literal:
            return [repr(value) for value in arguments]
        if origin is typing.Annotated:
            return self._types(arguments[0], owner)
        if isinstance(hint, list) or arguments:
            name = "" if isinstance(hint, list) else origin.__name__
            if name in ("ndarray", "NDArray"):  # Its arguments differ between versions of numpy.
                return ["ndarray"]
            choices = itertools.product(*(self._types(each, owner) for each in arguments or hint))
            return [f"{name}[{', '.join(choice)}]" for choice in choices]
        if hint in (None, types.NoneType, ...):
            return ["..." if hint is ... else "None"]
        if hint is inspect.Parameter.empty:
            return []
        is_internal = hint.__module__.partition(".")[0] in _OWN_PACKAGES and not self._has(hint)
        return ["object" if is_internal else hint.__name__]


def _default(value):
    """A struct's `repr` would change when it gains a field."""
    return f"default {f'{type(value).__name__}()' if isinstance(value, msgspec.Struct) else repr(value)}"


def _limits(module):
    for name, value in vars(import_module(module)).items():
        if name.isupper() and isinstance(value, dict):
            yield from (fact(f"{module}.{name} {key}", f"max {each}") for key, each in value.items())
        elif name.isupper():
            yield fact(f"{module}.{name}", f"{'max' if name.startswith('MAX_') else 'value'} {value}")

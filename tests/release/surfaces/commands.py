"""The commands, with their arguments and flags."""

import os
import sys
from contextlib import suppress
from enum import Enum
from importlib.metadata import distribution
from typing import Literal, get_args, get_origin
from unittest import mock

from typer.core import TyperGroup

from tests.release.facts import bounds, fact, trait


def describe():
    for script in distribution("shardboard").entry_points.select(group="console_scripts"):
        yield from of_command(script.name, _root_command(script))


def _root_command(script):
    """Starts the installed script, and catches its parser just before that would run."""
    with (
        mock.patch.object(TyperGroup, "main", autospec=True, return_value=0) as run,
        mock.patch.object(sys, "argv", [script.name]),
        mock.patch.object(sys, "stdout"),
        suppress(SystemExit),
    ):
        script.load()()
    return run.call_args.args[0]


def of_command(path, command):
    yield fact(path, "command")
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for position, argument in enumerate(arguments, 1):
        meaning = (argument.metavar or argument.name).upper()
        yield fact(f"{path} #{position}", f"means {meaning}", *_traits(argument))
    for option in command.params:
        if option not in arguments:
            yield from (fact(f"{path} {flag}", *_traits(option)) for flag in option.opts)
            yield from (fact(f"{path} {flag}", f"negates {option.opts[0]}") for flag in option.secondary_opts)
    if isinstance(command, TyperGroup):
        for name in sorted(command.list_commands(None)):
            yield from of_command(f"{path} {name}", command.get_command(None, name))


def _traits(parameter):
    takes = (
        ["nothing"] if getattr(parameter, "is_flag", False) else _types(parameter.type_descriptor.annotation)
    )
    return (
        "required" if parameter.required else f"default {_plain(parameter.default)!r}",
        trait("takes", takes),
        (parameter.multiple or parameter.nargs == -1) and "repeats",
        *bounds(parameter.min, parameter.max),
        parameter.envvar and f"env {parameter.envvar}",
    )


def _types(hint):
    if get_origin(hint) is Literal:
        return [repr(str(choice)) for choice in get_args(hint)]
    if get_args(hint):
        return [name for each in get_args(hint) for name in _types(each)]
    return [repr(choice.value) for choice in hint] if issubclass(hint, Enum) else [hint.__name__]


def _plain(default):
    if isinstance(default, list | tuple):
        return [_plain(each) for each in default]
    return os.fspath(default) if isinstance(default, os.PathLike) else getattr(default, "value", default)

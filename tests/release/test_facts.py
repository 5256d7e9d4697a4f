"""The snapshots and their comparer, on planted removals, changes and additions."""

import copy
from typing import Annotated, Literal

import pytest
import typer
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from pydantic import Field, create_model

from coordinator import Settings
from shardboard.v1 import leaderboards_pb2
from tests.release import RELEASES
from tests.release.facts import breaks
from tests.release.surfaces import commands, metrics, openapi, protobuf, python, settings


@pytest.mark.parametrize("snapshot", sorted(RELEASES[0].glob("*.txt")), ids=lambda path: path.stem)
def test_the_loss_of_a_line_is_seen(snapshot):
    lines = snapshot.read_text().splitlines()
    assert breaks(lines, lines) == []
    for at in range(0, len(lines), len(lines) // 10):
        assert breaks(lines, lines[:at] + lines[at + 1 :]), lines[at]


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("max 9223372036854775807", "max 9223372036854775806", True),
        ("max 9", "max 10", False),
        ("min 1", "min 2", True),
        ("min 1", "min 0", False),
        ("min 1; max 2", "", False),
        ("frozen", "", True),
        ("gives 'a'", "gives 'a' | 'b'", False),
        ("gives 'a'", "gives 'a' | None", True),
    ],
)
def test_traits(old, new, broken):
    assert bool(breaks([f"thing: {old}"], [f"thing: {new}"])) == broken


def of_function(header):
    scope = {"Literal": Literal}
    exec(f"{header}: ...", scope)
    return list(python.Api([]).of_function("f", scope["f"]))


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("def f(a, b=1)", "def f(a, b=1, c=2, *, d=3)", False),
        ("def f(a)", "def f(a=1)", False),
        ("def f(*, a=1, b=2)", "def f(b=2, a=1)", False),
        ("def f(a: list[Literal['x']])", "def f(a: list[Literal['x', 'y']] | None)", False),
        ("def f(a, b=1)", "def f(a)", True),
        ("def f(a)", "def f(b)", True),
        ("def f(a, b)", "def f(b, a)", True),
        ("def f(a=1)", "def f(a=2)", True),
        ("def f(a=1)", "def f(a)", True),
        ("def f(a)", "def f(a, *, b)", True),
        ("def f(a)", "def f(*, a)", True),
        ("def f(a)", "def f(a, /)", True),
        ("def f(a)", "async def f(a)", True),
        ("def f(a: Literal['x', 'y'])", "def f(a: Literal['x'])", True),
        ("def f() -> int", "def f() -> int | None", True),
    ],
)
def test_signatures(old, new, broken):
    assert bool(breaks(of_function(old), of_function(new))) == broken


def test_a_method_may_move_to_a_base_but_an_error_keeps_its_ancestors():
    def run(self, a): ...

    def lines(kind):
        return list(python.Api([kind]).of_class("thing", kind))

    flat, base = type("Thing", (ValueError,), {"run": run}), type("Base", (ValueError,), {"run": run})
    assert breaks(lines(flat), lines(type("Thing", (base,), {"more": run, "__module__": "elsewhere"}))) == []
    assert breaks(lines(flat), lines(type("Thing", (KeyError,), {"run": run})))
    assert breaks(lines(flat), lines(type("Thing", (ValueError,), {})))


@pytest.mark.parametrize(
    ("edit", "broken"),
    [
        (lambda file, field: file.message_type[0].field.add(name="new", number=999, type=9), False),
        (lambda file, field: setattr(file.options, "java_outer_classname", "New"), False),
        (lambda file, field: file.service[0].method.pop(), True),
        (lambda file, field: setattr(file.service[0].method[0], "server_streaming", True), True),
        (lambda file, field: setattr(field, "number", 999), True),
        (lambda file, field: setattr(field, "name", "other"), True),
        (lambda file, field: setattr(field, "type", field.TYPE_FIXED32), True),
        (lambda file, field: setattr(field, "label", field.LABEL_REPEATED), True),
        (lambda file, field: setattr(field, "proto3_optional", True), True),
    ],
)
def test_descriptors(edit, broken):
    file = FileDescriptorProto.FromString(leaderboards_pb2.DESCRIPTOR.serialized_pb)
    old = list(protobuf.of_file(file))
    edit(file, next(f for m in file.message_type for f in m.field if f.name == "board" and not f.type_name))
    assert bool(breaks(old, protobuf.of_file(file))) == broken


def json_of(name):
    return {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{name}"}}}}


ROUTE = {
    "operationId": "add",
    "parameters": [],
    "requestBody": json_of("In"),
    "responses": {"200": json_of("Out")},
}
SCHEMAS = {
    "In": {"type": "object", "properties": {"a": {"type": "string"}}, "required": []},
    "Out": {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]},
}
QUERY = {"name": "q", "in": "query", "schema": {"type": "string"}}
MORE = {"properties": {"a": {"type": "string"}, "b": {"type": "string"}}}


@pytest.mark.parametrize(
    ("part", "change", "broken"),
    [
        ("route", {"summary": "Reworded", "parameters": [QUERY]}, False),
        ("In", MORE, False),
        ("Out", MORE | {"required": ["a", "b"]}, False),
        ("route", {"parameters": [QUERY | {"required": True}]}, True),
        ("route", {"security": [{"key": ["admin"]}]}, True),
        ("route", {"responses": {"201": json_of("Out")}}, True),
        ("In", MORE | {"required": ["b"]}, True),
        ("In", {"required": ["a"]}, True),
        ("In", {"properties": {}}, True),
        ("Out", {"required": []}, True),
        ("Out", {"properties": {"a": {"type": ["string", "null"]}}}, True),
    ],
)
def test_routes(part, change, broken):
    route, schemas = copy.deepcopy((ROUTE, SCHEMAS))
    document = {"paths": {"/things": {"post": route}}, "components": {"schemas": schemas}}
    old = openapi.describe(document)
    (route if part == "route" else schemas[part]).update(change)
    assert bool(breaks(old, openapi.describe(document))) == broken


def test_flags():
    def old(board: str, limit: int = 10): ...
    def optional(board: str, limit: int = 10, fresh: bool = False): ...
    def required(board: str, key: Annotated[str, typer.Option()], limit: int = 10): ...
    def renamed(board: str, count: int = 10): ...
    def other_default(board: str, limit: int = 20): ...

    def lines(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return list(commands.of_command("top", typer.main.get_command(app)))

    assert breaks(lines(old), lines(optional)) == []
    assert breaks(lines(old), lines(required)) == ["top --key: is now required"]
    assert breaks(lines(old), lines(renamed)) == ["top --limit: is gone"]
    assert breaks(lines(old), lines(other_default)) == [
        "top --limit: had `default 10`, and now has `default 20`"
    ]


@pytest.mark.parametrize(
    ("fields", "broken"),
    [
        ({"novelty": (int, 1)}, False),
        ({"novelty": (int, ...)}, True),
        ({"http_port": (int, 80)}, True),
        ({"http_port": (int, Field(default=7401, le=9000))}, True),
    ],
)
def test_settings(fields, broken):
    changed = create_model("Changed", __base__=Settings, **fields)
    assert bool(breaks(settings.describe(Settings), settings.describe(changed))) == broken


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ('"x"', '"x",more="y"', False),
        ("gauge", "counter", True),
        ("kind", "job", True),
        ("jobs", "work", True),
    ],
)
def test_metrics(old, new, broken):
    text = '# TYPE shardboard_jobs gauge\nshardboard_jobs{kind="x"} 1\n'
    assert bool(breaks(metrics.describe(text), metrics.describe(text.replace(old, new)))) == broken

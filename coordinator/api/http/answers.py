"""Says what the result of an operation looks like as JSON.

Most public types are sent as they are. One that is not gets a twin: a struct of the same name with the
fields that are sent. msgspec copies a value into its twin, and the OpenAPI document describes the twin.
"""

from collections.abc import Collection
from datetime import datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Struct, defstruct

from shardboard.types import Entry, Standing, SubmitResult
from shardboard.wire.shapes import field_types, property_types, shape_of

_WITHOUT_NULLS = (Entry, Standing)
"""These come in long lists, so their fields are left out when they are None."""


class Described(NamedTuple):
    """In `Annotated`, the type that OpenAPI shows for a value that msgspec passes on unchecked."""

    type: Any


@cache
def answer_type(annotation: Any) -> Any:
    """The type to send in place of `annotation`, which is the same one if it needs no twin."""
    shape = shape_of(annotation)
    if shape.is_struct and (twin := _twin(shape.type)) is not shape.type:
        return twin | None if shape.is_optional else twin
    if (shape.is_list or shape.is_map) and (item := answer_type(shape.item)) != shape.item:
        items: Any = list[item] if shape.is_list else dict[str, item]  # type: ignore[valid-type]
        return items | None if shape.is_optional else items
    return annotation


def answer_struct(
    name: str, description: str | None, types: dict[str, Any], omitted: Collection[str] = ()
) -> Any:
    """A struct with fields of these types. The `omitted` fields are left out when they are None."""
    fields: list[Any] = []
    for field, kind in types.items():
        sent = answer_type(kind)
        if sent == kind:
            sent = Annotated[Any, Described(kind)]
        fields.append((field, sent, None) if field in omitted else (field, sent))
    return defstruct(name, fields, kw_only=True, omit_defaults=True, namespace={"__doc__": description})


def to_answer(value: object, kind: Any) -> Any:
    return msgspec.convert(value, kind, from_attributes=True)


def result_answer(result: SubmitResult) -> Any:
    """Only a standing needs a twin, and most results have none."""
    return to_answer(result, answer_type(SubmitResult)) if result.standing else result


def json_object(value: Struct) -> dict[str, Any]:
    """The fields that HTTP would send, for the command line's `--json`."""
    answer = to_answer(value, _twin(type(value)))
    fields: dict[str, Any] = msgspec.to_builtins(answer, builtin_types=(Decimal, datetime))
    return fields


@cache
def _twin(struct: type[Struct]) -> Any:
    types, properties = field_types(struct), property_types(struct)
    omitted = [name for name in types if shape_of(types[name]).is_optional and struct in _WITHOUT_NULLS]
    if not (omitted or properties or any(answer_type(kind) != kind for kind in types.values())):
        return struct
    # People read these objects too, so the player comes first and what may be left out comes last.
    ordered = sorted((types | properties).items(), key=lambda f: (f[0] != "player_id", f[0] in omitted))
    return answer_struct(struct.__name__, struct.__doc__, dict(ordered), omitted)

"""JSON Schemas of the routes' types.

msgspec has a generator, but it refuses `Raw` defaults and unions that it could not decode, and it calls a
Decimal a string.
"""

import inspect
from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec import NODEFAULT, Meta, Raw, Struct

from coordinator.api.http.answers import Described, answer_type
from coordinator.api.http.input import NULL

Schema: TypeAlias = dict[str, Any]

_SCALARS: dict[object, Schema] = {
    Any: {},
    NoneType: {"type": "null"},
    bool: {"type": "boolean"},
    int: {"type": "integer", "format": "int64"},
    float: {"type": "number"},
    Decimal: {"type": "number"},
    Raw: {"type": "number"},  # how a body keeps a number's digits
    str: {"type": "string"},
    datetime: {"type": "string", "format": "date-time"},
}


class Schemas:
    """`named` collects every object that the schemas made so far refer to."""

    def __init__(self) -> None:
        self.named: dict[str, Schema] = {}

    def of(self, shape: Any) -> Schema:
        origin, arguments = get_origin(shape), get_args(shape)
        if origin is Annotated:
            return self._annotated(*arguments)
        if origin in (Union, UnionType):
            return self._union(arguments)
        if origin is Literal:
            return {"type": "string", "enum": list(arguments)}
        if origin in (list, tuple, Sequence):
            return {"type": "array", "items": self.of(arguments[0])}
        if origin in (dict, Mapping):
            return {"type": "object", "additionalProperties": self.of(arguments[1])}
        return dict(_SCALARS[shape]) if shape in _SCALARS else self._reference(shape)

    def of_struct(self, shape: type[Struct]) -> Schema:
        """A field with a default may be left out: by a caller, or by an answer that omits its nulls."""
        config = shape.__struct_config__
        is_sent = config.forbid_unknown_fields
        properties, required = {}, []
        for field in msgspec.structs.fields(shape):
            default, schema = field.default, self.of(field.type)
            if default is NODEFAULT or not (is_sent or config.omit_defaults):
                required.append(field.name)
            elif not is_sent:
                schema = _without_null(schema)
            elif default == NULL:
                schema["type"] = [schema["type"], "null"]
            elif default is not None:
                schema["default"] = msgspec.json.decode(default) if isinstance(default, Raw) else default
            properties[field.name] = schema
        closed = {"additionalProperties": False} if is_sent else {}
        return {"type": "object", "properties": properties, "required": required} | closed

    def _of_typed_dict(self, shape: Any) -> Schema:
        properties = {name: self.of(field) for name, field in get_type_hints(shape).items()}
        required = [name for name in properties if name in shape.__required_keys__]
        return {"type": "object", "properties": properties, "required": required}

    def _reference(self, shape: type) -> Schema:
        if issubclass(shape, Struct) and not shape.__struct_config__.forbid_unknown_fields:
            shape = answer_type(shape)  # It may be part of an answer that its route builds by hand.
        name = shape.__name__
        schema = self.of_struct(shape) if issubclass(shape, Struct) else self._of_typed_dict(shape)
        about = {"description": inspect.cleandoc(shape.__doc__)} if shape.__doc__ else {}
        schema = about | {key: value for key, value in schema.items() if value not in ([], {})}
        if self.named.setdefault(name, schema) != schema:
            raise TypeError(f"two of the routes' types are named {name}, but they differ")
        return {"$ref": f"#/components/schemas/{name}"}

    def _union(self, members: tuple[Any, ...]) -> Schema:
        if Decimal in members:  # a score goes out as a number, whichever type held it
            members = (Decimal, NoneType) if NoneType in members else (Decimal,)
        first, *others = map(self.of, members)
        if not others:
            return first
        if others == [_SCALARS[NoneType]] and "type" in first:
            choices = {"enum": [*first["enum"], None]} if "enum" in first else {}
            return first | {"type": [first["type"], "null"]} | choices
        return {"anyOf": [first, *others]}

    def _annotated(self, shape: Any, *notes: Meta | Described) -> Schema:
        schema = self.of(next((note.type for note in notes if isinstance(note, Described)), shape))
        for note in notes:
            if isinstance(note, Meta):
                given = {"description": note.description, "maxItems": note.max_length, "maximum": note.le}
                schema |= {key: value for key, value in given.items() if value is not None}
                schema |= note.extra_json_schema or {}
        return schema


def _without_null(schema: Schema) -> Schema:
    return schema["anyOf"][0] if "anyOf" in schema else schema | {"type": schema["type"][0]}

"""JSON Schemas of the routes' types.

msgspec has a generator, but it refuses `Raw` defaults and unions that it could not decode, and it calls a
Decimal a string.
"""

import inspect
from collections.abc import Sequence
from datetime import datetime
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin, get_type_hints

import msgspec
from msgspec import NODEFAULT, Meta, Raw, Struct

Schema: TypeAlias = dict[str, Any]

_SCALARS: dict[object, Schema] = {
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
        self._classes: dict[str, type] = {}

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
        if origin is dict:
            return {"type": "object", "additionalProperties": self.of(arguments[1])}
        return dict(_SCALARS[shape]) if shape in _SCALARS else self._reference(shape)

    def of_struct(self, shape: type[Struct]) -> Schema:
        """A caller may leave out what has a default. An answer leaves out nothing."""
        is_sent = shape.__struct_config__.forbid_unknown_fields
        properties, required = {}, []
        for field in msgspec.structs.fields(shape):
            default = field.default
            if isinstance(default, Raw):
                default = msgspec.json.decode(default)
            schema = self.of(field.type)
            if not is_sent or default is NODEFAULT:
                required.append(field.name)
            elif default is not None:
                schema["default"] = default
            elif field.type is Raw:
                schema["type"] = ["number", "null"]
            properties[field.name] = schema
        closed = {"additionalProperties": False} if is_sent else {}
        return {"type": "object", "properties": properties, "required": required} | closed

    def _of_typed_dict(self, shape: Any) -> Schema:
        properties = {name: self.of(field) for name, field in get_type_hints(shape).items()}
        required = [name for name in properties if name in shape.__required_keys__]
        return {"type": "object", "properties": properties, "required": required}

    def _reference(self, shape: type) -> Schema:
        name = shape.__name__
        if self._classes.setdefault(name, shape) is not shape:
            raise TypeError(f"two of the routes' types are named {name}")
        if name not in self.named:
            schema = self.of_struct(shape) if issubclass(shape, Struct) else self._of_typed_dict(shape)
            about = {"description": inspect.cleandoc(shape.__doc__)} if shape.__doc__ else {}
            self.named[name] = about | {key: value for key, value in schema.items() if value not in ([], {})}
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

    def _annotated(self, shape: Any, *notes: Meta | type) -> Schema:
        """A type among the notes is what a `Raw` will be decoded as."""
        schema = self.of(next((note for note in notes if isinstance(note, type)), shape))
        for note in notes:
            if isinstance(note, Meta):
                given = {"description": note.description, "maxItems": note.max_length, "maximum": note.le}
                schema |= {key: value for key, value in given.items() if value is not None}
                schema |= note.extra_json_schema or {}
        return schema

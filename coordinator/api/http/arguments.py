"""Says what the arguments of an operation look like in a query or a JSON body, and converts them."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from msgspec import NODEFAULT, Meta, Raw, defstruct, structs

from coordinator.api.calls import check_batch_size
from coordinator.api.http.input import NULL, Strict, metadata_json, number
from coordinator.model.numbers import parse_time
from shardboard.errors import InvalidArgumentError
from shardboard.metadata import read_metadata
from shardboard.types import Number
from shardboard.wire.shapes import Shape, field_defaults, field_types, shape_of


class Sent(NamedTuple):
    """The type that msgspec decodes, and the function that makes an argument of it, if it is not one yet."""

    type: Any
    convert: Callable[[Any], Any] | None = None


class SentFields:
    """A strict struct with a field for each argument, and the way from it to the arguments."""

    def __init__(
        self,
        name: str,
        types: Mapping[str, Any],
        defaults: Mapping[str, Any],
        *,
        in_query: bool = False,
        null_is_default: bool = False,
        description: str | None = None,
    ) -> None:
        self.converters: dict[str, Callable[[Any], Any]] = {}
        self._lists: list[str] = []
        self._dropped_if_null = [field for field in types if null_is_default and field in defaults]
        fields = []
        for field, annotation in types.items():
            shape, default = shape_of(annotation), defaults.get(field, NODEFAULT)
            if field in self._dropped_if_null:
                shape, default = shape._replace(is_optional=True), None
            kind, convert = sent_as(shape, field, in_query=in_query)
            if kind is Raw and default is not NODEFAULT:
                default = NULL if default is None else Raw(str(default).encode())
            for note in shape.notes:
                kind = Annotated[kind, note] if isinstance(note, Meta) else kind
            fields.append((field, kind, default))
            if convert:
                self.converters[field] = convert
            if shape.is_list or shape.is_map:
                self._lists.append(field)
        about = {"__doc__": description}
        self.struct = (
            defstruct(name, fields, bases=(Strict,), kw_only=True, namespace=about) if fields else Strict
        )

    def read(self, decoded: Any) -> dict[str, Any]:
        values = structs.asdict(decoded)
        for field in self._lists:
            check_batch_size(len(values[field] or ()))
        for field, convert in self.converters.items():
            if values[field] is not None:
                values[field] = convert(values[field])
        for field in self._dropped_if_null:
            if values[field] is None:
                del values[field]
        return values


def sent_as(shape: Shape, what: str, *, in_query: bool = False) -> Sent:
    """`what` names the value in errors."""
    if shape.type == Number and not in_query:  # Its digits are kept as text, since a float would round them.
        return Sent(Raw, partial(number if shape.is_optional else _required_number, what=what))
    if shape.is_metadata:  # Its size is checked before it is decoded.
        return Sent(Raw, lambda raw: read_metadata(text) if (text := metadata_json(raw)) else None)
    if shape.type == Number:
        sent = Sent(str)
    elif shape.type is datetime:
        sent = Sent(str, partial(parse_time, what=what))
    elif shape.is_struct:
        sent = _sent_struct(shape.type)
    elif shape.is_list or shape.is_map:
        sent = _sent_items(shape, f"each of {what}")
    else:
        sent = Sent(shape.type)
    return Sent(sent.type | None, sent.convert) if shape.is_optional else sent


def _sent_struct(struct: Any) -> Sent:
    """A struct is decoded as it is if it is strict, and holds nothing that must be converted."""
    defaults = field_defaults(struct)
    fields = SentFields(f"{struct.__name__}Body", field_types(struct), defaults, description=struct.__doc__)
    if struct.__struct_config__.forbid_unknown_fields and not fields.converters:
        return Sent(struct)
    return Sent(fields.struct, lambda decoded: struct(**fields.read(decoded)))


def _sent_items(shape: Shape, what: str) -> Sent:
    item, convert = sent_as(shape_of(shape.item), what)
    if shape.is_map:
        key = get_args(shape.type)[0]
        kind: Any = dict[key, item]  # type: ignore[valid-type]
        return Sent(kind, convert and (lambda sent: {name: convert(value) for name, value in sent.items()}))
    collect = tuple if get_origin(shape.type) is tuple else list
    kind = tuple[item, ...] if collect is tuple else list[item]  # type: ignore[valid-type]
    return Sent(kind, convert and (lambda sent: collect(map(convert, sent))))


def _required_number(raw: Raw, what: str) -> str:
    if (text := number(raw, what)) is None:
        raise InvalidArgumentError(f"{what} must be a JSON number, not null")
    return text

"""Converts between Python values and protobuf messages, by pairing annotations with fields of the same name.

A pair that does not fit raises `TypeError` when its converter is built, before any value is converted.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import repeat
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias, get_args, get_origin

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.timestamp_pb2 import Timestamp
from msgspec.json import encode as encode_json
from msgspec.structs import asdict, astuple

from shardboard.errors import InvalidArgumentError, ShardboardError, error_from_code
from shardboard.events import number_text
from shardboard.metadata import compact_metadata, metadata_text, read_metadata
from shardboard.operations.declaration import Checked, snake_case
from shardboard.types import Number, Score, Standing, SubmitResult
from shardboard.view_types import Friend
from shardboard.wire.scalars import read_event_time, read_score, read_time, write_score, write_time
from shardboard.wire.shapes import Shape, field_defaults, field_types, property_types, shape_of

Convert: TypeAlias = Callable[[Any], Any]

_EVENT_TIME = "shardboard.v1.Event.time"
_PLAIN_FIELDS = {
    bool: (Field.TYPE_BOOL,),
    int: (Field.TYPE_INT32, Field.TYPE_INT64, Field.TYPE_UINT32),
    float: (Field.TYPE_DOUBLE,),
    str: (Field.TYPE_STRING,),
    bytes: (Field.TYPE_BYTES,),
}


def _same(value: Any) -> Any:
    return value


class Converter(NamedTuple):
    """`write` gives what a message's constructor takes, which for an inner message is a dict."""

    write: Convert = _same
    read: Convert = _same
    read_many: Callable[[list[Any]], Iterable[Any]] | None = None
    write_many: Convert | None = None
    """These two are quicker than calling `read` or `write` for each item of a list."""


class Fields:
    """Converts a dict of values, which are a call's arguments or a struct's fields, to and from a message.

    An unset field is read as None if its type allows that. Otherwise, if it has a default, it is left out.
    `in_request` is for what callers send: a client checks it, and its numbers stay the text that was given.
    """

    def __init__(
        self,
        types: Mapping[str, Any],
        message: Any,
        *,
        in_request: bool,
        defaults: Mapping[str, Any] = {},
        unread: Collection[str] = (),
    ) -> None:
        if unpaired := types.keys() ^ message.fields_by_name.keys():
            raise TypeError(f"{message.name} and its Python side do not both have {sorted(unpaired)}")
        self._writers: list[tuple[str, Convert, bool]] = []
        self._nones: dict[str, Any] = {}
        # The readers are grouped by how a field shows that it is unset.
        self._always: list[tuple[str, Convert]] = []
        self._if_present: list[tuple[str, Convert]] = []
        self._if_not_empty: list[tuple[str, Convert]] = []
        for field in message.fields:
            name, shape = field.name, shape_of(types[field.name])
            write, read, *_ = _field_converter(shape, field, in_request)
            if defaults.get(name) and not (field.has_presence or field.enum_type):
                raise TypeError(f"{field.full_name} must be optional, or a zero would stand for its default")
            if in_request:
                write = _checking(write, shape, field, name in defaults)
            if write is not _same:
                self._writers.append((name, write, shape.is_optional))
            if name in unread:
                continue
            if shape.is_optional:
                self._nones[name] = None
            if shape.is_optional or name in defaults:
                (self._if_present if field.has_presence else self._if_not_empty).append((name, read))
            else:
                self._always.append((name, read))

    def write(self, values: dict[str, Any]) -> dict[str, Any]:
        """Converts `values` in place."""
        for name, write, is_optional in self._writers:
            if (value := values[name]) is not None or not is_optional:
                values[name] = write(value)
        return values

    def write_columns(self, columns: dict[str, Any]) -> list[dict[str, Any]]:
        """Takes only the fields that some value has set, since protobuf pays for each that it is given."""
        for name, write, is_optional in self._writers:
            if (column := columns.get(name)) is not None:
                columns[name] = (
                    [v if v is None else write(v) for v in column] if is_optional else map(write, column)
                )
        return list(map(dict, map(zip, repeat(columns), zip(*columns.values(), strict=True))))

    def read(self, message: Any) -> dict[str, Any]:
        values = self._nones.copy()
        for name, read in self._always:
            values[name] = getattr(message, name) if read is _same else read(getattr(message, name))
        for name, read in self._if_present:
            if message.HasField(name):
                values[name] = read(getattr(message, name))
        for name, read in self._if_not_empty:
            if value := getattr(message, name):
                values[name] = read(value)
        return values

    def read_columns(self, messages: list[Any]) -> dict[str, Iterable[Any]]:
        """Reads each field of all the messages in one pass, which halves the time for a page of entries."""
        columns: dict[str, Iterable[Any]] = {}
        for name, read in self._always:
            column = map(attrgetter(name), messages)
            columns[name] = column if read is _same else map(read, column)
        for name, read in self._if_present:
            columns[name] = [read(getattr(m, name)) if m.HasField(name) else None for m in messages]
        for name, read in self._if_not_empty:
            columns[name] = [read(value) if value else None for value in map(attrgetter(name), messages)]
        return columns


def message_converter(annotation: Any, message: Any, *, in_request: bool = False) -> Converter:
    """A struct is a whole message, and None is an empty one. Any other value is its message's only field."""
    if annotation is None:
        Fields({}, message, in_request=in_request)  # This only checks that the message is empty.
        return Converter(lambda _: {}, lambda _: None)
    if annotation == SubmitResult | ShardboardError:
        return _outcome_converter(message)
    if (shape := shape_of(annotation)).is_struct and not shape.is_optional:
        return _struct_converter(shape.type, message, in_request)
    name = message.fields[0].name if message.fields else "result"
    fields = Fields({name: annotation}, message, in_request=in_request)
    return Converter(lambda value: fields.write({name: value}), lambda sent: fields.read(sent)[name])


def _struct_converter(struct: Any, message: Any, in_request: bool) -> Converter:
    if struct is Friend:
        return _friend_converter(message)
    properties = {
        name: kind for name, kind in property_types(struct).items() if name in message.fields_by_name
    }
    # A caller may leave out what has a default, but the coordinator always sends every field.
    defaults = field_defaults(struct) if in_request else {}
    fields = Fields(
        field_types(struct) | properties, message, in_request=in_request, defaults=defaults, unread=properties
    )

    def write(value: Any) -> dict[str, Any]:
        if not isinstance(value, struct):
            raise TypeError(f"expected a {struct.__name__}, not {type(value).__name__}")
        values = asdict(value)
        for name in properties:
            values[name] = getattr(value, name)
        return fields.write(values)

    def read_many(sent: list[Any]) -> Iterable[Any]:
        columns = fields.read_columns(sent)
        return map(struct, *(columns[name] for name in struct.__struct_fields__))

    def write_many(values: Collection[Any]) -> list[dict[str, Any]]:
        columns = zip(struct.__struct_fields__, zip(*map(astuple, values), strict=True), strict=False)
        in_use = {name: column for name, column in columns if column.count(None) < len(column)}
        return fields.write_columns(in_use) if in_use else list(map(write, values))

    # Columns are passed by position, and have None where a field is unset.
    in_columns = struct.__match_args__ == struct.__struct_fields__ and not defaults
    return Converter(
        write,
        lambda sent: struct(**fields.read(sent)),
        read_many if in_columns else None,
        None if in_request or properties else write_many,
    )


def _friend_converter(message: Any) -> Converter:
    """The message leaves out the player's id and score, which the standing has too."""
    types = {name: kind for name, kind in field_types(Friend).items() if name not in ("player_id", "score")}
    fields = Fields(types, message, in_request=False)

    def read(sent: Any) -> Friend:
        values = fields.read(sent)
        standing: Standing = values["standing"]
        return Friend(standing.player_id, standing.score, **values)

    return Converter(lambda friend: fields.write({name: getattr(friend, name) for name in types}), read)


def _outcome_converter(message: Any) -> Converter:
    """The message has either a `result` or an `error`."""
    result = message_converter(SubmitResult, message.fields_by_name["result"].message_type)

    def write(outcome: SubmitResult | ShardboardError) -> dict[str, Any]:
        if isinstance(outcome, ShardboardError):
            return {"error": {"code": outcome.code, "message": str(outcome)}}
        return {"result": result.write(outcome)}

    def read(sent: Any) -> Any:
        error = sent.error
        return error_from_code(error.code, error.message) if error.code else result.read(sent.result)

    return Converter(write, read)


def _field_converter(shape: Shape, field: Any, in_request: bool) -> Converter:
    is_map = bool(field.message_type and field.message_type.GetOptions().map_entry)
    if shape.is_list and shape.is_optional and field.message_type and not field.is_repeated:
        # A repeated field cannot tell an empty list from None, so the list is a message's only field.
        return message_converter(shape.type, field.message_type, in_request=in_request)
    if (shape.is_map, shape.is_list) != (is_map, field.is_repeated and not is_map):
        raise _misfit(shape.type, field)
    if is_map:
        write, read, *_ = _value_converter(shape.item, field.message_type.fields_by_name["value"], in_request)
        return Converter(
            lambda values: {key: write(value) for key, value in values.items()},
            lambda sent: {key: read(value) for key, value in sent.items()},
        )
    if shape.is_list:
        write, read, read_many, write_many = _value_converter(shape.item, field, in_request)
        read_all = read_many or (_same if read is _same else partial(map, read))
        collect = tuple if get_origin(shape.type) is tuple else list
        return Converter(
            write_many or (_same if write is _same else lambda values: list(map(write, values))),
            lambda sent: collect(read_all(sent[:])),
        )
    # Without `optional`, a number or a flag that is None would be read as 0 or False, or the other way round.
    if shape.is_optional and shape.type in (int, float, bool) and not field.has_presence:
        raise _misfit(shape.type | None, field)
    return _value_converter(shape.type, field, in_request)


def _value_converter(kind: Any, field: Any, in_request: bool) -> Converter:
    if field.message_type is Timestamp.DESCRIPTOR:
        if kind is datetime:
            read = read_event_time if field.full_name == _EVENT_TIME else partial(read_time, what=field.name)
            return Converter(partial(write_time, what=field.name), read)
    elif field.message_type:
        return message_converter(kind, field.message_type, in_request=in_request)
    elif get_origin(kind) is Literal:
        if field.enum_type:
            return enum_converter(kind, field.enum_type)
        if field.type == Field.TYPE_STRING:
            return Converter()
    elif field.type in _PLAIN_FIELDS.get(kind, ()):
        return Converter()
    elif field.type == Field.TYPE_STRING:
        if shape_of(kind).is_metadata:
            if in_request:
                return Converter(metadata_text, lambda text: read_metadata(compact_metadata(text)))
            return Converter(lambda metadata: encode_json(metadata).decode(), read_metadata)
        if kind == Number and in_request:  # The coordinator parses the text, by the rules of the board.
            return Converter(lambda number: number_text(number, field.name))
        if kind in (Number, Score, Decimal):
            return Converter(write_score, Decimal if kind is Decimal else read_score)
    raise _misfit(kind, field)


def _misfit(kind: Any, field: Any) -> TypeError:
    return TypeError(f"the field {field.full_name} cannot carry a {kind}")


def _checking(write: Convert, shape: Shape, field: Any, has_default: bool) -> Convert:
    """Adds a client's checks: the declared one, or one for a value that protobuf would send as another."""

    def not_empty(text: Any) -> Any:
        if text == "":  # It would arrive as None.
            raise InvalidArgumentError(f"{field.name} must not be empty")
        return text

    def not_none(number: Any) -> Any:
        if number is None:  # It would arrive as 0, which is an id.
            raise InvalidArgumentError(f"{field.name} must be a whole number, not None")
        return number

    for note in shape.notes:
        if isinstance(note, Checked):
            return lambda value: write(note.check(value))
    if shape.type is str and shape.is_optional and not field.has_presence:
        return not_empty
    return not_none if shape.type is int and not (shape.is_optional or has_default) else write


def enum_converter(literal: Any, enum: Any) -> Converter:
    """Pairs "hash" with LAYOUT_HASH, and so on. None is written as 0, the unspecified value."""
    what = snake_case(enum.name)
    names = {v.number: v.name.lower().removeprefix(f"{what}_") for v in enum.values if v.number}
    numbers = {name: number for number, name in names.items()}
    if numbers.keys() != set(get_args(literal)):
        raise TypeError(f"the enum {enum.name} does not have the values of {literal}")

    def write(name: object) -> int:
        if name is None:
            return 0
        if not isinstance(name, str) or name not in numbers:
            raise InvalidArgumentError(f"{what} must be one of {', '.join(numbers)}, not {name!r:.40}")
        return int(numbers[name])

    def read(number: int) -> Any:
        if number not in names:
            raise InvalidArgumentError(f"{what} {number} is unknown to this version of Shardboard")
        return names[number]

    return Converter(write, read)

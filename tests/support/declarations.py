"""Every declared operation, and example values for any annotation that one uses."""

import inspect
from datetime import UTC, datetime
from decimal import Decimal
from itertools import count
from typing import Literal, get_args, get_origin

from shardboard.errors import ShardboardError
from shardboard.operations import Operations
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import operations_of
from shardboard.types import Event, Number, Score, SubmitResult
from shardboard.view_types import Friend
from shardboard.wire.shapes import field_types, shape_of

DECLARED = [*operations_of(Operations), *operations_of(ContestOperations)]


def label(operation):
    return operation.method.__qualname__


def public_methods(kind):
    members = inspect.getmembers(kind, inspect.isfunction)
    return {name: method for name, method in members if not name.startswith("_")}


class Examples:
    """No two numbers or texts are equal, so a value that lands in the wrong field is noticed.

    With `sparse`, whatever may be None is None, lists are empty and flags are false.
    """

    def __init__(self, *, sparse=False, in_request=False):
        self._sparse, self._in_request, self._numbers = sparse, in_request, count(1)

    def of_each(self, types):
        return {name: self.of(annotation) for name, annotation in types.items()}

    def of(self, annotation):
        if annotation is None or ((shape := shape_of(annotation)).is_optional and self._sparse):
            return None
        kind, number = shape.type, next(self._numbers)
        if shape.is_struct:
            fields = self.of_each(field_types(kind))
            if kind is Friend:  # A friend repeats these from their standing.
                standing = fields["standing"]
                fields |= {"player_id": standing.player_id, "score": standing.score}
            if kind is Event:  # It has a delta or a value, never both.
                fields |= {"delta": None, "value": f"{number}.50", "event_id": f"id{number}"}
            return kind(**fields)
        if kind == SubmitResult | ShardboardError:
            return self.of(SubmitResult)
        if shape.is_metadata:
            return {"replay": f"text{number}", "laps": [number, 1.5, None]}
        if shape.is_map:
            key = number if get_args(kind)[0] is int else f"key{number}"
            return {} if self._sparse else {key: self.of(shape.item)}
        if shape.is_list:
            items = [] if self._sparse else [self.of(shape.item)]
            return tuple(items) if get_origin(kind) is tuple else items
        if get_origin(kind) is Literal:
            return get_args(kind)[-1]
        if kind in (Number, Score, Decimal):
            return f"{number}.50" if kind == Number and self._in_request else Decimal(f"{number}.50")
        time = datetime(2026, 10, 10, microsecond=number, tzinfo=UTC)
        return {
            bool: not self._sparse,
            int: number,
            float: number + 0.5,
            str: f"text{number}",
            datetime: time,
        }[kind]

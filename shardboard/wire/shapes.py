"""Takes type annotations apart, for the protobuf codec here and the coordinator's JSON codec."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from msgspec import NODEFAULT, Struct, structs


class Shape(NamedTuple):
    """An annotation such as `Annotated[int | None, note]`, in its parts."""

    type: Any
    is_optional: bool
    notes: tuple[Any, ...]

    @property
    def is_struct(self) -> bool:
        return isinstance(self.type, type) and issubclass(self.type, Struct)

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) in (list, tuple, Iterable, Sequence)

    @property
    def is_map(self) -> bool:
        return get_origin(self.type) in (dict, Mapping) and not self.is_metadata

    @property
    def is_metadata(self) -> bool:
        """A JSON object of any content, which travels as one text and not as a map."""
        return self.type in (dict[str, Any], Mapping[str, Any])

    @property
    def item(self) -> Any:
        """The annotation of a list's items, or of a map's values."""
        return get_args(self.type)[1 if self.is_map else 0]


def shape_of(annotation: Any) -> Shape:
    bare, *notes = get_args(annotation) if get_origin(annotation) is Annotated else (annotation,)
    members = get_args(bare) if get_origin(bare) in (Union, UnionType) else (bare,)
    present = [member for member in members if member not in (None, NoneType)]
    return Shape(reduce(or_, present) if present else None, len(present) < len(members), tuple(notes))


def field_types(struct: type[Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in structs.fields(struct)}


def field_defaults(struct: type[Struct]) -> dict[str, Any]:
    return {field.name: field.default for field in structs.fields(struct) if field.default is not NODEFAULT}


def property_types(struct: type[Struct]) -> dict[str, Any]:
    """Properties, such as a standing's `label`, are sent for the sake of callers in other languages."""
    members = (member for base in struct.__mro__ for member in vars(base).items())
    return {
        name: get_type_hints(member.fget)["return"]
        for name, member in members
        if isinstance(member, property)
    }

"""The gRPC API. A definition's file is pinned too, since generated code is imported by the file's name."""

import pkgutil
from importlib import import_module

from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

import shardboard.v1
from tests.release.facts import fact


def describe():
    for module in sorted(found.name for found in pkgutil.iter_modules(shardboard.v1.__path__)):
        if module.endswith("_pb2"):
            descriptor = import_module(f"shardboard.v1.{module}").DESCRIPTOR
            yield from of_file(FileDescriptorProto.FromString(descriptor.serialized_pb))


def of_file(file):
    def short(name):
        return name.removeprefix(f".{file.package}.")

    def of_enum(name, enum, *traits):
        yield fact(name, "enum", *traits)
        yield from (fact(f"{name} {value.name}", f"number {value.number}") for value in enum.value)

    def of_message(name, message, *traits):
        yield fact(name, "map-entry" if message.options.map_entry else "message", *traits)
        for field in message.field:
            kind = short(field.type_name) or FieldDescriptorProto.Type.Name(field.type)[5:].lower()
            if field.proto3_optional:
                label = "optional"
            elif field.HasField("oneof_index"):
                label = f"oneof {message.oneof_decl[field.oneof_index].name}"
            else:
                label = "repeated" if field.label == field.LABEL_REPEATED else "singular"
            yield fact(f"{name} {field.name}", f"number {field.number}", label, f"type {kind}")
        for nested in message.nested_type:
            yield from of_message(f"{name}.{nested.name}", nested)
        for enum in message.enum_type:
            yield from of_enum(f"{name}.{enum.name}", enum)

    options = (f"{field.name} {value}" for field, value in file.options.ListFields())
    yield fact(file.name, f"package {file.package}", f"syntax {file.syntax}", *options)
    place = f"in {file.name.rpartition('/')[2]}"
    for service in file.service:
        yield fact(service.name, "service", place)
        for method in service.method:
            yield fact(
                f"{service.name} {method.name}",
                f"request {'stream ' * method.client_streaming}{short(method.input_type)}",
                f"response {'stream ' * method.server_streaming}{short(method.output_type)}",
            )
    for message in file.message_type:
        yield from of_message(message.name, message, place)
    for enum in file.enum_type:
        yield from of_enum(enum.name, enum, place)

"""Pairs each declared operation with its RPC. The clients and the server both convert through these."""

from collections.abc import AsyncGenerator, Callable
from functools import cache
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from shardboard.errors import InvalidArgumentError
from shardboard.operations.declaration import Arguments, Signature, declaration_of
from shardboard.types import Mode, Progress
from shardboard.v1 import contests_pb2, leaderboards_pb2, types_pb2
from shardboard.wire.codec import Fields, enum_converter, message_converter

SERVICES = (
    leaderboards_pb2.DESCRIPTOR.services_by_name["Leaderboards"],
    contests_pb2.DESCRIPTOR.services_by_name["Contests"],
)
METHODS: dict[str, Any] = {method.name: method for service in SERVICES for method in service.methods}
"""No name is in both services."""

MODE = enum_converter(Mode, types_pb2.Mode.DESCRIPTOR)
PROGRESS = message_converter(Progress, types_pb2.Progress.DESCRIPTOR)

Parameters = ParamSpec("Parameters")
Request = TypeVar("Request", bound=Message)


class Rpc:
    """`result` converts a response, or each response of a stream, or the `result` field of a job's last."""

    def __init__(self, name: str, signature: Signature) -> None:
        if name not in METHODS:
            raise TypeError(f"no .proto file has the RPC {name}; if you have added it, run `make stubs`")
        method, result = METHODS[name], signature.result
        self.name = name
        self.request_type: Any = GetMessageClass(method.input_type)
        self.response_type: Any = GetMessageClass(method.output_type)
        self.is_stream = get_origin(result) is AsyncGenerator
        if method.client_streaming or method.server_streaming != (self.is_stream or signature.is_job):
            raise TypeError(f"{name} and its operation disagree on whether it is a stream")
        response = method.output_type
        if signature.is_job:
            response = response.fields_by_name["result"].message_type
        self.arguments = Fields(
            signature.types, method.input_type, in_request=True, defaults=signature.defaults
        )
        self.result = message_converter(get_args(result)[0] if self.is_stream else result, response)

    def write_request(self, arguments: Arguments) -> Any:
        return build_request(lambda: self.request_type(**self.arguments.write(arguments)))

    def write_response(self, result: object) -> Any:
        return self.response_type(**self.result.write(result))


@cache
def rpc_of(method: Any) -> Rpc:
    """The RPC of a declared method, such as `Operations.top`."""
    declared = declaration_of(method)
    return Rpc(declared.rpc or "", declared.signature)


def build_request(
    make: Callable[Parameters, Request], /, *args: Parameters.args, **fields: Parameters.kwargs
) -> Request:
    """The coordinator checks a request's values, but protobuf refuses those that it cannot carry."""
    try:
        return make(*args, **fields)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"an argument has the wrong type or size: {error!s:.200}") from None

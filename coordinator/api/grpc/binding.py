"""Gives every RPC a handler: the one that is written out for it, or else one made from its declaration."""

from functools import partial
from typing import Any, NamedTuple

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from coordinator.api.calls import MethodOf, check_batch_size, declared_calls
from coordinator.api.grpc import boards, contests
from coordinator.api.grpc.streams import Call, Handler, report_job
from shardboard.operations.declaration import Operation, snake_case
from shardboard.wire.rpcs import METHODS, rpc_of


class Binding(NamedTuple):
    """All that a server must know to answer one RPC. `name` is its label in the metrics."""

    name: str
    descriptor: Any
    request_type: type[Message]
    response_type: type[Message]
    handler: Handler
    is_public: bool = False
    """A public call needs no key and no place among `max_calls`, and is left out of the metrics."""
    is_endless: bool = False
    """A drain does not wait for an endless call."""

    @property
    def path(self) -> bytes:
        return f"/{self.descriptor.containing_service.full_name}/{self.descriptor.name}".encode()


def bind_method(method: Any, handler: Handler) -> Binding:
    request, response = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
    is_endless = method.name == "WatchTop"
    return Binding(snake_case(method.name), method, request, response, handler, is_endless=is_endless)


def _declared_handler(operation: Operation, method_of: MethodOf) -> Handler:
    rpc = rpc_of(operation.method)
    lists = [field.name for field in rpc.request_type.DESCRIPTOR.fields if field.is_repeated]

    async def handle(call: Call, request: Any) -> Any:
        for name in lists:
            check_batch_size(len(getattr(request, name)))
        method, arguments = method_of(call.operations), rpc.arguments.read(request)
        if operation.signature.is_job:
            return await report_job(call, partial(method, **arguments), rpc)
        return rpc.write_response(await method(**arguments))

    return handle


def _bind() -> dict[str, Binding]:
    declared = {op.rpc: _declared_handler(op, method_of) for op, method_of in declared_calls() if op.rpc}
    handlers = declared | boards.HANDLERS | contests.HANDLERS
    if unpaired := handlers.keys() ^ METHODS.keys():
        raise TypeError(
            f"each RPC needs both a .proto entry and a declaration or handler: {sorted(unpaired)}"
        )
    return {name: bind_method(method, handlers[name]) for name, method in METHODS.items()}


BINDINGS = _bind()
"""By the name of the RPC."""

"""The standard services of health and reflection, which anyone may call."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from grpc_health.v1 import health_pb2  # type: ignore[import-untyped]
from grpc_reflection.v1alpha import reflection, reflection_pb2  # type: ignore[import-untyped]

from coordinator import Coordinator
from coordinator.api.calls import public_error
from coordinator.api.grpc.binding import Binding, bind_method
from coordinator.api.grpc.streams import Call, Handler
from coordinator.api.tasks import fail_at_shutdown
from coordinator.base import metrics
from shardboard.errors import NotFoundError
from shardboard.wire import SERVICE
from shardboard.wire.rpcs import SERVICES

_CONTESTS = "shardboard.v1.Contests"
_HEALTH_INTERVAL_S = 1.0
_HEALTH = health_pb2.DESCRIPTOR.services_by_name["Health"]
_REFLECTION = reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"]
_Response = health_pb2.HealthCheckResponse


class Health:
    def __init__(self) -> None:
        self._is_serving = dict.fromkeys(("", SERVICE, _CONTESTS), True)
        self._changed = asyncio.Event()

    async def follow(self, coordinator: Coordinator) -> None:
        while True:
            try:
                await coordinator.check_ready()
                is_ready = True
            except Exception as error:
                public_error(error, "health")
                is_ready = False
            metrics.READY.set(is_ready)
            self._set(SERVICE, is_ready)
            self._set(_CONTESTS, is_ready or await coordinator.contests.is_ready())  # contests need no Redis
            await asyncio.sleep(_HEALTH_INTERVAL_S)

    def shut_down(self) -> None:
        for name in self._is_serving:
            self._set(name, False)

    def _set(self, name: str, is_serving: bool) -> None:
        if is_serving != self._is_serving[name]:
            self._is_serving[name] = is_serving
            self._changed.set()
            self._changed = asyncio.Event()

    def _status(self, name: str) -> Any:
        if name not in self._is_serving:
            return _Response(status=_Response.SERVICE_UNKNOWN)
        return _Response(status=_Response.SERVING if self._is_serving[name] else _Response.NOT_SERVING)

    async def check(self, _: Call, request: Any) -> Any:
        if request.service not in self._is_serving:
            raise NotFoundError(f"there is no service {request.service!r:.80}")
        return self._status(request.service)

    async def list(self, _: Call, request: Any) -> Any:
        return health_pb2.HealthListResponse(statuses={name: self._status(name) for name in self._is_serving})

    async def watch(self, call: Call, request: Any) -> None:
        told = None
        while True:
            if (status := self._status(request.service)) != told:
                await call.write(told := status)
            elif call.draining.is_set():
                await fail_at_shutdown(call.draining)
            else:
                await self._changed.wait()


async def _reflect(call: Call, requests: AsyncIterator[Any]) -> None:
    names = [service.full_name for service in (*SERVICES, _HEALTH, _REFLECTION)]
    async for response in reflection.aio.ReflectionServicer(names).ServerReflectionInfo(requests, None):
        await call.write(response)


def standard_bindings(health: Health) -> list[Binding]:
    handlers: dict[str, Handler] = {"Check": health.check, "List": health.list, "Watch": health.watch}
    handlers["ServerReflectionInfo"] = _reflect
    methods = {method.name: method for method in (*_HEALTH.methods, *_REFLECTION.methods)}
    return [
        bind_method(methods[name], handler)._replace(
            is_public=True, is_endless=methods[name].server_streaming
        )
        for name, handler in handlers.items()
    ]

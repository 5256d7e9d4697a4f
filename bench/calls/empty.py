"""A grpc.aio server whose one handler does nothing. Its CPU time for a call is the yardstick of a machine.

Its argument is the address to listen on.
"""

import asyncio
import sys
from typing import Any

import grpc


async def _answer(request: bytes, context: Any) -> bytes:
    return request


async def _serve(address: str) -> None:
    handlers: Any = {"Rank": grpc.unary_unary_rpc_method_handler(_answer)}
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler("shardboard.v1.Leaderboards", handlers)]
    )
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(_serve(sys.argv[1]))

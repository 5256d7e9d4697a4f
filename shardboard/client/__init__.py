"""The asyncio client and the blocking client."""

from shardboard.client.asynchronous import AsyncClient
from shardboard.client.blocking import Client

__all__ = ["AsyncClient", "Client"]

"""Plain commands to a Redis that holds a user's own data, and none of Shardboard's."""

from typing import Any, NamedTuple

from redis.crc import key_slot
from redis.exceptions import AskError, MovedError

from shardboard.errors import FailedPreconditionError, InvalidArgumentError
from sharding.link import Link, RedisUnavailableError
from sharding.node import Command, cause_of

_MAX_REDIRECTS = 5


class Reply(NamedTuple):
    value: Any
    node: str
    """The address of the node that answered. A scan's cursor means nothing to any other node."""


class OutsideRedis(Link):
    """Takes every form of `redis_url`: standalone, cluster or Sentinel. Close it with `aclose`."""

    def __init__(self, url: str, timeout_s: float, option: str) -> None:
        """Errors name the `option` that the URL came from, and never quote the URL."""
        try:
            super().__init__(url, timeout_s)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(str(error).replace("redis_url", option)) from None

    async def call(self, key: bytes, *command: str | bytes | int) -> Reply:
        """Runs a command on the node that holds `key`. Only a redirect makes it send the command again."""
        slot, reply = key_slot(key), None
        for _ in range(_MAX_REDIRECTS):
            if self.owner(slot) is None or isinstance(reply, MovedError):
                await self.discover()
            node = self._destination(slot, reply)
            asking: list[Command] = [("ASKING",)] if type(reply) is AskError else []
            *_, reply = await self._exchange(node, [*asking, command])
            assert node is not None
            if not isinstance(reply, Exception):
                return Reply(reply, node.address)
            if not isinstance(reply, AskError):  # MovedError is one too
                raise FailedPreconditionError(
                    f"Redis at {node.address} refused {command[0]!s}: {cause_of(reply)}"
                )
        raise RedisUnavailableError("the nodes of the Redis cluster disagree about which of them holds a key")

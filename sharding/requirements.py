"""Whether a node that answers can also run the scripts, and if not, what it lacks."""

import re
from importlib.resources import files

from redis.exceptions import MasterDownError, NoPermissionError, ReadOnlyError, ResponseError

from sharding.node import NodeConnections, is_refusal

_OLDEST_VERSION = (7, 0)
_KEY_PATTERN = "sb1:*"
_PROBE = (files("sharding") / "lua" / "permissions.lua").read_bytes()

# One example of each command that runs a script, or that a script calls.
EXAMPLES = (
    "EVAL script 1 {key}",
    "EVALSHA sha 1 {key}",
    "DEL {key}",
    "EXISTS {key}",
    "UNLINK {key}",
    "HDEL {key} field",
    "HEXISTS {key} field",
    "HGET {key} field",
    "HGETALL {key}",
    "HINCRBY {key} field 1",
    "HKEYS {key}",
    "HMGET {key} field",
    "HSET {key} field 1",
    "ZADD {key} 1 member",
    "ZCARD {key}",
    "ZCOUNT {key} 0 1",
    "ZMSCORE {key} member",
    "ZRANGE {key} 0 1",
    "ZREM {key} member",
    "ZREMRANGEBYRANK {key} 0 1",
)
_CHECKS = [example.format(key="sb1:{tag}id:0:state") for example in EXAMPLES]


def version_of(info: dict[str, str]) -> tuple[int, ...]:
    """The major and minor version, or nothing. Valkey reports the Redis that it is compatible with."""
    return tuple(map(int, re.findall(r"\d+", info.get("redis_version", ""))[:2]))


async def unmet_requirement(primary: NodeConnections) -> str | None:
    """A phrase that follows "Redis", and holds no address or user name. Raises if the node is away."""
    (reply,) = await primary.exchange([("EVAL", _PROBE, 0, *_CHECKS)])
    if isinstance(reply, ResponseError):
        return await _explain(primary, reply)
    if len(reply) == len(_CHECKS):
        return f"does not let this user read and write the keys {_KEY_PATTERN}"
    return f"does not let this user run {b', '.join(reply).decode()}" if reply else None


async def _explain(primary: NodeConnections, error: ResponseError) -> str | None:
    if isinstance(error, ReadOnlyError | MasterDownError):
        return "is a read-only replica"
    info = await primary.info()
    if info.get("redis_mode", info.get("server_mode")) == "sentinel":
        return "is a sentinel, which needs a redis+sentinel:// URL"
    version, needed = version_of(info), "scripts need {}.{} or later".format(*_OLDEST_VERSION)
    if version and version < _OLDEST_VERSION:
        return f"is version {info['redis_version']}, and {needed}"
    if "Error compiling script" in str(error):
        return f"is too old: {needed}"
    if isinstance(error, NoPermissionError):
        return "does not let this user run EVAL"
    # Other errors, such as BUSY or NOREPLICAS, pass by themselves or still let reads through.
    return "has EVAL turned off" if is_refusal(error) else None

"""Asks sentinels where the primary is, as Redis's "Sentinel client spec" describes."""

from collections.abc import Callable
from typing import Any

from redis.exceptions import RedisError

from sharding.node import NODE_FAULTS, NodeConnections, cause_of

_UNUSABLE = {b"s_down", b"disconnected"}


class Sentinels:
    def __init__(
        self, members: list[NodeConnections], service: str, node_at: Callable[[str, int], NodeConnections]
    ) -> None:
        self.members = members
        self._service = service
        self._node_at = node_at
        self._last: tuple[NodeConnections, list[NodeConnections]] | None = None

    async def locate(self) -> tuple[NodeConnections, list[NodeConnections]]:
        """The primary and its replicas. A sentinel can be out of date, so the node has to confirm it."""
        failure: Exception = RedisError("no sentinel answers")
        rejected: set[NodeConnections] = set()
        for sentinel in list(self.members):
            try:
                primary, replicas = await self.ask(sentinel)
            except NODE_FAULTS as fault:
                if not rejected:
                    failure = type(fault)(f"the sentinel at {sentinel.address}: {cause_of(fault)}")
                # The others go first from now on, which saves waiting for this one.
                self.members.sort(key=lambda member: member is sentinel)
                continue
            if primary not in rejected:
                try:
                    await _confirm(primary)
                except NODE_FAULTS as fault:
                    rejected.add(primary)
                    failure = type(fault)(f"the primary at {primary.address}: {cause_of(fault)}")
                else:
                    self._last = primary, replicas
                    return self._last
        if self._last and not rejected:
            # With every sentinel away there is no failover, so the last primary goes on serving.
            await _confirm(self._last[0])
            return self._last
        raise failure

    async def ask(self, sentinel: NodeConnections) -> tuple[NodeConnections, list[NodeConnections]]:
        address, listed = await sentinel.exchange(
            [("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service), ("SENTINEL", "REPLICAS", self._service)]
        )
        if isinstance(address, RedisError):
            raise address
        if address is None:
            raise RedisError(f"it monitors no service named {self._service!r}")
        primary = self._node_at(address[0].decode(), int(address[1]))
        replicas = self._usable(listed) if isinstance(listed, list) else []
        # During a failover, the new primary is still listed among the replicas.
        return primary, [replica for replica in replicas if replica is not primary]

    def _usable(self, listed: list[Any]) -> list[NodeConnections]:
        records = (dict(zip(fields[::2], fields[1::2], strict=True)) for fields in listed)
        return [
            self._node_at(record[b"ip"].decode(), int(record[b"port"]))
            for record in records
            if _UNUSABLE.isdisjoint(record[b"flags"].split(b","))
        ]


async def _confirm(primary: NodeConnections) -> None:
    # INFO tells the role as ROLE does, and needs no further permission.
    if (await primary.info("replication")).get("role") == "slave":
        raise RedisError("it is a replica now")

"""Looks for what will cause an outage or a rebuild later, and for what is wrong now."""

import asyncio
from collections import Counter
from collections.abc import Iterator

from coordinator.context import Context
from coordinator.state import BoardState
from coordinator.vitals import LEVEL_STATES, shard_state, skew
from shardboard.errors import FailedPreconditionError
from shardboard.types import Finding
from sharding.capacity import node_info
from sharding.layouts import open_layout
from sharding.link import Link, RedisUnavailableError
from sharding.shards import Shards

_FULL = 0.9
_MAX_SKEW = 1.5
# A replica reports its position once a second, so it always looks a second's writes behind.
_SETTLE_S = 1.5
_MAX_NAMED = 5


def _error(check: str, message: str) -> Finding:
    return Finding(check=check, severity="error", message=message)


def _warning(check: str, message: str) -> Finding:
    return Finding(check=check, severity="warning", message=message)


async def examine(context: Context) -> list[Finding]:
    """Errors come first. Lag is what is still missing, a moment later, of what was written by now."""
    link = context.link
    boards = [state for state in await context.ledger.read(lambda s: s.boards()) if not state.deleted]
    try:
        await link.discover()
    except RedisUnavailableError as fault:
        return [_error("reachable", str(fault))]
    nodes = [*link.primaries, *link.replicas]
    before = await asyncio.gather(*map(node_info, nodes))
    await asyncio.sleep(_SETTLE_S)
    after = await asyncio.gather(*map(node_info, nodes))
    findings: list[Finding] = []
    for node, earlier, info in zip(nodes, before, after, strict=True):
        if not (earlier and info):
            findings.append(_error("reachable", f"Redis at {node.address} does not answer"))
            continue
        findings += _memory_findings(node.address, info)
        if info["role"] == "master":
            findings += _replica_findings(node.address, int(earlier["master_repl_offset"]), info)
    for state in boards:
        findings += await _board_findings(link, state)
    return sorted(findings, key=lambda finding: finding.severity != "error")


def _memory_findings(address: str, info: dict[str, str]) -> Iterator[Finding]:
    policy, used, limit = info["maxmemory_policy"], int(info["used_memory"]), int(info["maxmemory"])
    if policy != "noeviction":
        problem = f"Redis at {address} has maxmemory-policy {policy}, which can drop a whole shard"
        if policy.startswith("volatile"):
            yield _warning("eviction", f"{problem} that is given a TTL: set noeviction")
        elif limit:
            yield _error("eviction", f"{problem}: set noeviction")
        else:
            yield _warning("eviction", f"{problem} once maxmemory is set: set noeviction")
    if limit and used > _FULL * limit:
        finding = _error if used >= limit else _warning
        yield finding(
            "memory", f"Redis at {address} uses {used / limit:.0%} of maxmemory: add memory or nodes"
        )


def _replica_findings(address: str, written: int, info: dict[str, str]) -> Iterator[Finding]:
    count = int(info["connected_slaves"])
    if not count:
        yield _warning("replicas", f"the primary {address} has no replica, so losing it means a rebuild")
    for index in range(count):
        replica = dict(field.split("=", 1) for field in info.get(f"slave{index}", "").split(",") if field)
        if replica and (replica["state"] != "online" or int(replica["offset"]) < written):
            behind = int(info["master_repl_offset"]) - int(replica["offset"])
            name = f"{replica['ip']}:{replica['port']}"
            yield _warning("replica-lag", f"the replica {name} is {behind:,} bytes behind {address}")


async def _board_findings(link: Link, state: BoardState) -> list[Finding]:
    name, findings = f"board {state.name!r}", []
    if view := state.view:
        name = f"the view {view.label} of {name}"
    try:
        layout = open_layout(Shards(link, state.active), state.active, state.heads, None)
    except FailedPreconditionError as refusal:
        return [_error("format", f"{name}: {refusal}")]
    outcomes = await layout.probe()
    states = enumerate(map(shard_state, outcomes))
    if unwell := [f"{shard} is {what}" for shard, what in states if what not in LEVEL_STATES]:
        count, some = f"{len(unwell)} of {len(outcomes)}", ", ".join(unwell[:_MAX_NAMED])
        findings.append(_error("lag", f"{name} has {count} shards not level with the ledger: {some}"))
    held = Counter(map(link.owner, layout.shards.slots))
    spread = [held[node] for node in link.primaries]
    if max(spread) - min(spread) > 1:
        counts = ", ".join(map(str, spread))
        advice = "`shardboard rebuild` spreads them anew"
        findings.append(_warning("placement", f"{name} has {counts} shards on the primaries: {advice}"))
    if (ratio := skew(layout, outcomes)) > _MAX_SKEW:
        findings.append(_warning("skew", f"{name} has a shard of {ratio:.1f} times the mean: rebalance it"))
    return findings

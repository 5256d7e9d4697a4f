"""Looks for what will cause an outage or a rebuild later, and for what is wrong now."""

from collections import Counter

from coordinator.base import clock
from coordinator.context import Context
from coordinator.ledger import Ledger
from coordinator.model.state import BoardState
from coordinator.upkeep.findings import error, warning
from coordinator.upkeep.redis_checks import examine_nodes
from coordinator.upkeep.vitals import LEVEL_STATES, shard_state, skew
from shardboard.errors import FailedPreconditionError
from shardboard.types import Finding
from sharding.layouts import open_layout
from sharding.link import Link, RedisUnavailableError
from sharding.shards import Shards

_MAX_SKEW = 1.5
_MAX_NAMED = 5
_CLOCK_WARNING_S = 30 * 86_400


async def examine(context: Context) -> list[Finding]:
    """Errors come first. Lag is what is still missing, a moment later, of what was written by now."""
    link = context.link
    boards = [state for state in await context.ledger.read(lambda s: s.boards()) if not state.deleted]
    findings = await _ledger_findings(context.ledger)
    for state in boards:
        if not state.view and (problem := state.rules.clock_warning(clock.now(), _CLOCK_WARNING_S)):
            findings.append(warning("max-time", f"board {state.name!r}: {problem}"))
    try:
        findings += await examine_nodes(link)
    except RedisUnavailableError as fault:
        return [error("reachable", str(fault)), *findings]
    for state in boards:
        findings += await _board_findings(link, state)
    return sorted(findings, key=lambda finding: finding.severity != "error")


async def _ledger_findings(ledger: Ledger) -> list[Finding]:
    findings = []
    if not await ledger.disk.has_room():
        findings.append(error("disk", "the ledger's disk is full, so writes fail: free or add space"))
    if snapshot := await ledger.old_snapshot():
        findings.append(warning("snapshot", f"{snapshot}: commits get slower until it ends"))
    return findings


async def _board_findings(link: Link, state: BoardState) -> list[Finding]:
    name, findings = f"board {state.name!r}", []
    if view := state.view:
        name = f"the view {view.label} of {name}"
    try:
        layout = open_layout(Shards(link, state.active), state.active, state.heads, None)
    except FailedPreconditionError as refusal:
        return [error("format", f"{name}: {refusal}")]
    outcomes = await layout.probe()
    states = enumerate(map(shard_state, outcomes))
    if unwell := [f"{shard} is {what}" for shard, what in states if what not in LEVEL_STATES]:
        count, some = f"{len(unwell)} of {len(outcomes)}", ", ".join(unwell[:_MAX_NAMED])
        findings.append(error("lag", f"{name} has {count} shards not level with the ledger: {some}"))
    held = Counter(map(link.owner, layout.shards.slots))
    spread = [held[node] for node in link.primaries]
    if max(spread) - min(spread) > 1:
        counts = ", ".join(map(str, spread))
        advice = "`shardboard rebuild` spreads them anew"
        findings.append(warning("placement", f"{name} has {counts} shards on the primaries: {advice}"))
    if (ratio := skew(layout, outcomes)) > _MAX_SKEW:
        findings.append(warning("skew", f"{name} has a shard of {ratio:.1f} times the mean: rebalance it"))
    return findings

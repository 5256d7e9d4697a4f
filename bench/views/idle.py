"""What a coordinator and Redis spend while nobody calls them."""

import asyncio

from bench.journal import Journal
from bench.stack import Stack


async def measure_idle_boards(stack: Stack, count: int, seconds: float, journal: Journal) -> None:
    """Each board has just had a write and a read, so the coordinator counts it as in use."""
    before = await idle_cost(stack, seconds)
    boards = [await stack.create_board() for _ in range(count)]
    for board in boards:
        await stack.client.submit(board, "ada", value=1)
        await stack.client.rank(board, "ada")
    after = await idle_cost(stack, seconds)
    lines = f"{shown(after)}: with {count:,} boards", f"{shown(before)}: with none"
    journal.add("boards just used", {"with": after, "without": before}, *lines)


def shown(idle: dict[str, float]) -> str:
    return f"{idle['redis_commands_per_s']:,.0f} Redis commands/s, {idle['coordinator_cores']:.1%} of a core"


async def idle_cost(stack: Stack, seconds: float) -> dict[str, float]:
    def spent() -> tuple[int, float]:
        commands = sum(info["total_commands_processed"] for info in stack.redis_info("stats"))
        return commands, stack.usage().coordinator_cpu_s

    await asyncio.sleep(seconds / 2)
    commands, cpu_s = spent()
    await asyncio.sleep(2 * seconds)
    commands_after, cpu_after_s = spent()
    return {
        "redis_commands_per_s": (commands_after - commands) / (2 * seconds),
        "coordinator_cores": (cpu_after_s - cpu_s) / (2 * seconds),
    }

"""The rows of `compare` that move a whole board: import, memory and rebuild."""

from pathlib import Path
from time import perf_counter

import pyarrow as pa
from pyarrow import csv

from bench.arena import SHARDS, Arena
from bench.load import load, settle
from bench.population import id_array
from bench.programs import run_program
from bench.ratios import Target
from bench.sending import BATCHES
from bench.subject import Subject

_PIPE = f"redis-cli --pipe of the same ZADDs into {SHARDS} bare sets, one pipe for each node"
UNIT = f"players/s, {BATCHES}"
MEMORY = "growth of Redis's used_memory, hash board"
REBUILD = "rebuild in place from the ledger, with the freeing of the old shards"


async def ordered_import(arena: Arena) -> None:
    await _import(arena, "import", shuffled=False)


async def shuffled_import(arena: Arena) -> None:
    await _import(arena, "import-shuffled", shuffled=True)


async def memory(arena: Arena) -> None:
    """An import that has run has reported this already."""
    if "memory" not in arena.journal.results:
        subject = await arena.empty_board()
        _, bare_bytes = await arena.pipe_bare_sets(await arena.sets_beside(subject.board), shuffled=False)
        before_bytes = await arena.stored_bytes()
        await load(arena.stack.client, subject.board, arena.population)
        await settle(arena.stack.client, subject.board)
        board_bytes = await arena.stored_bytes() - before_bytes
        await subject.verify()
        arena.loaded.append(subject)
        _report_memory(arena, [board_bytes], [bare_bytes])


async def rebuild(arena: Arena) -> None:
    subject, players = await arena.board(), arena.population.size
    sets = await arena.sets_beside(subject.board)
    ours, theirs = [], []
    for _ in range(arena.options.bulk_rounds):
        pipe_s, _ = await arena.pipe_bare_sets(sets, shuffled=False)
        theirs.append(players / pipe_s)
        ours.append(await rebuild_per_s(subject))
    arena.report("rebuild", (REBUILD, ours), (_PIPE, theirs), UNIT, Target("at least", 0.7))


async def rebuild_per_s(subject: Subject) -> float:
    started = perf_counter()
    await subject.stack.client.rebuild(subject.board, in_place=True)
    per_s = subject.population.size / (perf_counter() - started)
    await subject.verify()
    await settle(subject.stack.client, subject.board)
    return per_s


async def timed_import(arena: Arena, subject: Subject, file: Path) -> tuple[float, int]:
    """Runs the stack's own `import` command. Returns players a second, and the bytes that Redis grew by."""
    stack = arena.stack
    before_bytes, started = await arena.stored_bytes(), perf_counter()
    command = "import", subject.board, str(file), "--address", stack.address
    await run_program(*stack.program, *command, temporary=stack.folder)
    per_s = arena.population.size / (perf_counter() - started)
    await settle(stack.client, subject.board)
    added_bytes = await arena.stored_bytes() - before_bytes
    await subject.verify()
    return per_s, added_bytes


def import_work(*, shuffled: bool) -> str:
    return f"`shardboard import` of a CSV in {'random' if shuffled else 'id'} order, from start to exit"


async def _import(arena: Arena, name: str, *, shuffled: bool) -> None:
    stack, players = arena.stack, arena.population.size
    file = write_csv(arena, shuffled=shuffled)
    ours, theirs, board_bytes, bare_bytes = [], [], [], []
    for remaining in reversed(range(arena.options.bulk_rounds)):
        subject = await arena.empty_board()
        pipe_s, added = await arena.pipe_bare_sets(await arena.sets_beside(subject.board), shuffled=shuffled)
        theirs.append(players / pipe_s)
        bare_bytes.append(added)

        per_s, added = await timed_import(arena, subject, file)
        ours.append(per_s)
        board_bytes.append(added)
        if remaining:
            await stack.delete_board(subject.board)
        else:
            arena.loaded.append(subject)
    file.unlink()
    work = import_work(shuffled=shuffled)
    arena.report(name, (work, ours), (_PIPE, theirs), UNIT, Target("at least", 0.4))
    if "memory" in arena.options.only and "memory" not in arena.journal.results:
        _report_memory(arena, board_bytes, bare_bytes)


def _report_memory(arena: Arena, board_bytes: list[int], bare_bytes: list[int]) -> None:
    players = arena.population.size
    arena.report(
        "memory",
        (MEMORY, [total / players for total in board_bytes]),
        (f"the same members in {SHARDS} bare sets", [total / players for total in bare_bytes]),
        "bytes/player",
        Target("at most", 1.05),
    )


def write_csv(arena: Arena, *, shuffled: bool) -> Path:
    path = arena.stack.folder / "players.csv"
    schema = pa.schema({"player_id": pa.string(), "score": pa.int64()})
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for indexes in arena.batches(shuffled=shuffled):
            writer.write(pa.record_batch([id_array(indexes), arena.population.scores(indexes)], schema))
    return path

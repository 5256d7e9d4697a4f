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
from bench.serving import SHARDBOARD

_PIPE = f"redis-cli --pipe of the same ZADDs into {SHARDS} bare sets, one pipe for each node"
_UNIT = "players/s"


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
        started = perf_counter()
        await arena.stack.client.rebuild(subject.board, in_place=True)
        ours.append(players / (perf_counter() - started))
        await subject.verify()
        await settle(arena.stack.client, subject.board)
    work = "rebuild in place from the ledger, with the freeing of the old shards"
    arena.report("rebuild", (work, ours), (_PIPE, theirs), _UNIT, Target("at least", 0.7))


async def _import(arena: Arena, name: str, *, shuffled: bool) -> None:
    stack, players = arena.stack, arena.population.size
    file = _write_csv(arena, shuffled=shuffled)
    ours, theirs, board_bytes, bare_bytes = [], [], [], []
    for remaining in reversed(range(arena.options.bulk_rounds)):
        subject = await arena.empty_board()
        pipe_s, added = await arena.pipe_bare_sets(await arena.sets_beside(subject.board), shuffled=shuffled)
        theirs.append(players / pipe_s)
        bare_bytes.append(added)

        before_bytes, started = await arena.stored_bytes(), perf_counter()
        command = "import", subject.board, str(file), "--address", stack.address
        await run_program(*SHARDBOARD, *command, temporary=stack.folder)
        ours.append(players / (perf_counter() - started))
        await settle(stack.client, subject.board)
        board_bytes.append(await arena.stored_bytes() - before_bytes)
        await subject.verify()
        if remaining:
            await stack.delete_board(subject.board)
        else:
            arena.loaded.append(subject)
    file.unlink()
    work = f"`shardboard import` of a CSV in {'random' if shuffled else 'id'} order, from start to exit"
    arena.report(name, (work, ours), (_PIPE, theirs), _UNIT, Target("at least", 0.4))
    if "memory" in arena.options.only and "memory" not in arena.journal.results:
        _report_memory(arena, board_bytes, bare_bytes)


def _report_memory(arena: Arena, board_bytes: list[int], bare_bytes: list[int]) -> None:
    players = arena.population.size
    arena.report(
        "memory",
        ("growth of Redis's used_memory, hash board", [total / players for total in board_bytes]),
        (f"the same members in {SHARDS} bare sets", [total / players for total in bare_bytes]),
        "bytes/player",
        Target("at most", 1.05),
    )


def _write_csv(arena: Arena, *, shuffled: bool) -> Path:
    path = arena.stack.folder / "players.csv"
    schema = pa.schema({"player_id": pa.string(), "score": pa.int64()})
    with csv.CSVWriter(path, schema, write_options=csv.WriteOptions(quoting_style="none")) as writer:
        for indexes in arena.batches(shuffled=shuffled):
            writer.write(pa.record_batch([id_array(indexes), arena.population.scores(indexes)], schema))
    return path

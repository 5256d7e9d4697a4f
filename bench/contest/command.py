"""The command: its options, and the processes and files that a run needs."""

import shutil
import socket
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal

import psutil
import typer

from bench.contest.increments import SortedSets
from bench.contest.memory import HostMemory
from bench.contest.run import MatchRun
from bench.contest.world import World
from bench.counts import format_bytes, parse_count
from bench.journal import Journal
from bench.machine import describe_machine, redis_name
from bench.measure import run_benchmark
from bench.options import Directory, JsonFile
from bench.serving import ServeProcess
from bench.stack import PATIENT
from coordinator.cli.common import CommandError, UsageError
from coordinator.local import LocalCluster
from coordinator.local.postgres import LocalPostgres

_MIN_TEAMS = 200
# Guesses, for each team and for each entry, with which to refuse a run that will not fit.
_MEMORY_BYTES, _DISK_BYTES, _BASELINE_BYTES = 70, 80, 100


def contest_command(
    teams: Annotated[str, typer.Option(metavar="COUNT", help="Such as 300k or 30M.")] = "300k",
    entries: Annotated[
        str | None, typer.Option(metavar="COUNT", help="Default: 10 for every 3 teams.")
    ] = None,
    largest: Annotated[
        str | None, typer.Option(metavar="COUNT", help="Entries in the largest contest. Default: 1 in 20.")
    ] = None,
    versions: Annotated[int, typer.Option(min=2, help="How many points vectors to publish.")] = 5,
    verify: Annotated[bool, typer.Option("--verify", help="Check samples against a plain scorer.")] = False,
    baseline: Annotated[bool, typer.Option("--baseline", help="Apply each ball with ZINCRBYs too.")] = False,
    ledger: Annotated[
        Literal["sqlite", "postgresql"], typer.Option(help="A local one is started.")
    ] = "sqlite",
    workers: Annotated[int, typer.Option(min=1, help="The coordinator's processes.")] = 1,
    limits: Annotated[
        bool, typer.Option("--limits", help="Give each team an owner, and each contest a capacity and a cap.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same match.")] = 0,
    directory: Directory = None,
    json_file: JsonFile = None,
) -> None:
    """Load a fantasy match, time each version of its standings, and settle it."""
    team_count = parse_count(teams)
    entry_count = team_count * 10 // 3 if entries is None else parse_count(entries)
    sizes = {
        "teams": team_count,
        "entries": entry_count,
        "largest": min(entry_count // 20, team_count) if largest is None else parse_count(largest),
    }
    if team_count < _MIN_TEAMS or not 2 <= sizes["largest"] <= min(team_count, entry_count):
        raise UsageError(
            f"give at least {_MIN_TEAMS} teams, and a largest contest from 2 to the teams and entries"
        )
    options = {"versions": versions, "verify": verify, "baseline": baseline, "ledger": ledger, "seed": seed}
    options |= {"workers": workers, "limits": limits}
    journal = Journal(json_file, "contest", sizes | options)
    with ExitStack() as exits:
        if directory:
            directory.mkdir(parents=True, exist_ok=True)
        folder = Path(
            exits.enter_context(TemporaryDirectory(prefix="shardboard-bench-", dir=directory))
        ).absolute()
        _check_room(folder, team_count + entry_count, baseline=baseline)
        world, sets, redis = World(**sizes, seed=seed), None, ("no Redis", 0)
        if baseline:
            cluster = exits.enter_context(LocalCluster(folder))
            sets = SortedSets(cluster, world, folder)
            redis = redis_name(sets.server_info), len(cluster.addresses)
        journal.describe(describe_machine(*redis, folder))
        # Contests need no Redis, so the coordinator is given a port that nothing listens on.
        unused = exits.enter_context(socket.socket())
        unused.bind(("127.0.0.1", 0))
        settings = PATIENT | {"redis_url": f"redis://127.0.0.1:{unused.getsockname()[1]}"}
        postgres = exits.enter_context(LocalPostgres()) if ledger == "postgresql" else None
        settings["ledger_url"] = postgres.url() if postgres else f"sqlite:///{folder / 'ledger.db'}"
        settings["contest_dir"] = str(shared := folder / "shared")
        server = ServeProcess(folder / "coordinator.log", settings, workers=workers)
        match = MatchRun(world, server, HostMemory(server, workers, shared), journal, verify=verify)
        run_benchmark(match.run(versions, sets, limits=limits))
        size = sum(file.stat().st_size for file in folder.glob("ledger.db*"))
        if postgres:
            ((size,),) = postgres.execute("SELECT pg_database_size(current_database())")
        journal.add("ledger", size, f"{format_bytes(size)} on disk")
    journal.finish(checked=verify)


def _check_room(folder: Path, items: int, *, baseline: bool) -> None:
    for what, each, free in (
        ("memory", _MEMORY_BYTES, psutil.virtual_memory().available),
        ("disk", _DISK_BYTES, shutil.disk_usage(folder).free),
    ):
        if (needed := items * (each + baseline * _BASELINE_BYTES)) > free:
            raise CommandError(
                f"this run needs about {format_bytes(needed)} of {what}, and {format_bytes(free)} is free"
            )

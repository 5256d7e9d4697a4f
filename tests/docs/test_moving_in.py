"""Follows the guide to moving in, with its own code, while other threads write."""

import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from operator import ge
from pathlib import Path

import pytest

from coordinator.local import LocalCluster
from tests.coordinator.cli.stack import Dev, environment, eventually
from tests.docs.blocks import ROOT, blocks_of
from tests.docs.reader import compiled

PLAYERS = 3_000


@contextmanager
def writing(*writers):
    """Each writer has a thread, and writes many times both before the block and after it."""
    stop, counts = threading.Event(), [0] * len(writers)

    def keep_writing(at):
        rng = random.Random(at)
        while not stop.wait(0.02):
            # Half the writes are for three players, so that threads often write one player at once.
            writers[at](f"u{rng.randrange(rng.choice([3, PLAYERS + 1000]))}", rng.randint(-50, 50))
            counts[at] += 1

    def await_more_writes():
        goals = [count + 15 for count in counts]
        eventually(lambda: all(map(ge, counts, goals)) or any(thread.done() for thread in threads))

    with ThreadPoolExecutor(len(writers)) as pool:
        threads = [pool.submit(keep_writing, at) for at in range(len(writers))]
        try:
            await_more_writes()
            yield
            await_more_writes()
        finally:
            stop.set()
    for thread in threads:
        thread.result()


@pytest.mark.timeout(900)  # Each command starts an interpreter.
def test_the_guide_ends_with_no_difference(tmp_path, monkeypatch):
    create, write_both, load, diff, copy_again, write_deltas, add_gaps, refill = blocks_of(
        ROOT / "docs/guides/moving-in.md"
    )
    guide = {}

    def follow(*blocks):
        for block in blocks:
            if block.language == "python":
                exec(compiled(block), guide)
            else:
                # The test mends only what is certain, so it has no need to wait for lagging writes.
                code = block.code.replace("--json", "--json --wait 0")
                subprocess.run(["bash", "-e", "-c", code], env=shell, check=True)

    def in_redis():
        return {player.decode(): score for player, score in old.zrange("lb", 0, -1, withscores=True)}

    def on_board():
        return {entry.player_id: entry.score for entries in client.export("game") for entry in entries}

    def delta(player, points):
        guide["write_to_both"](player, "ZINCRBY", "lb", points, player)

    def value(player, points):
        guide["write_to_both"](player, "ZADD", "lb", points, player)

    def best(player, points):
        guide["write_to_both"](player, "ZADD", "lb", "GT", points, player)

    with ExitStack() as stack:
        source = stack.enter_context(LocalCluster(tmp_path / "old", primaries=0))
        dev = stack.enter_context(Dev(tmp_path / "data"))
        variables = {"OLD_REDIS": f"{source.url}?socket_timeout=120", "SHARDBOARD_ADDRESS": dev.address}
        shell = environment(
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", **variables
        )
        monkeypatch.setattr(os, "environ", shell)
        monkeypatch.chdir(tmp_path)

        follow(create, write_both)
        old, client = stack.enter_context(guide["old"]), stack.enter_context(guide["client"])
        client = guide["client"] = client.with_timeout(120)
        old.zadd("lb", {f"u{n}": 1000 + n for n in range(PLAYERS)} | {"crashed": 1, "removed": 2})
        with writing(delta, delta, value, best):
            follow(load)
        assert on_board() == in_redis()

        old.zincrby("lb", 5, "crashed")
        old.zrem("lb", "removed")
        with writing(delta, delta, value, best):
            follow(diff, copy_again)
        assert on_board() == in_redis()

        follow(write_deltas)
        with writing(delta, guide["add_points"]):
            old.zincrby("lb", 5, "crashed")
        follow(diff)
        with writing(guide["add_points"], guide["add_points"]):
            follow(add_gaps)
        assert on_board() == (scores := in_redis())
        assert scores["crashed"] == 11
        assert dev.text("diff", "game", "--from-redis", source.url, "--key", "lb").startswith("No difference")

        old.unlink("lb")
        follow(refill)
        assert in_redis() == scores

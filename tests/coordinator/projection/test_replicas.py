"""Reads from replicas, and replicas that fall behind."""

import os
import signal
from contextlib import contextmanager

import pytest

from coordinator.local import LocalCluster
from tests.support.boards import BOARD, add_points, filled
from tests.support.faults import tuned
from tests.support.model import assert_agrees, eventually
from tests.support.nodes import command, info


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A primary and its replica."""
    with LocalCluster(tmp_path_factory.mktemp("pair"), primaries=1, replicas=1) as cluster:
        yield cluster


@pytest.fixture
async def api(settings, pair):
    async with tuned(settings, redis_url=pair.url, replica_reads=True, redis_timeout_s=1) as coordinator:
        # Redis lists a replica only once it has gossiped some progress.
        pair.nodes[0].command("SET", "progress", 1)

        async def knows_the_replica():
            return len((await coordinator.status()).nodes) == 2

        await eventually(knows_the_replica)
        yield coordinator


@contextmanager
def stopped(node):
    os.kill(node.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(node.pid, signal.SIGCONT)


@contextmanager
def cut_off(primary, replica):
    """The replica answers, but hears nothing new."""
    replica.command("CONFIG", "SET", "masterauth", "wrong", "masteruser", "nobody")
    primary.command("CLIENT", "KILL", "TYPE", "replica")
    try:
        yield
    finally:
        replica.command("CONFIG", "SET", "masterauth", "", "masteruser", "")
        replica.wait_until("sync", lambda n: n.command("INFO", "replication")["master_link_status"] == "up")


def counts_made(address):
    return int(
        info(address, "commandstats").get("cmdstat_zcount", "calls=0").split(",")[0].removeprefix("calls=")
    )


async def test_replicas_do_the_counting_and_the_answers_are_exact(api, pair, layout):
    scores = await filled(api, layout)
    await assert_agrees(api, BOARD, scores)
    pair.nodes[0].command("CONFIG", "RESETSTAT")
    command(pair.addresses[1], "CONFIG", "RESETSTAT")
    await api.rank(BOARD, "p1", mode="exact")
    assert [bool(counts_made(address)) for address in pair.addresses] == [False, True]


async def test_a_replica_that_is_behind_is_passed_over(api, pair, layout):
    scores = await filled(api, layout)
    with cut_off(*pair.nodes):
        await add_points(api, scores, seed=1)
        await assert_agrees(api, BOARD, scores)
        assert {finding.check for finding in await api.doctor()} == {"replicas"}


async def test_a_replica_that_hangs_is_passed_over_and_flagged(api, pair):
    scores = await filled(api, "hash")
    with stopped(pair.nodes[1]):
        await add_points(api, scores, seed=1)
        await assert_agrees(api, BOARD, scores)
        assert {finding.check for finding in await api.doctor()} == {"reachable", "replica-lag"}

    async def is_well():
        return await api.doctor() == []

    await eventually(is_well)

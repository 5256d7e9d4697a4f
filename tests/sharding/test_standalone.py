"""One server that is demoted, restricted, too old, or behind a managed service's proxy."""

import logging
import re
from pathlib import Path

import pytest

import sharding
from coordinator.local import LocalCluster
from coordinator.upkeep import redis_checks
from shardboard import UnavailableError
from sharding.link import Link
from sharding.requirements import EXAMPLES
from tests.sharding.proxy import Proxy
from tests.sharding.test_link import append
from tests.support.boards import BOARD, add_points, filled
from tests.support.faults import tuned
from tests.support.model import assert_agrees
from tests.support.nodes import command, info
from tests.support.server import until


@pytest.fixture(autouse=True)
def quick_look(monkeypatch):
    monkeypatch.setattr(redis_checks, "_SETTLE_S", 0)


@pytest.fixture
def node(tmp_path):
    with LocalCluster(tmp_path / "first", primaries=0, config={"repl-diskless-sync-delay": "0"}) as server:
        yield server.addresses[0]


@pytest.fixture
def successor(tmp_path):
    with LocalCluster(tmp_path / "second", primaries=0) as server:
        yield server.addresses[0]


def connected(settings, url):
    return tuned(settings, redis_url=url, read_patience_s=20, redis_timeout_s=20)


async def findings(api, check):
    return [(f.severity, f.message) for f in await api.doctor() if f.check == check]


async def assert_unready(api, problem):
    with pytest.raises(UnavailableError) as caught:
        await api.check_ready()
    assert str(caught.value) == f"Redis {problem}"
    ((severity, message),) = await findings(api, "scripts")
    assert severity == "error"
    assert re.fullmatch(rf"Redis at [\d.:]+ {re.escape(problem)}", message)


@pytest.mark.parametrize("serves_stale_data", ["yes", "no"])
async def test_writes_follow_an_endpoint_to_the_new_primary(settings, node, successor, serves_stale_data):
    async with Proxy(node) as endpoint, connected(settings, endpoint.url) as api:
        scores = await filled(api, "hash")
        command(successor, "REPLICAOF", *node.split(":"))
        await until(lambda: info(successor, "replication")["master_link_status"] == "up")
        command(successor, "REPLICAOF", "NO", "ONE")
        endpoint.target = successor
        command(node, "CONFIG", "SET", "replica-serve-stale-data", serves_stale_data)
        command(node, "REPLICAOF", *successor.split(":"))
        assert all(result.visible for result in await add_points(api, scores, seed=1))
        await assert_agrees(api, BOARD, scores)
        await api.check_ready()


async def test_the_call_that_meets_a_demotion_is_resent_once(node, successor):
    async with Proxy(node) as endpoint:
        link = Link(endpoint.url, timeout_s=20)
        try:
            await link.run([append("a", b"old")])
            command(node, "REPLICAOF", *successor.split(":"))
            (refused,) = await link.run([append("a", b"1")])
            assert "ReadOnlyError" in str(refused)
            assert len(endpoint.connections) == 2
            await link.discover()
            endpoint.target = successor
            assert await link.run([append("a", b"1")]) == [b"1"]
        finally:
            await link.aclose()


async def test_a_replica_is_not_ready_until_it_is_promoted(settings, node, successor):
    async with connected(settings, f"redis://{node}") as api:
        command(node, "REPLICAOF", *successor.split(":"))
        await assert_unready(api, "is a read-only replica")
        command(node, "REPLICAOF", "NO", "ONE")
        await api.check_ready()


@pytest.mark.parametrize(
    ("rules", "problem"),
    [
        ("-@scripting", "run EVAL"),
        ("-evalsha", "run EVALSHA"),
        ("-zadd -unlink", "run UNLINK, ZADD"),
        ("resetkeys ~other:*", "read and write the keys sb1:*"),
    ],
)
async def test_a_missing_permission_is_named_and_logged_once(settings, node, caplog, rules, problem):
    command(node, "ACL", "SETUSER", "game", "on", ">hunter2", "~*", "+@all", *rules.split())
    async with connected(settings, f"redis://game:hunter2@{node}") as api:
        for _ in range(2):
            await assert_unready(api, f"does not let this user {problem}")
        command(node, "ACL", "SETUSER", "game", "~*", "+@all")
        await api.check_ready()
    (logged,) = [record for record in caplog.records if record.message == "not ready"]
    assert logged.cause == f"Redis at {node} does not let this user {problem}"


@pytest.mark.parametrize(
    ("name", "problem"), [("EVAL", "has EVAL turned off"), ("UNLINK", "does not let this user run UNLINK")]
)
async def test_a_command_that_is_renamed_away_is_named(settings, tmp_path, name, problem):
    with LocalCluster(tmp_path, primaries=0, config={f"rename-command {name}": "hidden"}) as server:
        async with connected(settings, server.url) as api:
            await assert_unready(api, problem)


async def test_a_password_is_not_repeated_by_a_server_that_lacks_auth(settings, tmp_path):
    with LocalCluster(tmp_path, primaries=0, config={"rename-command AUTH": "hidden"}) as server:
        async with connected(settings, f"redis://:hunter2@{server.addresses[0]}") as api:
            ((_, message),) = await findings(api, "reachable")
    assert message.endswith("unknown command 'AUTH'")


async def test_a_wrong_password_is_named(settings, node, caplog):
    async with connected(settings, f"redis://game:hunter2@{node}") as api:
        with caplog.at_level(logging.DEBUG), pytest.raises(UnavailableError) as caught:
            await api.check_ready()
    assert str(caught.value) == "Redis refuses the user or password"
    assert "hunter2" not in str([vars(record) for record in caplog.records])


def test_every_command_of_the_scripts_has_its_permission_checked():
    sources = "".join(path.read_text() for path in Path(sharding.__file__).parent.glob("lua/*.lua"))
    called = set(re.findall(r"call[(,] ?'([A-Z]+)'", sources))
    assert called | {"EVAL", "EVALSHA"} == {example.split()[0] for example in EXAMPLES}


async def test_an_old_version_is_named(settings, node):
    def as_redis_6(words, reply):
        if words[0] == b"EVAL":  # Redis 6.2.6 gives this reply to a script that starts with a shebang.
            return Exception(
                "ERR Error compiling script (new function): user_script:1: unexpected symbol near '#'"
            )
        if words[0] == b"INFO":
            return re.sub(rb"redis_version:\S+", b"redis_version:6.2.6", reply)
        return reply

    async with Proxy(node, as_redis_6) as old, connected(settings, old.url) as api:
        await assert_unready(api, "is version 6.2.6, and scripts need 7.0 or later")


@pytest.mark.parametrize("setting", ["maxmemory", "min-replicas-to-write"])
async def test_a_server_that_only_refuses_writes_for_now_is_ready(settings, node, setting):
    command(node, "CONFIG", "SET", setting, 1)
    async with connected(settings, f"redis://{node}") as api:
        await api.check_ready()
        assert await findings(api, "scripts") == []


async def test_a_cluster_that_hides_its_slots_is_not_taken_for_one_server(settings, tmp_path):
    with LocalCluster(tmp_path, primaries=1) as cluster:
        command(cluster.addresses[0], "ACL", "SETUSER", "default", "-cluster")
        async with connected(settings, cluster.url) as api:
            with pytest.raises(UnavailableError, match=r"^Redis does not let this user run CLUSTER SLOTS$"):
                await api.check_ready()


@pytest.mark.parametrize(
    ("refusal", "hidden"),
    [
        ("ERR command is not allowed", rb"maxmemory"),
        ("ERR unknown command 'CLUSTER'", rb"maxmemory_policy|used_memory|redis_version|master_repl_offset"),
        ("NOPERM this user has no permissions to run the 'cluster|slots' command", rb"\w+"),
        ("ERR command is not allowed", None),
    ],
)
async def test_a_managed_server_may_refuse_cluster_and_hide_any_of_info(settings, node, refusal, hidden):
    def managed(words, reply):
        if words[0] == b"INFO" and hidden:
            return re.sub(rb"(?m)^(%b):.*\n" % hidden, b"", reply)
        return Exception(refusal) if words[0] in (b"CLUSTER", b"CONFIG", b"CLIENT", b"INFO") else reply

    async with Proxy(node, managed) as service, connected(settings, service.url) as api:
        await api.check_ready()
        scores = await filled(api, "hash")
        await api.reshard(BOARD, layout="range")
        await assert_agrees(api, BOARD, scores)
        assert [described.reachable for described in (await api.status()).nodes] == [True]
        assert {(f.check, f.severity) for f in await api.doctor() if f.check != "replicas"} == {
            ("info", "warning")
        }

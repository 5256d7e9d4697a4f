"""A primary, a replica and three sentinels. All speak only TLS, and each kind has its own password."""

import logging
import re
from contextlib import closing, suppress
from pathlib import Path

import pytest
import redis
import trustme

from coordinator.local.group import ProcessGroup
from coordinator.local.ports import free_ports
from coordinator.local.programs import find_redis_server
from coordinator.upkeep import redis_checks
from shardboard import UnavailableError
from tests.sharding.test_secured_redis import documented_rules
from tests.support.boards import BOARD, add_points, filled
from tests.support.faults import tuned
from tests.support.model import assert_agrees, eventually

# A busy machine can put a sentinel in its TILT mode, in which it does nothing for 30 s.
PATIENCE_S = 180
PAGE = (Path(__file__).parents[2] / "docs/operating/operations.md").read_text()
SENTINEL_RULES = re.search(r"ACL SETUSER watcher on >PASSWORD (.+)", PAGE)[1]


class Deployment:
    def __init__(self, folder, group):
        self._folder, self._group, self._processes = folder, group, {}
        self.primary, self.replica, *self.sentinels = free_ports(5)
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "own.pem")
        hosts = ",".join(f"localhost:{port}" for port in self.sentinels)
        self.url = (
            f"rediss+sentinel://shardboard:node-hunter2@{hosts}/main?ssl_ca_certs={folder}/ca.pem"
            "&sentinel_username=watcher&sentinel_password=sentinel-hunter2"
        )

    async def start(self):
        user = f"user shardboard on >node-hunter2 {' '.join(documented_rules())}"
        node = ['save ""', "masterauth admin", "repl-diskless-sync-delay 0", user]
        await self._spawn(self.primary, node)
        await self._spawn(self.replica, [*node, f"replicaof 127.0.0.1 {self.primary}"])
        await self.until(lambda: self.ask(self.replica, "INFO")["master_link_status"] == "up")
        sentinel = [
            f"sentinel monitor main 127.0.0.1 {self.primary} 2",
            "sentinel auth-pass main admin",
            "sentinel failover-timeout main 5000",
            f"user watcher on >sentinel-hunter2 {SENTINEL_RULES}",
        ]
        for port in self.sentinels:
            await self._spawn(port, sentinel, "--sentinel")
        for port in self.sentinels:
            await self.until(lambda port=port: self._can_promote(port))

    def is_replicated(self):
        written = self.ask(self.primary, "INFO")["master_repl_offset"]
        return self.ask(self.replica, "INFO")["slave_repl_offset"] >= written

    def _can_promote(self, port):
        replicas = self.ask(port, "SENTINEL", "REPLICAS", "main")
        return any("ok" in fields and "slave" in fields for fields in replicas)

    async def _spawn(self, port, lines, *flags):
        (home := self._folder / str(port)).mkdir()
        common = [
            "bind 127.0.0.1",
            "port 0",
            f"tls-port {port}",
            "tls-replication yes",
            "tls-auth-clients no",
        ]
        files = {"cert": "own", "key": "own", "ca-cert": "ca"}
        common += [f"tls-{kind}-file {self._folder}/{name}.pem" for kind, name in files.items()]
        (home / "redis.conf").write_text("\n".join([*common, "requirepass admin", *lines, ""]))
        command = [find_redis_server(), home / "redis.conf", *flags]
        self._processes[port] = self._group.spawn(command, cwd=home, log=home / "log")
        await self.until(lambda: self.ask(port, "PING"))

    def ask(self, port, *words):
        tls = {"ssl": True, "ssl_ca_certs": str(self._folder / "ca.pem")}
        options = {"password": "admin", "protocol": 2, "decode_responses": True, "retry": None}
        with redis.Redis("localhost", port, socket_timeout=60, **tls, **options) as client:
            return client.execute_command(*words)

    async def until(self, condition):
        async def holds():
            with suppress(redis.RedisError):
                return bool(condition())
            return False

        await eventually(holds, PATIENCE_S)

    def kill(self, *ports):
        for port in ports or self._processes:
            self._processes[port].kill()
            self._processes[port].wait()


@pytest.fixture
async def deployment(tmp_path, monkeypatch):
    monkeypatch.setattr(redis_checks, "_SETTLE_S", 0)
    with closing(ProcessGroup()) as group:
        running = Deployment(tmp_path, group)
        try:
            await running.start()
            yield running
        finally:
            running.kill()


def connected(settings, url, **changes):
    return tuned(settings, redis_url=url, read_patience_s=20, redis_timeout_s=20, **changes)


async def roles(api):
    return {int(node.address.split(":")[1]): node.role for node in (await api.status()).nodes}


async def test_writes_follow_a_failover_after_the_primary_and_a_sentinel_die(settings, deployment, caplog):
    first, *others = deployment.sentinels
    for port in others:
        await deployment.until(
            lambda port=port: len(deployment.ask(port, "SENTINEL", "SENTINELS", "main")) == 2
        )
    caplog.set_level(logging.DEBUG)
    async with connected(settings, deployment.url) as api:
        scores = await filled(api, "hash")
        assert await roles(api) == {deployment.primary: "primary", deployment.replica: "replica"}
        deployment.kill(deployment.primary, first)
        for port in others:
            deployment.ask(port, "SENTINEL", "SET", "main", "down-after-milliseconds", 1500)

        async def is_written():
            return all(result.visible for result in await add_points(api, scores, seed=1))

        await eventually(is_written, PATIENCE_S)
        await assert_agrees(api, BOARD, scores)
        await api.check_ready()
        assert (await roles(api))[deployment.replica] == "primary"
        findings = await api.doctor()
    assert [f"localhost:{first}" in f.message for f in findings if f.check == "sentinels"] == [True]
    assert "hunter2" not in str([findings, *map(vars, caplog.records)])


async def test_a_sentinel_that_names_a_demoted_primary_is_passed_over(settings, deployment):
    stale, informed, third = deployment.sentinels
    async with connected(settings, deployment.url) as api:
        scores = await filled(api, "hash")
        await deployment.until(deployment.is_replicated)
        deployment.kill(third)
        deployment.ask(informed, "SENTINEL", "REMOVE", "main")
        deployment.ask(deployment.replica, "REPLICAOF", "NO", "ONE")
        deployment.ask(deployment.primary, "REPLICAOF", "127.0.0.1", deployment.replica)
        deployment.ask(informed, "SENTINEL", "MONITOR", "main", "127.0.0.1", deployment.replica, 2)

        assert all(result.visible for result in await add_points(api, scores, seed=1))
        await assert_agrees(api, BOARD, scores)
        assert (await roles(api))[deployment.replica] == "primary"
    assert deployment.ask(stale, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")[1] == str(deployment.primary)


async def test_the_primary_and_its_replica_serve_on_when_every_sentinel_is_gone(settings, deployment):
    async with connected(settings, deployment.url, replica_reads=True) as api:
        scores = await filled(api, "hash")
        deployment.kill(*deployment.sentinels)
        await api.check_ready()
        assert all(result.visible for result in await add_points(api, scores, seed=1))
        await assert_agrees(api, BOARD, scores)
        assert [f.severity for f in await api.doctor() if f.check == "sentinels"] == ["warning"] * 3
    assert "cmdstat_eval" in deployment.ask(deployment.replica, "INFO", "commandstats")


async def test_a_mistake_in_the_url_is_named_without_a_password(settings, deployment):
    url = deployment.url
    plain = f"rediss://:admin@localhost:{deployment.sentinels[0]}?{url.partition('?')[2].partition('&')[0]}"
    mistakes = {
        url.replace("/main?", "/other?"): "monitors no service named 'other'",
        url.replace("sentinel-hunter2", "hunter2"): "refuses the user or password: the sentinel at",
        url.replace("node-hunter2", "hunter2"): "refuses the user or password: the primary at",
        url.replace("ssl_ca_certs", "client_name"): "certificate verify failed",
        plain: "is a sentinel, which needs a redis+sentinel:// URL",
    }
    for mistaken, cause in mistakes.items():
        async with connected(settings, mistaken) as api:
            with pytest.raises(UnavailableError, match=r"^Redis \D+$"):
                await api.check_ready()
            findings = str(await api.doctor())
        assert cause in findings.replace("\\", "")
        assert "hunter2" not in findings

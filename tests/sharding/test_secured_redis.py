"""A cluster that speaks only TLS, and knows only the ACL user of docs/operating/access.md."""

import logging
import re
from pathlib import Path

import pytest

from coordinator import Coordinator
from coordinator.local import LocalCluster
from coordinator.local.ports import free_ports
from shardboard import InvalidArgumentError, UnavailableError
from sharding.losses import LossDetector
from tests.support.model import assert_agrees, load, population

PASSWORD = "hunter2"


def documented_rules():
    page = (Path(__file__).parents[2] / "docs/operating/access.md").read_text()
    return re.search(r"ACL SETUSER shardboard on >PASSWORD ([^`]+)```", page)[1].split()


@pytest.fixture
def secured_url(tmp_path, pem):
    with LocalCluster(tmp_path, primaries=2) as cluster:
        ports = free_ports(2)
        files = ["tls-cert-file", str(pem["cert"]), "tls-key-file", str(pem["key"])]
        for node, port in zip(cluster.nodes, ports, strict=True):
            node.command("CONFIG", "SET", *files, "tls-auth-clients", "no", "tls-port", port)
            # The nodes go on talking among themselves in plain text, and send clients to the TLS ports.
            node.command("CONFIG", "SET", "cluster-announce-tls-port", port, "cluster-announce-port", port)
            node.command("ACL", "SETUSER", "shardboard", "on", f">{PASSWORD}", *documented_rules())
            node.command("ACL", "SETUSER", "default", "off")
        yield f"rediss://shardboard:{PASSWORD}@127.0.0.1:{ports[0]}?ssl_ca_certs={pem['ca']}"


async def test_the_documented_user_can_do_everything_a_coordinator_does(settings, secured_url):
    scores = population(2_000)
    async with Coordinator(
        settings.model_copy(update={"redis_url": secured_url, "read_patience_s": 20})
    ) as api:
        await api.create_board("b", layout="tiered", shards=4, exact_top=5_000)
        await load(api, "b", scores)
        for layout in ("tiered", "range", "hash"):
            await api.reshard("b", layout=layout, shards=3)
            assert await api.remove("b", scores.popitem()[0])
            await api.rebuild("b", in_place=True)
            await assert_agrees(api, "b", scores)
            assert (await api.verify("b")).ok
        status, findings = await api.status(), await api.doctor()
        losses = LossDetector(api._context.link)
        await losses.look()
    assert all(sample.identity and sample.keys > 0 for sample in losses._samples.values())
    assert [node.reachable for node in status.nodes] == [True, True]
    assert {finding.check for finding in findings} == {"replicas"}
    assert PASSWORD not in repr((status, findings, settings))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (PASSWORD, "wronger2", "invalid username-password"),
        ("?ssl_ca_certs=", "?client_name=", "certificate verify failed"),
        (PASSWORD, "hun@ter2", "%40"),
        (PASSWORD, "hun/ter2", "%2F"),
    ],
)
async def test_a_refusal_names_its_cause_and_not_the_password(settings, secured_url, caplog, old, new, cause):
    async def ask_for_status():
        async with Coordinator(
            settings.model_copy(update={"redis_url": secured_url.replace(old, new)})
        ) as api:
            await api.status()

    with (
        caplog.at_level(logging.DEBUG),
        pytest.raises((UnavailableError, InvalidArgumentError), match=cause) as caught,
    ):
        await ask_for_status()
    assert "er2" not in str(caught.value) + caplog.text

"""A TLS cluster whose nodes announce IP addresses."""

from contextlib import aclosing

import pytest
import trustme

from coordinator.local import LocalCluster
from coordinator.local.ports import free_ports
from sharding.link import Link, RedisUnavailableError
from tests.sharding.test_link import append
from tests.support.server import until

AUTHORITY = trustme.CA()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("named"), primaries=2) as running:
        yield running


async def write_to_both(cluster, folder, second_name, announced="", second_authority=AUTHORITY):
    """The URL names localhost, and so does the first node's certificate."""
    AUTHORITY.cert_pem.write_to_path(folder / "ca.pem")
    certificates = AUTHORITY.issue_cert("localhost"), second_authority.issue_cert(second_name)
    ports, (first, second) = free_ports(2), cluster.nodes
    for node, certificate, port in zip(cluster.nodes, certificates, ports, strict=True):
        certificate.private_key_and_cert_chain_pem.write_to_path(path := folder / f"{port}.pem")
        files = ["tls-cert-file", str(path), "tls-key-file", str(path)]
        node.command("CONFIG", "SET", *files, "tls-auth-clients", "no", "tls-port", port)
        # Redis 7.0 announces the second setting, as the nodes talk among themselves in plain text.
        node.command("CONFIG", "SET", "cluster-announce-tls-port", port, "cluster-announce-port", port)
        node.command("FLUSHALL")
    second.command("CONFIG", "SET", "cluster-announce-hostname", announced)

    async with aclosing(Link(f"rediss://localhost:{ports[0]}?ssl_ca_certs={folder}/ca.pem", 20)) as link:

        async def has_heard_from_the_second():
            await link.discover()
            is_named = announced in first.command("CLUSTER", "NODES")
            return is_named and {node.address for node in link.primaries} == {f"127.0.0.1:{p}" for p in ports}

        await until(has_heard_from_the_second)
        await link.discover()
        return await link.run([append("b", b"1"), append("a", b"2")])


@pytest.mark.parametrize(
    ("name", "announced"), [("localhost", ""), ("127.0.0.1", ""), ("second.test", "second.test")]
)
async def test_the_urls_host_the_address_or_an_announced_name_will_do(cluster, tmp_path, name, announced):
    assert await write_to_both(cluster, tmp_path, name, announced) == [b"1", b"2"]


@pytest.mark.parametrize(("name", "authority"), [("other.test", AUTHORITY), ("localhost", trustme.CA())])
async def test_another_name_or_authority_is_refused(cluster, tmp_path, name, authority):
    served, refused = await write_to_both(cluster, tmp_path, name, second_authority=authority)
    assert (served, type(refused)) == (b"1", RedisUnavailableError)
    assert "certificate verify failed" in str(refused)

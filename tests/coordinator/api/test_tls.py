"""TLS on both ports."""

import asyncio
import ssl

import httpx
import pytest

from coordinator.api.server import Server
from shardboard import AsyncClient, Client, FailedPreconditionError, UnavailableError
from tests.coordinator.cli.stack import shardboard
from tests.support.keys import add_key


@pytest.fixture
def settings(settings, pem, keys_file):
    files = {"tls_cert_file": pem["cert"], "tls_key_file": pem["key"], "keys_file": keys_file}
    return settings.model_copy(update=files)


@pytest.fixture
def secret(keys_file):
    return add_key(keys_file, "k", "read", "write", "admin")


async def test_both_clients_the_command_line_and_https_work(secret, server, pem):
    address, options = f"grpcs://{server.grpc_address}", {"api_key": secret, "ca_file": pem["ca"]}
    async with AsyncClient(address, **options) as client:
        await client.create_board("b", shards=1)
    with Client(address, **options) as blocking:
        await asyncio.to_thread(blocking.submit, "b", "ann", delta=2)
    variables = {"SHARDBOARD_API_KEY": f"{secret}\n", "SHARDBOARD_CA_FILE": str(pem["ca"])}
    done = await asyncio.to_thread(
        shardboard, "submit", "b", "ann", "--delta", 3, "--address", address, **variables
    )
    assert done.returncode == 0, done.stderr

    async with httpx.AsyncClient(
        verify=ssl.create_default_context(cafile=pem["ca"]), trust_env=False
    ) as https:
        url = f"https://{server.http_address}/v1/boards/b/players/ann"
        assert (await https.get(url, headers={"authorization": f"Bearer {secret}"})).json()["score"] == 5


@pytest.mark.parametrize("scheme", ["", "grpcs://"])
async def test_a_client_in_plain_text_or_without_the_authority_gets_nowhere(secret, server, scheme):
    async with AsyncClient(scheme + server.grpc_address, api_key=secret) as client:
        with pytest.raises(UnavailableError, match="cannot reach") as caught:
            await client.list_boards()
    assert secret not in str(caught.value)


async def test_plain_http_gets_no_answer(http):
    with pytest.raises(httpx.TransportError):
        await http.get("/healthz")


@pytest.mark.parametrize(("key", "message"), [(None, "needs both"), ("ca", "PEM certificate and its")])
async def test_a_certificate_without_its_key_stops_the_start(coordinator, settings, pem, key, message):
    with pytest.raises(FailedPreconditionError, match=message):
        async with Server(coordinator, settings.model_copy(update={"tls_key_file": pem.get(key)})):
            pass

"""A coordinator behind a real nginx that runs deploy/nginx/shardboard.conf."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from coordinator.api.server import Server
from coordinator.local.ports import free_ports
from shardboard import player_token
from tests.support.http import bearer, body, refusal
from tests.support.players import SECRET
from tests.support.server import calls_answered, until

pytestmark = pytest.mark.usefixtures("two_boards")

CONFIG = Path(__file__).parents[2] / "deploy/nginx/shardboard.conf"
OPEN, GAME = "/v1/boards/open/top", "https://play.example.com"


@pytest.fixture
def settings(settings, player_settings):
    return settings.model_copy(update=player_settings | {"cors_origins": (GAME,)})


@pytest.fixture
def edits():
    return {}


def write_config(folder, edits):
    """What nginx.conf would hold around the file, which gets only its ports and its folder changed."""
    site = CONFIG.read_text()
    for old, new in edits.items():
        assert site.count(old) == 1, old
        site = site.replace(old, new)
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    folders = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""  # or its workers could not enter the folder
    main = f"{user} daemon off; pid {folder}/pid; error_log stderr; events {{}}"
    (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {folders}\n{site} }}")
    return folder / "nginx.conf"


@pytest.fixture
async def edge(coordinator, settings, tmp_path, edits):
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "no nginx found: run `make test`"
    address = f"127.0.0.1:{free_ports(1)[0]}"

    async def is_up():
        assert nginx.poll() is None
        with suppress(httpx.TransportError):
            return await http.get("/")

    async with (
        Server(coordinator, settings) as server,
        httpx.AsyncClient(base_url=f"http://{address}", trust_env=False, timeout=60) as http,
    ):
        here = {"127.0.0.1:7401": server.http_address, "listen 8080": f"listen {address}"}
        config = write_config(tmp_path, here | {"/var/cache": str(tmp_path)} | edits)
        command = [program, "-e", "stderr", "-c", config]
        with await asyncio.to_thread(subprocess.Popen, command) as nginx:
            try:
                await until(is_up)
                yield http
            finally:
                nginx.terminate()


async def from_cache(edge, url, **headers):
    """Asks until nginx answers by itself. An entry lasts a second, which a slow machine may miss."""
    async with asyncio.timeout(60):
        while True:
            before = calls_answered("http", "top")
            response = await edge.get(url, headers=headers)
            if response.headers["x-cache-status"] == "HIT":
                assert calls_answered("http", "top") == before
                return response


async def test_a_public_top_comes_from_the_cache_until_it_has_changed(coordinator, edge):
    async def leader():
        return body(await edge.get(OPEN))["entries"][0]["player_id"] == "cy"

    cached = await from_cache(edge, OPEN)
    assert body(cached)["entries"][0]["player_id"] == "ann"
    assert (await from_cache(edge, OPEN, **{"if-none-match": cached.headers["etag"]})).status_code == 304
    await coordinator.submit("open", "cy", value=99)
    await until(leader)


async def test_each_origin_gets_its_own_headers_from_the_cache(edge):
    for origin, granted in [("https://other.example", None), (GAME, GAME), ("https://other.example", None)]:
        response = await from_cache(edge, OPEN, origin=origin)
        assert response.headers.get("access-control-allow-origin") == granted


async def test_a_player_reads_through_it_and_gets_304(edge):
    token = bearer(player_token(SECRET, "a/b", ["b"]))
    assert body(await edge.get("/v1/boards/b/players/a%2Fb", headers=token))["rank"] == 4
    etag = (await edge.get("/v1/boards/b/top", headers=token)).headers["etag"]
    assert (await edge.get("/v1/boards/b/top", headers=token | {"if-none-match": etag})).status_code == 304
    assert (await edge.get("/metrics")).status_code == 404


CACHE_EVERYTHING = {
    "default off;": "default shardboard;",
    "proxy_cache_lock on;": "proxy_cache_valid any 1h;",
}


@pytest.mark.parametrize("edits", [{}, CACHE_EVERYTHING], ids=["as it is", "caching all that it may"])
async def test_what_one_player_read_is_never_given_to_another_caller(edge):
    token = bearer(player_token(SECRET, "bob", ["b", "open"]))
    for url in ("/v1/boards/b/top", "/v1/boards/b/players/bob", "/v1/boards/open/players/bob?around=1"):
        for _ in range(2):
            assert (await edge.get(url, headers=token)).status_code == 200
            assert refusal(await edge.get(url)) == (401, "UNAUTHENTICATED")

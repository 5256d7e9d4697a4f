"""Pages on other origins, in headless Chromium."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from pydantic import ValidationError

from coordinator import Settings
from coordinator.api.access.gate import Gate
from coordinator.api.server import Server
from shardboard import FailedPreconditionError, player_token
from tests.support.chromium import chromium
from tests.support.players import SECRET

GAME = "https://play.example.com"
PLAY = """async ([api, token]) => {
    const authorization = `Bearer ${token}`;
    const call = (path, options) => fetch(`${api}/v1/boards/${path}`, options).then(
        async (response) => [response.status, response.headers.has("etag")], () => "blocked");
    const headers = { authorization, "content-type": "application/json" };
    return [
        await call("open/top"),
        await call("b/top", { headers: { authorization } }),
        await call("b/top", { headers: { authorization } }),
        await call("b/players/bob?around=1", { headers: { authorization } }),
        await call("b/friends", { method: "POST", headers, body: '{"player_ids": ["bob"]}' }),
        await call("b/players/bob", { method: "DELETE", headers: { authorization } }),
    ];
}"""


@asynccontextmanager
async def site():
    """Gives the origin of a server with an empty page."""

    class EmptyPage(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport
            transports.append(transport)

        def data_received(self, _):
            self.transport.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/html\r\ncontent-length: 0\r\n\r\n")

    transports = []
    async with await asyncio.get_running_loop().create_server(EmptyPage, "127.0.0.1") as server:
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            for transport in transports:
                transport.abort()


@pytest.mark.usefixtures("two_boards")
async def test_a_browser_lets_only_the_allowed_origins_read(coordinator, settings, player_settings):
    async def played(origin, **changes):
        async with (
            Server(coordinator, settings.model_copy(update=player_settings | changes)) as server,
            await browser.new_page() as page,
        ):
            await page.goto(origin)
            return await page.evaluate(PLAY, [f"http://{server.http_address}", token])

    token = player_token(SECRET, "bob", ["b"])
    answers = [[200, True]] * 3 + [[200, False]] * 2 + [[403, False]]
    async with site() as game, site() as stranger, chromium() as browser:
        assert await played(game, cors_origins=(GAME, game)) == answers
        assert await played(stranger, cors_origins=("*",)) == answers
        assert await played(stranger, cors_origins=(GAME, game)) == ["blocked"] * 6
        assert await played(game) == ["blocked"] * 6


class TestWithoutKeys:
    @pytest.fixture
    def settings(self, settings):
        return settings.model_copy(update={"cors_origins": (GAME,)})

    async def test_a_named_origin_may_call_and_every_answer_varies_by_origin(self, http):
        for origin, status, granted in [(GAME, 200, GAME), (f"{GAME}.net", 403, None), (None, 200, None)]:
            response = await http.get("/v1/boards", headers={"origin": origin} if origin else {})
            assert (response.status_code, response.headers["vary"]) == (status, "origin")
            assert response.headers.get("access-control-allow-origin") == granted

    def test_any_origin_is_not_allowed(self, settings):
        with pytest.raises(FailedPreconditionError, match="any web page"):
            Gate(None, settings.model_copy(update={"cors_origins": ("*",)}))


def test_lists_are_read_from_variables(monkeypatch):
    monkeypatch.setenv("SHARDBOARD_CORS_ORIGINS", f"{GAME}, http://[::1]:5173,capacitor://localhost")
    monkeypatch.setenv("SHARDBOARD_PUBLIC_BOARDS", "")
    assert Settings().cors_origins == (GAME, "http://[::1]:5173", "capacitor://localhost")
    assert Settings().public_boards == ()


@pytest.mark.parametrize(
    "origin", [f"{GAME}/", f"{GAME}:443", "play.example.com", "https://*.example.com", "null"]
)
def test_an_origin_that_no_browser_would_send_is_refused(origin):
    with pytest.raises(ValidationError, match="must be like"):
        Settings(cors_origins=[origin])

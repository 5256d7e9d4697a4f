"""ETags, and what a cache is told that it may store."""

import pytest

from coordinator import Coordinator
from coordinator.api.access.gate import Gate
from coordinator.api.http import caching
from coordinator.api.http.binding import Binding
from coordinator.api.server import Server
from shardboard import FailedPreconditionError, Profile
from tests.coordinator.api.http.test_openapi import SCOPES, TOUR
from tests.support.http import bearer, body, refusal
from tests.support.keys import add_key
from tests.support.server import until

TOP, OPEN = "/v1/boards/b/top", "/v1/boards/open/top"
PUBLIC, PRIVATE = "public, max-age=1", "private, no-cache"


@pytest.fixture
def settings(settings, player_settings):
    return settings.model_copy(update=player_settings)


@pytest.fixture
def key(keys_file):
    return bearer(add_key(keys_file, "k", *SCOPES))


@pytest.mark.usefixtures("two_boards")
async def test_an_unchanged_top_gets_304_from_any_coordinator(coordinator, settings, http, key):
    first = await http.get(TOP, headers=key)
    etag = first.headers["etag"]
    assert (await http.get(f"{TOP}?limit=2", headers=key)).headers["etag"] != etag
    async with Coordinator(settings) as second, Server(second, settings) as other:
        for known in (etag, f"W/{etag}", f'"old", {etag}', "*"):
            again = await http.get(
                f"http://{other.http_address}{TOP}", headers=key | {"if-none-match": known}
            )
            assert (again.status_code, again.content) == (304, b"")
            assert (again.headers["etag"], again.headers["cache-control"]) == (etag, PRIVATE)
    assert (await http.get(TOP, headers={"if-none-match": etag})).status_code == 401

    async def has_changed():
        return (await http.get(TOP, headers=key | {"if-none-match": etag})).status_code == 200

    await coordinator.submit("b", "cy", value=99)
    await until(has_changed)
    assert body(await http.get(TOP, headers=key))["entries"][0]["player_id"] == "cy"


@pytest.mark.usefixtures("two_boards")
async def test_only_the_short_cached_top_of_a_public_board_is_open_to_anyone(coordinator, http, key):
    await coordinator.set_profiles("open", {"ann": Profile(name="Ann")})
    for url in (OPEN, f"{OPEN}?limit=100&profiles=true", f"{OPEN}?segment=region=eu&fresh=false"):
        for headers in ({}, key):
            response = await http.get(url, headers=headers)
            assert (response.status_code, response.headers["cache-control"]) == (200, PUBLIC)
    cursor = body(await http.get(f"{OPEN}?limit=1"))["next_cursor"]
    for url in (
        TOP,
        *(f"{OPEN}?{q}" for q in ("limit=101", "fresh=true", "from_rank=1", f"cursor={cursor}")),
    ):
        assert refusal(await http.get(url)) == (401, "UNAUTHENTICATED")
        assert (await http.get(url, headers=key)).headers["cache-control"] == PRIVATE
    for url in ("/v1/boards/open", "/v1/boards/open/players/ann", f"{OPEN}/events"):
        assert refusal(await http.get(url)) == (401, "UNAUTHENTICATED")
    assert refusal(await http.get(OPEN, headers=bearer("revoked"))) == (401, "UNAUTHENTICATED")


async def test_no_other_answer_may_be_stored_by_a_shared_cache(http, key):
    others = [("GET", url, None) for url in ("/", "/nowhere", OPEN, f"{OPEN}?limit=x")] + [("PUT", TOP, None)]
    for method, url, sent in [*others, *TOUR]:
        for headers in ({}, key):
            async with http.stream(method, url, json=sent, headers=headers) as response:
                assert response.headers.get_list("cache-control") in (["no-store"], [PRIVATE]), url


@pytest.mark.usefixtures("two_boards")
async def test_a_cached_page_is_encoded_once_and_few_are_kept(coordinator, http, monkeypatch):
    page, encoded, to_json = await coordinator.top("open"), [], Binding.to_json

    async def cached_top(*_, **__):
        return page

    monkeypatch.setattr(coordinator, "top", cached_top)
    monkeypatch.setattr(Binding, "to_json", lambda *args: encoded.append(1) or to_json(*args))
    monkeypatch.setattr(caching, "MAX_KEPT_BYTES", 10_000)
    assert len({(await http.get(OPEN)).content for _ in range(3)}) == len(encoded) == 1
    for limit in range(1, 21):
        await http.get(f"{OPEN}?limit={limit}")
    await http.get(OPEN)
    assert len(encoded) == 22


def test_a_public_board_with_an_impossible_name_is_reported(settings):
    with pytest.raises(FailedPreconditionError, match="SHARDBOARD_PUBLIC_BOARDS"):
        Gate(None, settings.model_copy(update={"public_boards": ('["global"]',)}))

"""What protects a coordinator that has no keys."""

import pytest

from coordinator.api.access.gate import check_exposure
from shardboard import FailedPreconditionError
from tests.coordinator.cli.stack import failure, shardboard

EVENT = {"player_id": "ann", "value": 1}


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_only_loopback_is_served_unless_there_are_keys_or_it_is_asked_for(settings, keys_file, host):
    with pytest.raises(FailedPreconditionError, match="SHARDBOARD_KEYS_FILE"):
        check_exposure(settings.model_copy(update={"host": host}))
    for remedy in ({"keys_file": keys_file}, {"allow_keyless": True}, {"host": "::1"}, {"host": "localhost"}):
        check_exposure(settings.model_copy(update={"host": host} | remedy))


def test_serve_refuses_before_it_creates_a_ledger(settings, tmp_path):
    done = shardboard("serve", SHARDBOARD_HOST="0.0.0.0", SHARDBOARD_LEDGER_URL=settings.ledger_url)
    assert "could write scores" in failure(done)
    assert not (tmp_path / "ledger.db").exists()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://games.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "http://rebound.example", "host": "rebound.example"}, 403),
        ({"content-type": "text/plain"}, 415),
    ],
)
async def test_a_page_on_another_origin_cannot_write(coordinator, http, headers, status):
    await coordinator.create_board("b", shards=1)
    assert (await http.post("/v1/boards/b/scores", json=EVENT, headers=headers)).status_code == status
    preflight = await http.options("/v1/boards/b/scores", headers=headers)
    assert "access-control-allow-origin" not in preflight.headers
    assert (await coordinator.get_board("b")).players == 0


async def test_a_page_on_the_same_origin_can(coordinator, server, http):
    await coordinator.create_board("b", shards=1)
    headers = {"origin": f"http://{server.http_address}"}
    assert (await http.post("/v1/boards/b/scores", json=EVENT, headers=headers)).json()["score"] == 1

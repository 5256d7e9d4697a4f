"""A coordinator that takes player tokens, and has one public board and one that is not."""

import pytest

from coordinator.api.access import keyring
from shardboard import Event

SECRET = "the-secret-that-signs-the-tests-tokens"
SCORES = {"ann": 40, "bob": 30, "cy": 20, "a/b": 10}


@pytest.fixture
def secrets_file(tmp_path):
    (tmp_path / "secrets").write_text(f"{SECRET}\n")
    return tmp_path / "secrets"


@pytest.fixture
def player_settings(keys_file, secrets_file, monkeypatch):
    monkeypatch.setattr(keyring, "RELOAD_S", 0)
    files = {"keys_file": keys_file, "token_secrets_file": secrets_file}
    return files | {"public_boards": ("open",), "token_rate_per_s": 10_000}


@pytest.fixture
async def two_boards(coordinator):
    for board in ("open", "b"):
        await coordinator.create_board(board, shards=1)
        await coordinator.submit_many(board, [Event(player_id=p, value=score) for p, score in SCORES.items()])

"""`shardboard key`, and the file that it keeps."""

import json

import pytest

from coordinator.api.access.keys import read_keys
from shardboard import FailedPreconditionError
from tests.coordinator.cli.stack import Dev, failure, shardboard
from tests.support.keys import add_key


def test_keys_are_created_used_listed_and_revoked(tmp_path):
    path = tmp_path / "keys.json"

    def key(*args):
        return shardboard("key", *args, "--file", path)

    admin = key("create", "ops", "--scope", "admin").stdout.strip()
    reader = key("create", "web", "--scope", "read", "--board", "b", "--rate", 50).stdout.strip()
    assert "already" in failure(key("create", "web", "--scope", "write"))
    assert "read, write or admin" in failure(key("create", "x", "--scope", "all"), status=2)

    with Dev(tmp_path / "data", SHARDBOARD_KEYS_FILE=str(path), SHARDBOARD_LOG_LEVEL="debug") as dev:

        def using(secret, *args):
            return shardboard(*args, SHARDBOARD_ADDRESS=dev.address, SHARDBOARD_API_KEY=secret)

        assert using(admin, "board", "create", "b").returncode == 0
        assert "lacks the scope write" in failure(using(reader, "submit", "b", "ann", "--delta", 1))
        assert "needs an API key" in failure(using("", "top", "b"))
    for secret in (admin, reader):
        assert secret not in dev.output + path.read_text()

    assert key("revoke", "ops").returncode == 0
    assert "no key named" in failure(key("revoke", "ops"))
    assert key("list").stdout.splitlines()[-1].split() == ["web", "read", "b", "50/s"]


def test_a_file_saved_by_a_windows_editor_is_the_same_file(keys_file):
    add_key(keys_file, "k", "read")
    keys = read_keys(keys_file)
    keys_file.write_text(keys_file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_keys(keys_file) == keys


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file["keys"][0].update(board=["b"]), "unknown field `board`"),
        (lambda file: file["keys"][0].update(scopes=["root"]), "root"),
        (lambda file: file.update(format=2, roles=[]), "has format 2"),
    ],
)
def test_a_file_that_could_mean_something_else_is_refused(keys_file, change, message):
    add_key(keys_file, "k", "read")
    change(file := json.loads(keys_file.read_text()))
    keys_file.write_text(json.dumps(file))
    with pytest.raises(FailedPreconditionError, match=message):
        read_keys(keys_file)


def test_an_edit_keeps_who_may_read_the_file(keys_file):
    keys_file.chmod(0o640)
    add_key(keys_file, "k", "read")
    assert keys_file.stat().st_mode & 0o777 == 0o640

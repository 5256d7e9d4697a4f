import os
import signal
import socket
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.coordinator.cli.stack import EXECUTABLE, environment, failure, shardboard


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("tpo b", 2, "'top'"),
        ("board create b --layout round", 2, "'hash', 'range', 'tiered'"),
        ("submit b p --delta 1 --value 1", 2, "--delta or --value, not both"),
        ("submit b p --delta 1 --time noon", 1, "--time 'noon' is not an RFC 3339 time"),
        ("top missing", 1, "missing"),
    ],
)
def test_a_failure_is_one_line_that_names_the_cause(dev, command, status, cause):
    done = dev.run(*command.split())
    assert cause in failure(done, status)
    assert done.stdout == ""


def test_a_bad_setting_is_named(tmp_path):
    ports = ["--grpc-port", 0, "--http-port", 0]
    done = shardboard("dev", "--dir", tmp_path, *ports, SHARDBOARD_LOG_LEVEL="loud")
    assert "SHARDBOARD_LOG_LEVEL" in failure(done)


def test_a_missing_coordinator_is_named():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{not_listening.getsockname()[1]}"
        assert address in failure(shardboard("status", "--address", address))


def test_ctrl_c_is_quiet(request):
    # Tests that run as a shell's background job would hand down an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        command = [EXECUTABLE, "status", "--address", f"127.0.0.1:{silent.getsockname()[1]}"]
        with subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE) as waiting:
            connection, _ = silent.accept()
            with connection:
                waiting.send_signal(signal.SIGINT)
                assert (waiting.stderr.read(), waiting.wait()) == (b"", 130)


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(dev, make_board, flags):
    board = make_board(f"piped{len(flags)}", {"ada": 1})
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [EXECUTABLE, "top", board, "--address", dev.address, *flags]
        done = subprocess.run(command, env=environment(), stdout=pipe, stderr=subprocess.PIPE)
    assert (done.stderr, done.returncode) == (b"", 1)


def test_version():
    assert shardboard("--version").stdout == f"shardboard {version('shardboard')}\n"


def test_client_commands_do_not_import_the_server():
    listing = "import sys, coordinator.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).split()
    assert not {"numpy", "pyarrow", "redis", "apsw", "pydantic_settings", "httptools", "jwt"} & set(loaded)

"""The wheels of `make dist` work outside the checkout."""

import ast
import json
import sys
import zipfile
from pathlib import Path

import httpx
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet, FileOptions

from coordinator.local.programs import find_redis_server
from tests.coordinator.cli.stack import Dev
from tests.dist.installing import ROOT, Installation, dependencies_of, metadata_of, output_of

PACKAGES = ["shardboard", "histogram", "sharding", "coordinator", "bench"]
PROTOS = {path.relative_to(ROOT / "proto").as_posix() for path in ROOT.glob("proto/**/*.proto")}

WINDOWS = {"os_name": "nt", "sys_platform": "win32", "platform_system": "Windows"}
# The client may bring six packages at most. Each of these has wheels for Windows.
CLIENT_DEPENDENCIES = {"grpcio", "msgspec", "numpy", "protobuf", "typing-extensions"}
CLIENT_IMPORTS = {"shardboard", "google", "grpc", "msgspec", "numpy"}
UNIX_ONLY = {"crypt", "curses", "fcntl", "grp", "nis", "ossaudiodev", "pipes", "posix", "pty", "pwd"}
UNIX_ONLY |= {"readline", "resource", "spwd", "syslog", "termios", "tty"}


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    # --old-file stops make from updating the environment under the running tests.
    output_of("make", "--old-file=.venv/.synced", "dist", f"DIST={folder}", cwd=ROOT)
    return {metadata_of(wheel).name: wheel for wheel in folder.iterdir()}


@pytest.fixture(scope="module")
def whole(wheels, tmp_path_factory):
    return Installation(wheels["shardboard"], tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def client(wheels, tmp_path_factory):
    return Installation(wheels["shardboard-client"], tmp_path_factory.mktemp("client"))


@pytest.fixture(scope="module")
def dev(whole, tmp_path_factory):
    """The whole wheel's `shardboard dev`."""
    with Dev(
        tmp_path_factory.mktemp("dev") / "data",
        executable=whole.bin / "shardboard",
        PYTHONPATH="",
        SHARDBOARD_REDIS_SERVER=str(find_redis_server()),
    ) as running:
        yield running


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def source_files(*packages):
    paths = (path.relative_to(ROOT) for package in packages for path in (ROOT / package).rglob("*.*"))
    return {path.as_posix() for path in paths if "__pycache__" not in path.parts}


def imports_in(path):
    """Top-level names, also of the imports inside functions."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_the_whole_wheel_has_every_source_and_data_file(wheels):
    assert files_in(wheels["shardboard"]) == source_files(*PACKAGES) | PROTOS


def test_the_whole_wheel_serves_a_board_and_the_page(dev):
    dev.text("board", "create", "global", "--shards", 2)
    dev.text("submit", "global", "ada", "--delta", 120)
    standing = dev.json("rank", "global", "ada")
    assert (standing["rank"], standing["score"]) == (1, 120)
    page = httpx.get(dev.url, trust_env=False, timeout=60)
    assert "<title>Shardboard" in page.text


def test_the_whole_wheel_has_the_benchmarks(whole):
    assert "compare" in output_of(whole.bin / "shardboard-bench", "--help", cwd=whole.folder)


def test_the_image_is_built_from_all_that_the_whole_wheel_needs():
    copied = {line[1:] for line in (ROOT / ".dockerignore").read_text().splitlines() if line.startswith("!")}
    assert {*PACKAGES, "proto"} <= copied


def test_the_client_has_one_package_and_no_command(wheels, client):
    assert files_in(wheels["shardboard-client"]) == source_files("shardboard") | PROTOS
    assert not list(client.bin.glob("shardboard*"))
    importable = f"import importlib.util as u; print(*filter(u.find_spec, {[*PACKAGES, 'redis']}))"
    assert client.python("-c", importable).split() == ["shardboard"]


def test_the_client_plays_boards_and_contests(client, dev):
    seen = json.loads(client.python(Path(__file__).with_name("game.py"), dev.address))
    # The athletes have 25 points together, and a captain's count twice.
    expected = {"rank": 2, "teams": [[2, 45], [1, 30]]}
    assert seen == {"blocking": expected, "async": expected}


@pytest.mark.parametrize("markers", [{}, WINDOWS], ids=["here", "windows"])
def test_the_client_brings_few_packages(wheels, markers):
    assert dependencies_of(metadata_of(wheels["shardboard-client"]), **markers) == CLIENT_DEPENDENCIES


def test_the_client_imports_only_what_it_has_on_windows(client):
    imported = {name for path in client.site_packages.glob("shardboard/**/*.py") for name in imports_in(path)}
    assert imported - (sys.stdlib_module_names - UNIX_ONLY) == CLIENT_IMPORTS


def test_the_client_has_the_version_and_bounds_of_the_whole(wheels):
    whole, client = metadata_of(wheels["shardboard"]), metadata_of(wheels["shardboard-client"])
    assert client.version == whole.version
    assert client.metadata["Requires-Python"] == whole.metadata["Requires-Python"]
    assert set(client.requires) < set(whole.requires)
    assert "shardboard-client" not in dependencies_of(whole)


@pytest.mark.parametrize("name", ["whole", "client"])
def test_the_protos_compile_from_site_packages(name, request, tmp_path):
    include = request.getfixturevalue(name).site_packages
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{include}", "--descriptor_set_out=files"]
    output_of(*protoc, *PROTOS, cwd=tmp_path)
    files = FileDescriptorSet.FromString((tmp_path / "files").read_bytes()).file
    # Code that users have generated takes its names from these options.
    options = FileOptions(
        go_package="shardboard/v1", java_package="shardboard.v1", csharp_namespace="Shardboard.V1"
    )
    assert {file.name: file.options for file in files} == dict.fromkeys(PROTOS, options)

"""The shell and Python examples of every page work.

A page's blocks run in order, in an empty folder, against a new `shardboard dev`. A block that cannot
run has `<!-- not run: why -->` on the line above it.
"""

import os
import sys
from pathlib import Path

import pytest
import typer

from bench.cli import app as bench_app
from coordinator.cli.app import app
from shardboard import NotFoundError
from tests.coordinator.cli.stack import Dev, environment
from tests.docs.blocks import PAGES, PYTHONS, ROOT, SHELLS, blocks_of, commands_in
from tests.docs.reader import Reader, compiled

PROGRAMS = {"shardboard": typer.main.get_command(app), "shardboard-bench": typer.main.get_command(bench_app)}
TUTORIAL = ROOT / "docs/guides/tutorial.md"


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def check_usage(words):
    """Raises if a command or a flag does not exist. It runs nothing, and looks at no value."""
    command, arguments = PROGRAMS[words[0]], words[1:]
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        assert arguments[0] in command.commands, f"no such command: {' '.join(words)}"
        command, arguments = command.commands[arguments[0]], arguments[1:]
    _, extra, _ = command.make_parser(typer.Context(command)).parse_args(arguments)
    assert not extra, f"too many arguments: {' '.join(words)}"


@pytest.fixture
def reader(tmp_path, monkeypatch, redis_url):
    """With a new coordinator and an empty folder."""
    for name in os.environ.keys() - environment().keys():
        monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    with Dev(tmp_path / "data") as dev:
        monkeypatch.chdir(home)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.setenv("SHARDBOARD_ADDRESS", dev.address)
        # These keep a coordinator that an example embeds off the default ports.
        for name, value in {"REDIS_URL": redis_url, "GRPC_PORT": "0", "HTTP_PORT": "0"}.items():
            monkeypatch.setenv(f"SHARDBOARD_{name}", value)
        yield Reader(dev, tmp_path)


@each_page([page for page in PAGES if page != TUTORIAL and any(block.runs for block in blocks_of(page))])
@pytest.mark.timeout(900)  # Each command starts an interpreter, and a page may have dozens.
def test_the_examples_run(page, reader):
    reader.follow(block for block in blocks_of(page) if block.runs)


@pytest.mark.timeout(900)
def test_the_tutorial_shows_what_is_really_printed(reader, tmp_path, capsys):
    """A console block holds its own output. That of a Python block is the text block after it."""
    for block in blocks_of(TUTORIAL):
        if block.runs:
            reader.follow([block])
        if block.language == "console":
            assert (tmp_path / "log").read_text().strip() == block.output.strip(), block.place
        elif block.language == "text":
            assert capsys.readouterr().out == block.code, block.place


@each_page(PAGES)
def test_even_examples_that_are_not_run_use_real_commands_and_flags(page):
    for block in blocks_of(page):
        if block.language in PYTHONS:
            compiled(block)
        elif block.language in SHELLS:
            for words in commands_in(block.code):
                check_usage(words)
        elif not block.language:
            assert not list(commands_in(block.code)), f"{block.place} has commands, so label it sh"


@pytest.mark.parametrize(
    "script",
    [
        "shardboard bord list",
        "shardboard board create b \\\n    --shard 4",
        "A=1 shardboard serve --worker 2  # two",
        "shardboard top b && shardboard-bench scale --player 2M",
        "key=$(shardboard key create k --scopes read)",
        "shardboard board show b c",
    ],
)
def test_a_wrong_command_or_flag_is_found(script):
    *right, wrong = commands_in(script)
    for words in right:
        check_usage(words)
    with pytest.raises((AssertionError, typer.TyperException), match=r"(?i)no such|too many"):
        check_usage(wrong)


def test_a_block_runs_unless_it_is_marked_and_any_failing_line_fails_it(reader, tmp_path):
    def follow(text):
        (page := tmp_path / "page.md").write_text(text)
        reader.follow(block for block in blocks_of(page) if block.runs)

    follow(
        "<!-- not run: it fails -->\n```sh\nfalse\n```\n"
        "```sh\nname=kept\n```\n1. Then:\n\n   ```console\n   $ touch $name\n   false\n   ```\n"
    )
    assert Path("kept").exists()
    for failing in ("shardboard top absent | cat", "curl 127.0.0.1:7401/v1/boards/absent"):
        with pytest.raises(AssertionError, match=r"(?s)page.md:1 failed.*absent"):
            follow(f"```sh\n{failing}\ntrue\n```\n")
    with pytest.raises(NotFoundError):
        follow('```python\nawait client.top("absent")\n```\n')

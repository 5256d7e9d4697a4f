"""Runs a page's examples in order, as someone would who has `shardboard dev` in another terminal."""

import ast
import asyncio
import inspect
import re
from contextlib import closing
from pathlib import Path

import shardboard
from coordinator.local.group import ProcessGroup
from tests.docs.blocks import PYTHONS

_DEFAULT_ADDRESS = re.compile(r"(?:127\.0\.0\.1|localhost):(740[01])\b")

# Each block is a new shell, which takes over the variables, functions and folder of the one before.
_SHELL = """
set -o errexit -o pipefail -o allexport
shardboard() {
    case $1 in
        dev) ;;  # The test has started it, on free ports.
        serve) echo "serve never ends: mark this block as not run" >&2; return 1 ;;
        *) command shardboard "$@" ;;
    esac
}
curl() { command curl --fail-with-body --silent --show-error --noproxy '*' "$@"; }
_scratch=$1
source "$_scratch/state"
trap '{ export -p; declare -f; printf "cd %q\\n" "$PWD"; } > "$_scratch/state"' EXIT
trap 'echo "Failed: $BASH_COMMAND" >&2' ERR
source "$_scratch/block"
"""


class Reader:
    """Python blocks share their variables. `client` starts as an `AsyncClient` of the coordinator."""

    def __init__(self, dev, scratch):
        self._addresses = {"7400": dev.address, "7401": dev.url.removeprefix("http://")}
        self._scratch = scratch

    def follow(self, blocks):
        (self._scratch / "state").touch()
        with asyncio.Runner() as runner, closing(ProcessGroup()) as group:
            client = shardboard.AsyncClient(self._addresses["7400"], timeout_s=60)
            variables = {"__name__": "__main__", "client": runner.run(client.__aenter__())}
            try:
                for block in blocks:
                    code = _DEFAULT_ADDRESS.sub(lambda found: self._addresses[found[1]], block.code)
                    assert not re.search(r"[:= ](740[01]|6379|5432)\b", code), (
                        f"{block.place}: a default port"
                    )
                    if block.language in PYTHONS:
                        # Only a block that awaits runs in the loop, so the others can call `asyncio.run`.
                        result = eval(compiled(block._replace(code=code)), variables)
                        if inspect.iscoroutine(result):
                            runner.run(result)
                    else:
                        self._run_in_shell(code, block.place, group)
            finally:
                runner.run(client.__aexit__(None, None, None))

    def _run_in_shell(self, code, place, group):
        (self._scratch / "block").write_text(code)
        (log := self._scratch / "log").write_text("")
        shell = group.spawn(["bash", "-c", _SHELL, "bash", self._scratch], cwd=Path.cwd(), log=log)
        assert shell.wait() == 0, f"{place} failed:\n{log.read_text()}"


def compiled(block):
    """With the page's own line numbers, for tracebacks."""
    return compile("\n" * block.line + block.code, block.page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)

"""Lists the blocking client's methods, so that editors and type checkers see them. `make stubs` runs it.

The declarations are read as text, because `shardboard` cannot be imported while the list is out of date.
"""

import ast
import sys
from pathlib import Path

_DECLARATIONS = Path(__file__).parents[1] / "shardboard/operations"
_HEAD = '''\
"""Generated from shardboard/operations/ by `make stubs`. Do not edit."""

from shardboard.client.unasync import {helpers}
from {module} import {declaring}


class Blocking{name}(Blocking):
'''


def source(name: str, module: str, declaring: str, files: list[Path]) -> str:
    classes = [c for file in files for c in ast.parse(file.read_text()).body if isinstance(c, ast.ClassDef)]
    helpers = {
        method.name: "blocking" if isinstance(method, ast.AsyncFunctionDef) else "blocking_stream"
        for kind in classes
        for method in kind.body
        if kind.name.endswith("Operations")
        and isinstance(method, ast.AsyncFunctionDef | ast.FunctionDef)
        and not method.name.startswith("_")
    }
    used = ", ".join(sorted({"Blocking", *helpers.values()}))
    lines = [f"    {method} = {helper}({declaring}.{method})\n" for method, helper in helpers.items()]
    return _HEAD.format(helpers=used, module=module, declaring=declaring, name=name) + "".join(lines)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "shardboard/client"
    folder.mkdir(parents=True, exist_ok=True)
    contests = sorted(_DECLARATIONS.glob("contest*.py"))
    others = sorted(set(_DECLARATIONS.glob("[!_]*.py")) - set(contests))
    boards = source("Operations", "shardboard.operations", "Operations", others)
    (folder / "blocking_methods.py").write_text(boards)
    matches = source("Contests", "shardboard.operations.contests", "ContestOperations", contests)
    (folder / "blocking_contests.py").write_text(matches)

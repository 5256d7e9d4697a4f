import sys

import pytest


@pytest.fixture
def other_build(tmp_path):
    """Makes a `shardboard` command that runs `patch` first, and logs each start in `starts`."""

    def make(patch=""):
        command = tmp_path / "shardboard"
        command.write_text(f"""#!{sys.executable}
import os, sys
with open({str(tmp_path / "starts")!r}, "a") as starts:
    print(sys.argv[1], os.environ.get("PYTHONPATH"), file=starts)
{patch}
from coordinator.cli import main
main()
""")
        command.chmod(0o755)
        return str(command)

    return make

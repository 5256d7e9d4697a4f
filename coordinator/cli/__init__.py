"""The `shardboard` command."""

import sys


def main() -> None:
    try:
        # Imported here, so that Ctrl-C is quiet while the libraries load too.
        from coordinator.cli.app import run_command

        sys.exit(run_command())
    except KeyboardInterrupt:
        sys.exit(130)

"""The `shardboard` command."""

from coordinator.cli.app import main

__all__ = ["main"]

"""Errors that are kept as results, and not raised."""

from shardboard.errors import ShardboardError


def drop_frames(error: ShardboardError) -> ShardboardError:
    """Its tracebacks would keep the whole request, in a cycle that a server seldom collects."""
    error.__traceback__ = error.__context__ = error.__cause__ = None
    return error

"""The command."""


def contest_command() -> None:
    """Load a fantasy match, and time each version of its standings."""

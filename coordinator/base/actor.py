"""Who is making the current call, for the record of actions and the limits on submissions."""

from contextvars import ContextVar

ACTOR: ContextVar[str | None] = ContextVar("actor", default=None)
"""The name of the API key that this task acts for."""

"""The routes under /v1/matches and /v1/contests."""

from typing import Any


class ContestRoutes:
    pass


CONTEST_TABLE: dict[str, dict[str, Any]] = {}

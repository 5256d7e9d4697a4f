"""The coordinator. `Coordinator` and `Settings` are its public API, for use inside another process."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from coordinator.base.settings import Settings
    from coordinator.service.coordinator import Coordinator

__all__ = ["Coordinator", "Settings"]

_MODULES = {"Coordinator": "coordinator.service.coordinator", "Settings": "coordinator.base.settings"}


def __getattr__(name: str) -> object:
    """Loads them on first use, so that the client commands in `cli` start quickly."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)

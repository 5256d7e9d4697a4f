"""What every part of a coordinator works with."""

from typing import NamedTuple

from coordinator.base.settings import Settings
from coordinator.base.tasks import Tasks
from coordinator.ledger import Ledger
from sharding.link import Link


class Context(NamedTuple):
    settings: Settings
    ledger: Ledger
    link: Link
    tasks: Tasks

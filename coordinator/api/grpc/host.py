"""What all the connections and calls of one server share."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from coordinator.api.access.gate import Gate
from coordinator.api.grpc.binding import Binding
from coordinator.api.grpc.half_sent import HalfSent
from coordinator.api.grpc.overload import Overload


@dataclass
class Host:
    gate: Gate
    bindings: Mapping[bytes, Binding]
    """By path."""
    draining: asyncio.Event = field(default_factory=asyncio.Event)
    half_sent: HalfSent = field(default_factory=HalfSent)
    overload: Overload = field(default_factory=Overload)
    cancelled: set[asyncio.Task[None]] = field(default_factory=set)
    """The tasks of calls that have ended, until they have cleaned up."""

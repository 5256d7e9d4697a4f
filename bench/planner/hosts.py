"""Chooses the cheapest of the user's machine types for the coordinators and the ledger."""

from math import ceil
from typing import Literal, TypeAlias

from msgspec import Struct

from bench.counts import format_bytes
from bench.planner.demand import Demand
from bench.planner.needs import Needs
from coordinator.cli.common import counted

Role: TypeAlias = Literal["redis", "coordinators", "ledger"]
"""A SQLite ledger's machine also runs the coordinators."""


class Hosts(Struct, frozen=True, kw_only=True):
    type: str
    count: int
    price: float
    """For all of them."""


def hosts_of(needs: Needs, name: str, count: int) -> Hosts:
    return Hosts(type=name, count=count, price=count * needs.machines[name].price)


def choose_hosts(needs: Needs, demand: Demand) -> tuple[dict[Role, Hosts], list[str]]:
    """Also returns what does not fit. The ledger then gets the type that comes nearest."""
    on_postgres, types = needs.ledger == "postgresql", needs.machines
    cores = demand.postgres_cores if on_postgres else demand.coordinator_cores

    def overload(name: str) -> float:
        return max(1, cores / types[name].cores, demand.disk_bytes / max(1, types[name].disk_gb * 1e9))

    ledger = min(types, key=lambda name: (overload(name), types[name].price))
    hosts: dict[Role, Hosts] = {"ledger": hosts_of(needs, ledger, 1)}
    if on_postgres:
        counts = {name: max(1, ceil(demand.coordinator_cores / its.cores)) for name, its in types.items()}
        options = (hosts_of(needs, name, count) for name, count in counts.items())
        hosts["coordinators"] = min(options, key=lambda option: (option.price, option.count))
    if overload(ledger) == 1:
        return hosts, []
    what = "one PostgreSQL server needs" if on_postgres else "the SQLite ledger and its coordinators need"
    size = f"{counted(max(1, ceil(cores)), 'core')} and {format_bytes(demand.disk_bytes)} of disk"
    return hosts, [f"{what} {size}, which no type in --machines has"]

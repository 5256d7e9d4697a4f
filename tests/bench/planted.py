"""Bugs for a fault run to catch. `python planted.py NAME serve` runs a coordinator that has one.

A bug whose target has been moved or renamed stops the coordinator from starting.
"""

import sys
from pkgutil import resolve_name

from msgspec.structs import replace

BUGS = {}


def replaces(target):
    """The bug is called with the original function, and then with the call's arguments."""

    def register(bug):
        BUGS[bug.__name__] = target, bug
        return bug

    return register


@replaces("coordinator.commit.writer:Writer._apply")
async def false_visible(apply, *args, **options):
    await apply(*args, **options)
    return True


@replaces("coordinator.model.rules:Rules.next_key")
def doubled_delta(next_key, rules, codec, key, is_delta, units, tie):
    return next_key(rules, codec, key, is_delta, 2 * units if is_delta and units % 20 == 0 else units, tie)


@replaces("coordinator.projection.board:route_again")
def skipped_log_record(route_again, generation, changes, cursors):
    """A replay takes every third record for a repeat of the one before."""
    for column in (changes.players, changes.old_keys, changes.new_keys):
        column[2::3] = column[1:-1:3]
    return route_again(generation, changes, cursors)


@replaces("sharding.shards:Shards.call")
async def partial_sum(call, shards, requests):
    """Counts and pages are made from those shards that answer."""
    is_ok, scripts = resolve_name("sharding.shards:is_ok"), resolve_name("sharding.scripts")
    is_a_sum = requests and requests[0].script in (scripts.COUNT, scripts.WINDOW)
    replies = list(filter(is_ok, await shards.attempt(requests))) if is_a_sum else []
    return replies or await call(shards, requests)


@replaces("sharding.shards:_encode")
def unchecked_cursors(encode, fields):
    return encode(fields | {"need": min(0, fields["need"])})


@replaces("coordinator.ledger.events:EventMemory.seen")
def forgotten_event_ids(seen, memory, events):
    seen(memory, events)
    return {}


@replaces("coordinator.ledger.postgres.dialect:PostgresDialect.__init__")
def unsynced_commits(init, dialect, connection, *args, **options):
    connection.execute("SET synchronous_commit = off")
    init(dialect, connection, *args, **options)


@replaces("histogram.estimate:Histogram.ranks")
def shifted_estimates(ranks, histogram, keys):
    return tuple(column + 2 for column in ranks(histogram, keys))


@replaces("coordinator.reads.count_table:CountTable.current")
async def lagging_table(current, counts):
    """A read takes the table as the background last left it, and does not look at the ledger."""
    return counts._table and counts._table.settled + counts._table.recent


@replaces("coordinator.commit.moderation:set_banned")
def ignored_bans(set_banned, session, changeset, player, *, banned):
    return set_banned(session, changeset, player, banned=False) or "a change to record"


@replaces("coordinator.contests.transitions:publish")
def unpublished_versions(publish, session, match_id, version, retained):
    """After the first, a version is reported as served though the ledger never switches to it."""
    state = publish(session, match_id, 1, retained)
    return replace(state, published=(version,))


def find(name):
    """The module or class that the bug goes into, the name there, and what that name holds now."""
    path, name_in_module = BUGS[name][0].split(":")
    inner, _, attribute = name_in_module.rpartition(".")
    owner = resolve_name(f"{path}:{inner}")
    return owner, attribute, getattr(owner, attribute)


def plant(name):
    (owner, attribute, original), (_, bug) = find(name), BUGS[name]
    setattr(owner, attribute, lambda *args, **options: bug(original, *args, **options))


if __name__ == "__main__":
    plant(sys.argv.pop(1))
    resolve_name("coordinator.cli:main")()

"""What a coordinator relies on from the ledger's transactions."""

import asyncio
import threading
from contextlib import aclosing

import pytest

from coordinator.ledger import LeaseRecord, open_ledger
from shardboard import FailedPreconditionError, UnavailableError
from sharding.changes import Changes
from tests.support.events import remember, seen

BOARD, OTHER = 1, 2


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger_kind(request):
    return request.param


@pytest.fixture
async def twin(ledger, ledger_url):
    """The same ledger, as another coordinator has it open."""
    async with aclosing(await open_ledger(ledger_url)) as opened:
        yield opened


def arrivals(start, **keys):
    return Changes(start, list(keys), [None] * len(keys), list(keys.values()))


def store_and_log(session, board, changes):
    session.store_keys(board, changes)
    session.append_log(board, changes)


async def record(ledger, *commits, board=BOARD):
    await ledger.write(lambda session: [store_and_log(session, board, changes) for changes in commits])


async def test_a_write_that_raises_leaves_nothing(ledger):
    def fail(session):
        store_and_log(session, BOARD, arrivals(0, ann=1))
        remember(session, BOARD, {("e1", "ann"): (1, 1, None, None, None, None, False)})
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await ledger.write(fail)
    assert await ledger.read(lambda s: s.keys(BOARD, ["ann"])) == {}
    assert await ledger.write(lambda s: seen(s, BOARD, [("e1", "ann")])) == {}
    assert await ledger.read(lambda s: s.changes(BOARD, 0, 9, 9).players) == []


async def test_writes_to_a_board_from_two_coordinators_never_interleave(ledger, twin):
    board = await ledger.write(lambda s: s.reserve_board("b"))

    def increment(session):
        session.board(board)
        old = session.keys(board, ["ann"]).get("ann", 0)
        store_and_log(session, board, Changes(old, ["ann"], [old], [old + 1]))
        return old

    olds = await asyncio.gather(*(one.write(increment) for _ in range(25) for one in (ledger, twin)))
    assert sorted(olds) == list(range(50))
    assert olds[::2] == sorted(olds[::2])


async def test_a_read_sees_one_instant_and_holds_up_no_write(ledger):
    await record(ledger, arrivals(0, ann=1))
    begun, written = threading.Event(), threading.Event()

    def read_twice(session):
        first = session.keys(BOARD, ["ann", "bob"])
        begun.set()
        assert written.wait(30)
        return first, session.keys(BOARD, ["ann", "bob"])

    reading = asyncio.ensure_future(ledger.read(read_twice))
    assert await asyncio.to_thread(begun.wait, 30)
    await record(ledger, arrivals(1, bob=2))
    written.set()
    assert await reading == ({"ann": 1}, {"ann": 1})


async def test_odd_ids_and_extreme_keys_come_back_unchanged_and_in_byte_order(ledger):
    ids = ["007", "7", "1e3", "null", '"', "\\u0041", "a\nb", "\x01", "$.a", "[1]", "é", "\uffff", "😀"]
    keys = {player: (2**53 - 1 - n) * (-1) ** n for n, player in enumerate(ids)}
    events = {
        (player, player): (1, key, None, n, None, n, True) for n, (player, key) in enumerate(keys.items())
    }
    await record(ledger, arrivals(0, **keys))
    await ledger.write(lambda s: remember(s, BOARD, events, keys))

    assert await ledger.read(lambda s: s.keys(BOARD, ids)) == keys
    assert await ledger.write(lambda s: seen(s, BOARD, events)) == events
    walked = [""]
    for _ in ids:
        players, found = await ledger.read(lambda s: s.keys_after(BOARD, walked[-1], 1))
        assert found == [keys[player] for player in players]
        walked.extend(players)
    assert walked[1:] == sorted(ids, key=str.encode)


async def test_a_bulk_of_newcomers_is_stored_beside_changes_and_removals(ledger):
    await record(ledger, arrivals(0, stays=1, moves=2, leaves=3))
    new = {f"n\t\\{n}": n for n in range(3_000)}
    players = ["moves", "leaves", *new]
    await record(ledger, Changes(3, players, [2, 3] + [None] * len(new), [9, None, *new.values()]))

    assert await ledger.read(lambda s: s.keys(BOARD, ["stays", *players])) == {"stays": 1, "moves": 9} | new


async def test_the_log_is_read_in_whole_commits(ledger):
    await record(ledger, arrivals(0, a=1, b=2), arrivals(2, c=3, d=4), Changes(4, ["a"], [1], [None]))

    assert await ledger.read(lambda s: s.changes(BOARD, 1, 5, 3)) == arrivals(0, a=1, b=2, c=3, d=4)
    assert await ledger.read(lambda s: s.changes(BOARD, 2, 4, 99)) == arrivals(2, c=3, d=4)
    assert await ledger.read(lambda s: s.changes(BOARD, 4, 5, 99)) == Changes(4, ["a"], [1], [None])
    assert await ledger.read(lambda s: s.keys(BOARD, ["a", "b"])) == {"b": 2}


async def test_a_trimmed_log_shows_where_it_now_starts_and_spares_other_boards(ledger):
    for board in (BOARD, OTHER):
        await record(ledger, arrivals(0, a=1, b=2), arrivals(2, c=3, d=4), board=board)
    await ledger.write(lambda s: s.trim_log(BOARD, 3))

    assert await ledger.read(lambda s: s.changes(BOARD, 0, 4, 99)) == arrivals(2, c=3, d=4)
    assert await ledger.read(lambda s: s.changes(OTHER, 0, 4, 99).start) == 0
    assert await ledger.read(lambda s: s.keys(BOARD, ["a"])) == {"a": 1}


async def test_a_lease_has_one_holder_until_it_expires(ledger, twin):
    mine, theirs = (LeaseRecord("build", holder, "rebuild", pin=0) for holder in ("me", "them"))
    assert await ledger.write(lambda s: s.take_lease(BOARD, mine, 3_600))
    assert not await twin.write(lambda s: s.take_lease(BOARD, theirs, 3_600))

    assert await ledger.write(lambda s: s.renew_lease(BOARD, mine, -1))
    assert await twin.read(lambda s: s.leases(BOARD)) == []
    assert await twin.write(lambda s: s.take_lease(BOARD, theirs, 3_600))

    assert not await ledger.write(lambda s: s.renew_lease(BOARD, mine, 3_600))
    await ledger.write(lambda s: s.release_lease(BOARD, mine))
    assert await ledger.read(lambda s: s.leases(BOARD)) == [theirs]


async def test_a_sorted_copy_keeps_the_instant_at_which_it_was_made(ledger):
    await record(ledger, arrivals(0, bob=2, ann=2, cy=1))
    async with ledger.sorted_copy(BOARD) as copy:
        await record(ledger, arrivals(3, dee=0))
        assert [await copy.next_points(2) for _ in range(3)] == [[(1, "cy"), (2, "ann")], [(2, "bob")], []]


async def test_writes_stop_once_a_newer_version_has_migrated_the_ledger(ledger, twin):
    board = await ledger.write(lambda s: s.reserve_board("b"))
    sql = {"sqlite": "PRAGMA user_version = 99", "postgresql": "UPDATE format SET version = 99"}[twin.kind]
    await twin.write(lambda s: s._sql.execute(sql))
    with pytest.raises(FailedPreconditionError, match="format 99"):
        await ledger.write(lambda s: s.board(board))
    with pytest.raises(FailedPreconditionError, match="format 99"):
        await ledger.write(lambda s: seen(s, board, [("e", "ann")]))


async def test_a_closed_ledger_is_unavailable(ledger):
    await ledger.aclose()
    with pytest.raises(UnavailableError, match="closed"):
        await ledger.read(lambda s: s.boards())

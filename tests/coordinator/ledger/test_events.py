"""The ledger's memory of events, wherever it keeps them: beside a score, in chunks, or in the old table."""

import random
import tracemalloc
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.ledger import event_sweep
from coordinator.ledger.event_records import pack_id, unpack_id
from shardboard.events import new_event_id
from sharding.changes import Changes
from tests.support.events import FOR_EVER_S, remember, seen, stored_events

HOUR_S = 3_600
ID_KINDS = {
    "the client's": lambda _: new_event_id(),
    "uuid": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "counted": lambda rng: f"match-{rng.randrange(10**9)}",
    "longest": lambda rng: "é" * 60 + f"{rng.randrange(10**8):08}",
}


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger_kind(request):
    return request.param


@pytest.fixture
async def board(ledger):
    return await ledger.write(lambda session: session.reserve_board("b"))


def payload(amount):
    return 1, amount, None, None, None, None, False


def events_of(player, count, first=0):
    return {(f"e{n}", player): payload(n) for n in range(first, first + count)}


def as_if(session, seconds_ago):
    session._sql.now = f"({type(session._sql).now} - {seconds_ago})"
    return session


async def sweep(ledger, retention_s):
    """Runs one pass, and returns its number of steps."""
    await ledger.write(lambda session: session._sql.execute("UPDATE event_sweep SET started_at = 0"))
    steps = 1
    while await ledger.write(lambda session: session.sweep_events(retention_s)):
        steps += 1
    return steps


@given(st.text("0123456789abcdefABCDEF-é \n", min_size=1) | st.uuids().map(str) | st.text(min_size=1))
def test_a_packed_id_unpacks_to_the_same_text(event_id):
    assert unpack_id(pack_id(event_id)) == event_id


def test_the_stored_form_of_ids_is_fixed():
    ids = ["m1", "0a", "0a0", "A0", "00000000-0000-0000-0000-0000000000ff"]
    assert [pack_id(i).hex() for i in ids] == ["006d31", "010a", "020a00", "004130", "03" + "00" * 15 + "ff"]


@pytest.mark.parametrize("kind", ID_KINDS)
async def test_every_event_is_found_again_as_players_gain_and_lose_their_scores(ledger, board, kind):
    rng, model, ranked = random.Random(kind), {}, set()
    players = ["ann", "bob", "cy", "x" * 128]
    for _ in range(25):
        new = {(ID_KINDS[kind](rng), rng.choice(players)): payload(n) for n in range(rng.choice([1, 3, 40]))}
        unranked, leaver = rng.sample(players, 2)
        keys = {player: 7 for _, player in new if player in ranked or player != unranked}
        assert await ledger.write(lambda s, new=new, keys=keys: remember(s, board, new, keys)) == {}
        model.update(new)
        ranked |= keys.keys()
        if leaver in ranked and rng.random() < 0.3:
            ranked.remove(leaver)
            await ledger.write(lambda s, p=leaver: s.store_keys(board, Changes(0, [p], [7], [None])))
        others = [(event_id, "dee") for event_id, _ in new]
        assert await ledger.write(lambda s, others=others: seen(s, board, [*model, *others])) == model

    assert await ledger.read(lambda s: s.keys(board, players)) == dict.fromkeys(ranked, 7)
    for player in players:
        history = await ledger.read(lambda s, p=player: s.events(board).latest(p, FOR_EVER_S, 10_000))
        assert sorted(row.event_id for row in history) == sorted(e for e, p in model if p == player)


async def test_a_change_of_score_alone_keeps_the_events_beside_it(ledger, board):
    events = events_of("ann", 2)
    await ledger.write(lambda s: remember(s, board, events))
    await ledger.write(lambda s: s.store_keys(board, Changes(0, ["ann"], [0], [5])))
    assert await ledger.write(lambda s: seen(s, board, events)) == events


@pytest.mark.parametrize("count", [1, 100])
async def test_an_event_that_is_stored_again_keeps_its_age_and_is_listed_once(ledger, board, count):
    await ledger.write(lambda s: remember(as_if(s, HOUR_S), board, events_of("ann", count)))
    before = await ledger.read(lambda s: s.events(board).latest("ann", FOR_EVER_S, 1_000))
    again = {("e0", "ann"): (1, 0, None, None, "daily:2026-01-01", None, False)}
    await ledger.write(lambda s: remember(s, board, again))

    for more in 0, 50:  # and once more when it has moved to a chunk
        await ledger.write(lambda s, more=more: remember(s, board, events_of("ann", more, first=1_000)))
        assert await ledger.write(lambda s: seen(s, board, again)) == again
        after = await ledger.read(lambda s: s.events(board).latest("ann", FOR_EVER_S, 1_000))
        assert after[more:] == [*before[:-1], before[-1]._replace(missed="daily:2026-01-01")]


async def test_the_latest_events_come_first_wherever_they_lie(ledger, board):
    for n, age_s in enumerate(ages := random.Random(1).sample(range(10, 9_000, 10), 60)):
        await ledger.write(
            lambda s, n=n, age_s=age_s: remember(as_if(s, age_s), board, events_of("ann", 1, n))
        )
    latest = await ledger.read(lambda s: s.events(board).latest("ann", FOR_EVER_S, 20))
    assert [ages[row.amount] for row in latest] == sorted(ages)[:20]


@pytest.mark.parametrize("count", [1, 100])
async def test_an_expired_event_is_absent_before_any_sweep(ledger, board, count):
    events = events_of("ann", count)
    await ledger.write(lambda s: remember(as_if(s, HOUR_S), board, events))

    assert await ledger.write(lambda s: seen(s, board, events, HOUR_S + 60)) == events
    assert await ledger.write(lambda s: seen(s, board, events, HOUR_S - 60)) == {}
    assert await ledger.read(lambda s: s.events(board).latest("ann", HOUR_S - 60, 10)) == []
    reused = {("e0", "ann"): payload(99)}
    await ledger.write(lambda s: remember(s, board, reused, retention_s=HOUR_S - 60))
    assert await ledger.write(lambda s: seen(s, board, events, HOUR_S - 60)) == reused


async def test_a_sweep_removes_the_expired_events_of_every_board_and_no_others(ledger, monkeypatch):
    monkeypatch.setattr(event_sweep, "_STEP_SCORES", 7)
    monkeypatch.setattr(event_sweep, "_STEP_ROWS_WITH_EVENTS", 3)
    rng, old, young = random.Random(2), {}, {}
    boards = [await ledger.write(lambda s, name=name: s.reserve_board(name)) for name in "ab"]
    scores = {f"p{n}": n for n in range(60)}
    for player in [*rng.sample(list(scores), 25), "unranked"]:
        old |= events_of(player, rng.choice([0, 1, 2, 90]))
        young |= events_of(player, rng.choice([0, 1, 2, 90]), first=100)
    for board in boards:
        arrivals = Changes(0, list(scores), [None] * len(scores), list(scores.values()))
        await ledger.write(lambda s, b=board, arrivals=arrivals: s.store_keys(b, arrivals))
        await ledger.write(lambda s, b=board: remember(as_if(s, 2 * HOUR_S), b, old, scores))
        await ledger.write(lambda s, b=board: remember(s, b, young, scores))

    assert await sweep(ledger, HOUR_S) > 20
    assert await ledger.read(stored_events) == 2 * len(young)
    for board in boards:
        assert await ledger.write(lambda s, b=board: seen(s, b, old | young)) == young
        assert await ledger.read(lambda s, b=board: s.keys(b, scores)) == scores

    await sweep(ledger, -HOUR_S)
    left = "SELECT (SELECT count(events) FROM scores) + (SELECT count(*) FROM event_chunks)"
    assert await ledger.read(lambda s: s._sql.value(left)) == 0


async def test_a_sweep_starts_four_times_in_a_retention_period(ledger, board):
    assert not await ledger.write(lambda s: as_if(s, -HOUR_S + 60).sweep_events(4 * HOUR_S))
    assert await ledger.write(lambda s: as_if(s, -HOUR_S - 60).sweep_events(4 * HOUR_S))


async def test_many_players_who_overflow_at_once_take_little_memory(ledger, board):
    def everyones(count, first):
        return {key: it for n in range(300) for key, it in events_of(f"p{n}", count, first).items()}

    await ledger.write(lambda s: remember(s, board, everyones(30, 100)))
    events = everyones(30, 130)
    tracemalloc.start()
    try:
        await ledger.write(lambda s: remember(s, board, events))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1_500 * len(events)


async def test_erasing_a_player_spares_the_others(ledger, board):
    for events in events_of("ann", 100) | events_of("bob", 100), events_of("ann", 1, 100):
        await ledger.write(lambda s, events=events: remember(s, board, events))
    assert await ledger.write(lambda s: s.events(board).erase("ann"))
    assert not await ledger.write(lambda s: s.events(board).erase("ann"))
    assert await ledger.read(stored_events) == 100
    assert len(await ledger.write(lambda s: seen(s, board, events_of("bob", 100)))) == 100


async def test_events_of_an_older_format_count_until_they_expire(ledger, board):
    def insert(session):
        for n in range(5):
            row = f"{board}, 'e{n}', 'ann', 1, {n}, NULL, NULL, {session._sql.seconds_ago}, NULL"
            session._sql.execute(f"INSERT INTO events VALUES ({row})", float(HOUR_S))

    await ledger.write(insert)
    await ledger.write(lambda s: remember(s, board, events_of("ann", 1, first=5)))
    assert await ledger.write(lambda s: seen(s, board, events_of("ann", 9))) == events_of("ann", 6)
    latest = await ledger.read(lambda s: s.events(board).latest("ann", FOR_EVER_S, 3))
    assert [row.event_id for row in latest] == ["e5", "e4", "e3"]

    assert await ledger.write(lambda s: s.old_events.forget(2 * HOUR_S, 99)) == 0
    assert [await ledger.write(lambda s: s.old_events.forget(60, 3)) for _ in range(3)] == [3, 2, 0]

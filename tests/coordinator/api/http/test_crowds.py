"""Many callers at once: they share batches, and those past a limit are refused."""

import asyncio
from contextlib import AsyncExitStack, closing, suppress

import pytest
from prometheus_client import REGISTRY

from coordinator.api.http import connections, overload
from coordinator.api.http.application import Application
from tests.support.http import bearer
from tests.support.keys import add_key
from tests.support.server import calls_answered, until
from tests.support.sockets import EVENT, HEALTH, post

RANK = HEALTH.replace(b"healthz", b"v1/boards/b/players/p")
BOARD = HEALTH.replace(b"healthz", b"v1/boards/b")
WATCH = HEALTH.replace(b"healthz", b"v1/boards/b/top/events")
OK, REFUSED = (200, None), (429, "RESOURCE_EXHAUSTED")


@pytest.fixture(autouse=True)
async def board(coordinator):
    await coordinator.create_board("b", shards=1)


def batches(kind):
    return REGISTRY.get_sample_value("shardboard_batch_size_count", {"kind": kind}) or 0


async def test_single_calls_that_arrive_together_share_a_batch(call):
    callers = [await call(post(len(EVENT)) + EVENT) for _ in range(40)]
    assert [await caller.answer() for caller in callers] == [OK] * 40
    for kind, request in {"rank": RANK, "commit": post(len(EVENT)) + EVENT}.items():
        before = batches(kind)
        for caller in callers:  # The server shares this event loop, so it sees none until all are sent.
            caller.send(request)
        assert [await caller.answer() for caller in callers] == [OK] * 40
        assert 1 <= batches(kind) - before <= 10


class TestWithFewConnections:
    @pytest.fixture
    def settings(self, settings):
        return settings.model_copy(update={"max_http_connections": 2})

    async def test_one_more_is_refused_until_another_has_closed(self, call, monkeypatch):
        async def is_admitted():
            caller = await call(BOARD)
            with closing(caller.writer), suppress(ConnectionError, asyncio.IncompleteReadError):
                return await caller.answer() == OK

        monkeypatch.setattr(connections, "MIN_IDLE_S", 10**6)
        monkeypatch.setattr(connections, "SURPLUS_S", 10**6)
        first, second = await call(HEALTH), await call(HEALTH)
        assert [await first.answer(), await second.answer()] == [OK, OK]
        assert await (await call(BOARD * 2)).answer() == REFUSED
        probe = await call(HEALTH + BOARD)
        assert await probe.answer() == OK
        assert await probe.is_closed()
        first.writer.close()
        await until(is_admitted)

    async def test_refusals_that_are_not_read_do_not_pile_up(self, call, monkeypatch):
        monkeypatch.setattr(connections, "MIN_IDLE_S", 10**6)
        monkeypatch.setattr(connections, "SURPLUS_S", 10**6)
        assert [await (await call(BOARD)).answer() for _ in range(4)] == [OK, OK, REFUSED, REFUSED]
        assert await (await call()).is_closed()

    async def test_one_who_leaves_before_their_refusal_takes_no_turn(self, call, monkeypatch):
        monkeypatch.setattr(connections, "MIN_IDLE_S", 10**6)
        monkeypatch.setattr(connections, "SURPLUS_S", 10**6)
        monkeypatch.setattr(overload, "TURNS_PER_TICK", 0)
        monkeypatch.setattr(overload, "TURNS_PER_READ", 0)
        admitted = [await call(HEALTH), await call(HEALTH)]
        assert [await caller.answer() for caller in admitted] == [OK, OK]
        monkeypatch.setattr(overload, "TURNS_PER_READ", 1)
        for _ in range(5):
            gone = await call(BOARD)
            gone.writer.write_eof()
            assert await gone.is_closed()
        refusal = asyncio.ensure_future((await call(BOARD)).answer())
        await (await call(HEALTH)).answer()  # By now the server has read what came before.
        admitted[0].send(HEALTH)
        assert await refusal == REFUSED

    async def test_an_idle_one_gives_way_and_a_busy_one_does_not(self, coordinator, call, monkeypatch):
        async def idle_is_closed():
            await call()
            return idle.reader.at_eof() or idle.reader.exception()

        watcher = await call(WATCH)
        await watcher.reader.readuntil(b"data: ")
        idle = await call(HEALTH)
        assert await idle.answer() == OK
        monkeypatch.setattr(connections, "MIN_IDLE_S", 0)
        await until(idle_is_closed)
        await coordinator.submit("b", "newcomer", value=1)
        await watcher.reader.readuntil(b"newcomer")


class TestWithOnePlace:
    @pytest.fixture
    def settings(self, settings):
        return settings.model_copy(update={"max_calls": 1})

    @pytest.fixture
    async def eager(self, call):
        """A caller who sends another request as soon as they have been refused."""
        await (await call(WATCH)).reader.readuntil(b"data: ")
        eager = await call(RANK)
        assert await eager.answer() == REFUSED
        eager.send(HEALTH)
        return eager

    @pytest.fixture
    def no_ticks(self, monkeypatch):
        monkeypatch.setattr(overload, "TURNS_PER_TICK", 0)
        monkeypatch.setattr(overload, "TURNS_PER_READ", 1 / 4)

    async def test_a_refused_caller_gets_a_turn_even_if_nothing_is_answered(self, eager):
        assert await eager.answer() == OK

    async def test_answers_to_others_earn_a_refused_caller_their_turn(self, no_ticks, eager, call):
        answer = asyncio.ensure_future(eager.answer())
        for _ in range(4):
            assert not answer.done()
            assert await (await call(HEALTH)).answer() == OK
        assert await answer == OK

    async def test_turns_that_were_saved_let_a_short_burst_be_refused_with_no_wait(
        self, no_ticks, call, monkeypatch
    ):
        monkeypatch.setattr(overload, "MAX_SAVED_TURNS", 2)
        caller = await call(HEALTH * 12)
        assert [await caller.answer() for _ in range(12)] == [OK] * 12
        await (await call(WATCH)).reader.readuntil(b"data: ")
        for _ in range(3):  # Two take the turns, and the last makes the next request wait.
            caller.send(RANK)
            assert await caller.answer() == REFUSED
        caller.send(HEALTH)
        answer = asyncio.ensure_future(caller.answer())
        for _ in range(4):
            assert not answer.done()
            assert await (await call(HEALTH)).answer() == OK
        assert await answer == OK

    async def test_a_caller_is_refused_unseen_and_counted_until_there_is_room(self, call, monkeypatch):
        async def is_admitted():
            caller.send(submit)
            return await caller.answer() == OK

        seen, answer, submit = [], Application.answer, post(len(EVENT)) + EVENT
        await (watcher := await call(WATCH)).reader.readuntil(b"data: ")
        monkeypatch.setattr(Application, "answer", lambda *given: seen.append(1) or answer(*given))
        monkeypatch.setattr(overload.Refusals, "forget_if_unused", lambda _: None)
        refused, caller = calls_answered("http", "submit", "RESOURCE_EXHAUSTED"), await call()
        for request, outcome in [(submit, REFUSED)] * 5 + [(HEALTH, OK)]:
            caller.send(request)
            assert await caller.answer() == outcome
        assert (len(seen), calls_answered("http", "submit", "RESOURCE_EXHAUSTED")) == (2, refused + 5)
        watcher.writer.close()
        await until(is_admitted)

    async def test_calls_that_arrive_together_are_refused_unseen_past_the_last_place(self, call, monkeypatch):
        async def together():
            for caller in callers:
                caller.send(RANK)
            return sorted([(await caller.answer())[0] for caller in callers])

        callers, seen, answer = [await call(HEALTH * 10) for _ in range(5)], [], Application.answer
        assert {await caller.answer() for caller in callers for _ in range(10)} == {OK}
        monkeypatch.setattr(overload.Refusals, "forget_if_unused", lambda _: None)
        assert await together() == [404, 429, 429, 429, 429]
        monkeypatch.setattr(Application, "answer", lambda *given: seen.append(1) or answer(*given))
        assert (await together(), len(seen)) == ([404, 429, 429, 429, 429], 1)


class TestWithKeys:
    """One key may take three of the four places."""

    GAME = "https://play.example.com"

    @pytest.fixture
    def keys(self, tmp_path):
        return [bearer(add_key(tmp_path / "keys.json", name, "read")) for name in ("greedy", "modest")]

    @pytest.fixture
    def settings(self, settings, keys, tmp_path):
        options = {"max_calls": 4, "keys_file": tmp_path / "keys.json", "cors_origins": (self.GAME,)}
        return settings.model_copy(update=options)

    async def test_a_repeated_refusal_is_for_one_key_and_a_page_can_read_it(self, http, keys):
        greedy, modest = (key | {"origin": self.GAME} for key in keys)
        async with AsyncExitStack() as watchers:
            for _ in range(3):
                await watchers.enter_async_context(
                    http.stream("GET", "/v1/boards/b/top/events", headers=greedy)
                )
            for key, status in (greedy, 429), (greedy, 429), (modest, 200):
                response = await http.get("/v1/boards/b", headers=key)
                assert (response.status_code, response.headers["access-control-allow-origin"]) == (
                    status,
                    self.GAME,
                )

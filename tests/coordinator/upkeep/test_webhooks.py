"""Webhooks, sent to a receiver on loopback."""

import logging
import time

import pytest
from prometheus_client import REGISTRY
from pydantic import ValidationError

from coordinator import Coordinator, Settings
from coordinator.upkeep import closing
from shardboard import Review, RewardRule, Tier, UnavailableError
from tests.support.rewards import ONE, TIERS, closed_season
from tests.support.server import until
from tests.support.views import crowd, until_archived
from tests.support.webhooks import KEYS, SECRETS, sending_to

SCORES = {"ann": 2, "bob": 1}
both_ledgers = pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"])


async def outbox(api):
    """Each webhook's attempts so far, and when it is due."""
    return await api._context.ledger.read(lambda s: s._sql.rows("SELECT attempts, due_at FROM outbox"))


async def until_outbox(api, attempts):
    async def is_reached():
        return [tried for tried, _ in await outbox(api)] == attempts

    await until(is_reached)


def counted(outcome):
    return REGISTRY.get_sample_value("shardboard_webhooks_total", {"outcome": outcome}) or 0


@both_ledgers
async def test_a_closing_and_a_settlement_are_sent_once_and_signed_with_each_secret(
    settings, receiver, clock
):
    rule = RewardRule(window="season", tiers=(Tier(name="é", max_percent="50.5"),))
    sending, started = sending_to(receiver, settings), int(time.time())
    async with Coordinator(sending) as api, Coordinator(sending):
        await closed_season(api, SCORES, rewards=[rule])
        await receiver.until(2)
        await until_outbox(api, [])

    when, tier = "2026-10-10T12:00:00Z", {"name": "é", "max_rank": None, "max_percent": 50.5, "players": 1}
    made = {"revision": 1, "total": 2, "tiers": [tier], "changed": 0, "settled_at": when}
    assert sorted((post.json for post in receiver.posts), key=str) == [
        {"type": "settlement.made", "timestamp": when, "data": {"board": "b", "window": ONE, **made}},
        {"type": "window.closed", "timestamp": when, "data": {"board": "b", "window": ONE, "players": 2}},
    ]
    assert len({post.headers["webhook-id"] for post in receiver.posts}) == 2
    for post in receiver.posts:
        assert (post.target, post.headers["content-type"]) == (
            "POST /hooks?token=hush HTTP/1.1",
            "application/json",
        )
        assert started <= int(post.headers["webhook-timestamp"]) <= time.time()
        assert list(map(post.is_signed_with, (*KEYS, b"x" * 24))) == [True, True, False]


@both_ledgers
async def test_a_failed_one_is_sent_again_with_its_id_after_longer_and_longer(
    settings, receiver, clock, caplog
):
    caplog.set_level(logging.WARNING)
    accepted, failures = receiver.answer, counted("failed")
    answers = (
        b"HTTP/1.1 500 Oh\r\n\r\n",
        b"",
        b"HTTP/1.1 307 Moved\r\nlocation: /there\r\n\r\n",
        b"nonsense\r\n\r\n",
    )
    receiver.answer = answers[0]
    async with Coordinator(sending_to(receiver, settings)) as api:
        await closed_season(api, SCORES)
        for attempt, following in enumerate((*answers[1:], accepted), 1):
            await until(lambda attempt=attempt: counted("failed") == failures + attempt)
            assert await outbox(api) == [(attempt, clock.time.timestamp() + 15 * 2**attempt)]
            receiver.answer = following
            clock.advance(seconds=15 * 2**attempt)
        await until_outbox(api, [])
    assert len(receiver.posts) == 5
    assert len({(post.target, post.headers["webhook-id"], post.body) for post in receiver.posts}) == 1
    logged = repr([vars(record) for record in caplog.records])
    assert ("answered 500" in logged, "hush" in logged) == (True, False)


async def test_a_receiver_that_hangs_delays_nothing_and_the_next_coordinator_sends_again(
    settings, receiver, clock
):
    accepted, receiver.answer = receiver.answer, None
    patient = sending_to(receiver, settings, webhook_timeout_s=600)
    async with Coordinator(patient) as api:
        await closed_season(api, SCORES)
        await receiver.until(1)
        receiver.answer = accepted
        assert (await api.submit("b", "cy", value=1)).visible
        assert (await api.settle("b", ONE, TIERS)).total == 2
        await receiver.until(2)
        await until_outbox(api, [1])
    clock.advance(seconds=1_200)
    async with Coordinator(patient) as api:
        await until_outbox(api, [])
    first, again = receiver.of_type("window.closed")
    assert (first.headers["webhook-id"], first.body) == (again.headers["webhook-id"], again.body)
    assert len(receiver.of_type("settlement.made")) == 1


@both_ledgers
async def test_a_backlog_of_flags_is_sent_whole_and_a_settlement_does_not_wait_behind_it(
    coordinator, settings, receiver, clock
):
    await closed_season(coordinator, SCORES, review=Review())
    await coordinator.submit_many("b", crowd(400, lambda _: 1)[0] + crowd(60, lambda _: 900)[0])
    clock.advance(minutes=1)
    await coordinator.settle("b", ONE, TIERS)
    accepted, receiver.answer = receiver.answer, None
    async with Coordinator(sending_to(receiver, settings, webhook_timeout_s=600)):
        await receiver.until(16)
        assert (len(receiver.posts), len(receiver.of_type("settlement.made"))) == (16, 1)
    receiver.answer = accepted
    clock.advance(hours=1)
    async with Coordinator(sending_to(receiver, settings, webhook_timeout_s=600)):
        await until_outbox(coordinator, [])
    assert (len(receiver.posts), len({post.headers["webhook-id"] for post in receiver.posts})) == (
        16 + 62,
        62,
    )


async def test_silence_is_a_failure_and_what_is_never_taken_expires(settings, receiver, clock):
    receiver.answer, failed, expired = None, counted("failed"), counted("expired")
    async with Coordinator(sending_to(receiver, settings, webhook_timeout_s=0.05)) as api:
        await closed_season(api, SCORES)
        await until(lambda: counted("failed") > failed)
        clock.advance(days=6)
        await until(lambda: REGISTRY.get_sample_value("shardboard_webhook_backlog_seconds") == 6 * 86_400)
        clock.advance(days=1)
        await until(lambda: counted("expired") == expired + 1)
        assert await outbox(api) == []


async def test_a_closing_that_is_interrupted_is_announced_once_and_kept_for_a_sender(
    coordinator, clock, monkeypatch
):
    archive, attempts = closing._archive, []

    async def fail_at_first(*arguments):
        attempts.append(1)
        if len(attempts) == 1:
            raise UnavailableError("the ledger is away")
        await archive(*arguments)

    monkeypatch.setattr(closing, "_archive", fail_at_first)
    await closed_season(coordinator, SCORES)
    await until_archived(coordinator, ONE)
    assert [tried for tried, _ in await outbox(coordinator)] == [0]
    clock.advance(days=7)
    await until_outbox(coordinator, [])


@pytest.mark.parametrize(
    ("url", "secrets"),
    [
        ("ftp://user:hush@127.0.0.1/", SECRETS),
        ("127.0.0.1/hush", SECRETS),
        ("http://127.0.0.1/hush", ()),
        ("http://127.0.0.1/", "whsec_hush"),
        ("http://127.0.0.1/", "hush" * 12),
    ],
)
def test_a_bad_url_or_secret_is_refused_and_not_quoted(url, secrets):
    with pytest.raises(ValidationError, match="webhook") as refusal:
        Settings(webhook_url=url, **{"webhook_secrets": secrets} if secrets else {})
    assert "hush" not in str(refusal.value)


def test_secrets_are_read_from_a_variable_and_never_shown(monkeypatch):
    monkeypatch.setenv("SHARDBOARD_WEBHOOK_SECRETS", ",".join(SECRETS))
    settings = Settings(webhook_url="http://127.0.0.1/hush")
    assert settings.webhook_secrets == SECRETS
    assert ("hush" in repr(settings), "whsec" in repr(settings)) == (False, False)

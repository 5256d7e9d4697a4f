"""Keys, scopes and rates apply to contests as they do to boards."""

import asyncio

import pytest

from shardboard import AsyncClient, PermissionDeniedError, ResourceExhaustedError
from tests.coordinator.contests.model import POINTS, TEAMS, live_match, open_match
from tests.support.keys import add_key

CALLS = {
    None: [lambda c: c.get_match("m"), lambda c: c.list_matches()],
    "read": [
        lambda c: c.get_contest(7),
        lambda c: c.list_contests("m"),
        lambda c: c.leaderboard(7),
        lambda c: c.rank(7, 101),
        lambda c: c.team("m", 101),
        lambda c: c.owner("m", 1),
    ],
    "write": [
        lambda c: c.create_contests("m", [7]),
        lambda c: c.put_teams("m", TEAMS),
        lambda c: c.enter("m", [(7, 101)]),
        lambda c: c.withdraw("m", [(7, 101)]),
        lambda c: c.post_points("m", 1, POINTS),
        lambda c: c.update_points("m", 2, {0: 1}),
    ],
    "admin": [
        lambda c: c.create_match("m"),
        lambda c: c.set_deadline("m", None),
        lambda c: c.freeze("m"),
        lambda c: c.settle("m"),
        lambda c: c.results("m"),
        lambda c: c.unfreeze("m"),
        lambda c: c.disqualify(7, 101, reason="a bot"),
        lambda c: c.cancel_contests("m", [7]),
        lambda c: c.cancel_match("m"),
        lambda c: c.refunds("m"),
        lambda c: c.reopen("m"),
        lambda c: c.list_settlements("m"),
        lambda c: c.prize_changes("m"),
        lambda c: c.list_actions("m"),
        lambda c: c.delete_match("m"),
    ],
}


@pytest.fixture
def secrets(keys_file):
    return {scope: add_key(keys_file, scope, scope) for scope in ("read", "write", "admin")} | {
        "boards": add_key(keys_file, "boards", "read", "write", "admin", boards=("m", "7")),
        "slow": add_key(keys_file, "slow", "write", rate_per_s=10_000),
    }


@pytest.fixture
def settings(settings, keys_file, secrets):
    return settings.model_copy(update={"keys_file": keys_file})


@pytest.mark.parametrize("key", ["read", "write", "admin", "boards"])
async def test_a_key_may_make_the_calls_of_its_scope_and_a_key_for_boards_none(server, secrets, key):
    async with AsyncClient(server.grpc_address, api_key=secrets[key]) as client:
        for scope, calls in CALLS.items():
            for call in calls:
                (outcome,) = await asyncio.gather(call(client.contests), return_exceptions=True)
                assert isinstance(outcome, PermissionDeniedError) == (
                    key == "boards" or scope not in (None, key)
                )


async def test_every_row_of_a_packed_write_counts_against_the_rate(server, secrets, api):
    await open_match(api)
    async with AsyncClient(server.grpc_address, api_key=secrets["slow"]) as client:
        await client.contests.enter("m", [(7, 101)] * 250_000)
        with pytest.raises(ResourceExhaustedError):
            await client.contests.enter("m", [(7, 101)])


async def test_an_action_names_its_key(server, secrets, api):
    await live_match(api)
    await api.create_match("next")
    async with (
        AsyncClient(server.grpc_address, api_key=secrets["admin"], timeout_s=60) as admin,
        AsyncClient(server.grpc_address, api_key=secrets["write"], timeout_s=60) as writer,
    ):
        await admin.contests.settle("m")
        await writer.contests.create_contests("next", [8], capacity=2)
    assert [(await api.list_actions(match))[0].actor for match in ("m", "next")] == ["admin", "write"]

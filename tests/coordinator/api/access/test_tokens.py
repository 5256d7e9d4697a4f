"""Player tokens, on gRPC and HTTP alike."""

import json
import time
from base64 import urlsafe_b64encode

import jwt
import pytest

from coordinator.api.access import rates, tokens
from coordinator.api.access.gate import Gate
from shardboard import (
    AsyncClient,
    BoardView,
    FailedPreconditionError,
    InvalidArgumentError,
    Leagues,
    PermissionDeniedError,
    ResourceExhaustedError,
    UnauthenticatedError,
    UnavailableError,
    player_token,
)
from shardboard.operations import Operations
from tests.coordinator.api.access.test_guarded import METHODS, ReachedError, Unguarded, call
from tests.support.http import JSON, bearer, body, refusal
from tests.support.keys import add_key
from tests.support.players import SECRET
from tests.support.rewards import ONE, TIERS, closed_season

B = "/v1/boards/b"
OTHER_SECRET = "another-secret-of-more-than-32-bytes"


@pytest.fixture
def settings(settings, player_settings):
    return settings.model_copy(update=player_settings)


@pytest.fixture
def gate(settings):
    return Gate(Unguarded(), settings)


def claims(**changes):
    """As the docs tell a backend in another language. None leaves a claim out."""
    now = int(time.time())
    given = {"aud": "shardboard", "sub": "bob", "boards": ["b"], "iat": now, "exp": now + 900} | changes
    return {name: value for name, value in given.items() if value is not None}


def signed(**changes):
    return jwt.encode(claims(**changes), SECRET)


def part(content):
    return urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")


def altered():
    header, _, signature = signed().split(".")
    return f"{header}.{part(claims(sub='ann'))}.{signature}"


def operations_of(gate, token):
    with gate.call(f"Bearer {token}") as operations:
        return operations


@pytest.mark.usefixtures("two_boards")
async def test_a_player_reads_the_top_and_their_standing_neighbours_and_friends(server, http):
    token = player_token(SECRET, "bob", ["b"], friends=["cy"])
    async with AsyncClient(server.grpc_address, api_key=token, timeout_s=60) as client:
        assert (await client.top("b", 100, profiles=True)).total == 4
        assert (await client.rank("b", "bob")).rank == 2
        assert [e.player_id for e in (await client.rank("b", "bob", around=1)).neighbours] == [
            "ann",
            "bob",
            "cy",
        ]
        assert [e.player_id for e in (await client.friends("b", ["cy", "bob"])).entries] == ["bob", "cy"]
        assert [s.rank for s in await client.rank_on_boards("bob", [BoardView(board="b")])] == [2]
        for refused in (client.rank("b", "cy"), client.submit("b", "bob", value=99), client.top("open")):
            with pytest.raises(PermissionDeniedError):
                await refused

    http.headers.update(bearer(token))
    assert body(await http.get(f"{B}/top"))["total"] == 4
    assert len(body(await http.get(f"{B}/players/bob?around=50"))["neighbours"]) == 4
    assert len(body(await http.post(f"{B}/friends", json={"player_ids": ["cy", "bob"]}))["entries"]) == 2
    for response in (
        await http.get(f"{B}/players/cy"),
        await http.post(f"{B}/scores", json={"player_id": "bob", "value": 99}),
        await http.get(f"{B}/top/events"),
        await http.get("/v1/matches/b"),
    ):
        assert refusal(response) == (403, "PERMISSION_DENIED")
    assert body(await http.get(f"{B}/players/bob"))["score"] == 30


async def test_a_player_reads_their_own_reward_and_no_other(coordinator, http):
    await closed_season(coordinator, {"bob": 1, "cy": 2})
    await coordinator.settle("b", ONE, TIERS)
    http.headers.update(bearer(signed()))
    assert body(await http.get(f"{B}/players/bob/reward?window={ONE}"))["rank"] == 2
    for path in ("players/cy/reward", "rewards"):
        assert refusal(await http.get(f"{B}/{path}?window={ONE}")) == (403, "PERMISSION_DENIED")


async def test_a_player_reads_their_own_league_and_no_other(coordinator, http):
    leagues = Leagues(window="season", divisions=("only",))
    await coordinator.create_board("b", shards=1, season="one", leagues=leagues)
    for player in "bob", "stranger":
        await coordinator.submit("b", player, value=1)
    http.headers.update(bearer(signed()))
    entries = body(await http.get(f"{B}/players/bob/league?profiles=true"))["entries"]
    assert [entry["player_id"] for entry in entries] == ["bob", "stranger"]
    assert refusal(await http.get(f"{B}/players/stranger/league")) == (403, "PERMISSION_DENIED")


@pytest.mark.usefixtures("two_boards")
async def test_a_player_cannot_send_the_large_bodies_that_a_key_can(http, keys_file):
    async def status(secret, size):
        content = b'{"player_ids": ["bob"]}'.ljust(size)
        return (await http.post(f"{B}/friends", content=content, headers=JSON | bearer(secret))).status_code

    assert [await status(signed(), size) for size in (2**16, 2**16 + 1, 2**20)] == [200, 413, 413]
    assert await status(add_key(keys_file, "k", "read"), 2**20) == 200


ALLOWED = {"top", "rank", "ranks", "rank_columns", "friends", "rank_on_boards", "reward", "league"}


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__qualname__)
async def test_every_other_operation_is_refused_even_for_the_players_own_id_and_board(gate, method):
    own = {"board": "b", "player_id": "bob", "player_ids": ["bob"], "views": [BoardView(board="b")]}
    given = {name: value for name, value in own.items() if name in method.__annotations__}
    of_boards = not method.__qualname__.startswith("Contest")
    with pytest.raises(ReachedError if of_boards and method.__name__ in ALLOWED else PermissionDeniedError):
        await call(operations_of(gate, signed()), method, **given)
    with (
        gate.call("", may_be_public=True) as anyone,
        pytest.raises(ReachedError if method is Operations.top else UnauthenticatedError),
    ):
        await call(anyone, method, **given | ({"board": "open"} if "board" in given else {}))


@pytest.mark.parametrize(
    "ask",
    [
        lambda player: player.top("other"),
        lambda player: player.top("b", 101),
        lambda player: player.top("b", fresh=True),
        lambda player: player.top("b", from_rank=11),
        lambda player: player.top("b", cursor="1abc"),
        lambda player: player.rank("other", "bob"),
        lambda player: player.rank("b", "cy"),
        lambda player: player.rank("b", "bob", around=51),
        lambda player: player.ranks("b", ["bob", "cy"]),
        lambda player: player.friends("b", ["bob", "cy", "ann"]),
        lambda player: player.friends("other", ["cy"]),
        lambda player: player.rank_on_boards("cy", [BoardView(board="b")]),
        lambda player: player.rank_on_boards("bob", [BoardView(board="b"), BoardView(board="other")]),
    ],
)
async def test_an_allowed_operation_cannot_reach_other_boards_players_or_pages(gate, ask):
    with pytest.raises(PermissionDeniedError):
        await ask(operations_of(gate, signed(friends=["cy"])))


BAD_TOKENS = {
    "has expired": lambda: signed(iat=time.time() - 100, exp=time.time() - 1),
    "it has expired": lambda: signed(iat=time.time() - 900, exp=time.time() - 800),
    "altered": altered,
    "signed with a secret": lambda: jwt.encode(claims(), OTHER_SECRET),
    "alg": lambda: f"{part({'alg': 'none'})}.{part(claims())}.",
    "alg value": lambda: f"{part({'alg': 'RS256'})}.{signed().partition('.')[2]}",
    "at most 3600 seconds": lambda: signed(iat=(now := int(time.time())), exp=now + 3_601),
    "3600 seconds after its iat": lambda: signed(iat=0),
    "not yet valid .iat": lambda: signed(iat=time.time() + 10**6, exp=time.time() + 10**6 + 60),
    "not yet valid .nbf": lambda: signed(nbf=time.time() + 10**6),
    "field `exp`": lambda: signed(exp=None),
    "field `iat`": lambda: signed(iat=None),
    "field `sub`": lambda: signed(sub=None),
    "field `boards`": lambda: signed(boards=None),
    '"aud"': lambda: signed(aud=None),
    "Audience": lambda: signed(aud="shop"),
    "Expected `array`": lambda: signed(boards="b"),
    "must be a string": lambda: signed(sub=7),
    "sub must be 1 to": lambda: signed(sub=""),
    "longer than": lambda: signed(friends=["x" * 200] * 30),
    "refused": lambda: "é.é.é",
}


@pytest.mark.parametrize("reason", BAD_TOKENS)
def test_a_bad_token_is_refused_with_its_reason(gate, reason):
    gate.call(f"Bearer {signed()}")
    with pytest.raises(UnauthenticatedError, match=reason):
        gate.call(f"Bearer {BAD_TOKENS[reason]()}")


async def test_both_protocols_refuse_a_bad_token(server, http):
    not_unicode = part({"alg": "HS256", "crit": ["\ud800"]}) + ".e30.e30"
    for token, reason in ((altered(), "altered"), (not_unicode, "critical")):
        assert refusal(await http.get(f"{B}/top", headers=bearer(token))) == (401, "UNAUTHENTICATED")
        async with AsyncClient(server.grpc_address, api_key=token, timeout_s=60) as client:
            with pytest.raises(UnauthenticatedError, match=reason):
                await client.top("b")


async def test_a_token_that_has_been_in_use_expires_even_for_an_open_stream(gate, monkeypatch):
    player = operations_of(gate, player_token(SECRET, "bob", ["b"], ttl_s=3_600))
    with pytest.raises(ReachedError):
        await player.top("b")
    monkeypatch.setattr(tokens, "time", lambda: time.time() + 3_600)
    with pytest.raises(UnauthenticatedError, match="expired"):
        await player.top("b")


def test_secrets_are_rotated_without_a_restart(gate, secrets_file):
    def accepted(token):
        try:
            return bool(gate.call(f"Bearer {token}"))
        except UnauthenticatedError:
            return False

    old, new = (player_token(f"{secret}\n", "bob", ["b"]) for secret in (SECRET, OTHER_SECRET))
    comment = "#a-comment-that-is-as-long-as-a-secret"
    for text, expected in [
        (SECRET, [True, False]),
        (f"\ufeff{SECRET} \r\n\r\n{comment}\r\n{OTHER_SECRET}\r\n", [True, True]),
        ("too short", [True, True]),
        (f"{comment}\n{OTHER_SECRET}", [False, True]),
        (comment, [False, False]),
    ]:
        secrets_file.write_text(text, encoding="utf-8")
        assert [accepted(old), accepted(new)] == expected
        assert not accepted(player_token(comment, "bob", ["b"]))


def test_a_coordinator_does_not_start_with_tokens_that_would_protect_nothing(settings, secrets_file):
    with pytest.raises(FailedPreconditionError, match="SHARDBOARD_KEYS_FILE"):
        Gate(None, settings.model_copy(update={"keys_file": None}))
    secrets_file.write_text("hunter2")
    with pytest.raises(FailedPreconditionError, match="at least 32 bytes") as refused:
        Gate(None, settings)
    assert "hunter2" not in str(refused.value)


async def test_the_rate_is_for_each_player_whatever_their_token(settings, monkeypatch):
    async def admitted(calls, **changes):
        outcomes = []
        for n in range(calls):
            with pytest.raises((ReachedError, ResourceExhaustedError)) as outcome:
                await operations_of(gate, signed(jti=str(n), **changes)).top("b", 100)
            outcomes.append(outcome.type)
        return outcomes.count(ReachedError)

    now = 1_000
    monkeypatch.setattr(rates, "monotonic", lambda: now)
    gate = Gate(Unguarded(), settings.model_copy(update={"token_rate_per_s": 4}))
    assert [await admitted(9), await admitted(9, sub="ann")] == [5, 5]
    now += 0.5
    assert await admitted(9) == 2


async def test_more_views_than_the_rate_pass_in_one_call_and_are_paid_off_afterwards(
    coordinator, two_boards, settings, keys_file, monkeypatch
):
    monkeypatch.setattr(rates, "monotonic", lambda: 1_000)
    gate = Gate(coordinator, settings.model_copy(update={"token_rate_per_s": 4}))
    for secret in (signed(), add_key(keys_file, "k", "read", rate_per_s=4)):
        caller = operations_of(gate, secret)
        assert [s.rank for s in await caller.rank_on_boards("bob", [BoardView("b")] * 20)] == [2] * 20
        with pytest.raises(ResourceExhaustedError, match=r"retry in 4\.000 s"):
            await caller.rank("b", "bob")


def test_rates_remember_a_bounded_number_of_players_and_keep_the_busy_ones(monkeypatch):
    monkeypatch.setattr(rates, "MAX_CALLERS", 10)
    counted = rates.Rates()
    assert counted.charge("busy", 10**6, 1) == 0
    for n in range(100):
        assert counted.charge(f"p{n}", 1, 1) == 0
        assert counted.charge("busy", 1, 1) > 0
    assert len(counted._paid_until) == 10


def test_players_together_leave_room_for_keys(settings, keys_file):
    gate = Gate(None, settings.model_copy(update={"max_calls": 4}))
    with gate.call(f"Bearer {signed()}"), gate.call("", may_be_public=True):
        with pytest.raises(ResourceExhaustedError):
            operations_of(gate, signed(sub="ann"))
        operations_of(gate, add_key(keys_file, "servers", "write"))


async def test_a_player_is_not_told_where_the_servers_are(settings):
    class Broken:
        async def top(self, *_):
            raise UnavailableError("10.0.0.5:6379 does not answer")

    with pytest.raises(UnavailableError, match=r"^\D*$"):
        await operations_of(Gate(Broken(), settings), signed()).top("b")


@pytest.mark.parametrize(
    "changes",
    [{"secret": "short"}, {"player_id": 7}, {"boards": "b"}, {"friends": ["x" * 200] * 30}, {"ttl_s": 0}],
)
def test_a_token_that_would_be_refused_is_not_minted(changes):
    with pytest.raises(InvalidArgumentError):
        player_token(**{"secret": SECRET, "player_id": "bob", "boards": ["b"]} | changes)

"""No operation can be reached without its key, its scope, its board and its cost."""

import inspect
from contextlib import aclosing

import numpy as np
import pytest

from coordinator.api.access import keyring
from coordinator.api.access.guarded import Guarded
from coordinator.api.access.keys import digest_of
from shardboard import BoardView, Event, PermissionDeniedError, Profile, UnauthenticatedError
from shardboard.columns import ALL_TIME, EventColumns
from shardboard.contests import Team
from shardboard.contests.columns import team_arrays
from shardboard.operations import Operations
from shardboard.operations.contests import ContestOperations
from shardboard.operations.declaration import Signature
from tests.support.declarations import DECLARED, Examples, label, public_methods
from tests.support.keys import add_key

SCOPES = {"read", "write", "admin"}
METHODS = [*public_methods(Operations).values(), *public_methods(ContestOperations).values()]
METHODS.remove(ContestOperations.send_part)  # It only calls the function that it is given.

TEAMS = [Team(team_id=n, athletes=[0, 1], captain=0, vice_captain=1) for n in range(3)]
IDS = ["ann", "bob", "cy"]
# What `Examples` cannot make, by the name of the method.
ARGUMENTS = {
    "submit": {"player_id": "ann", "value": 1},
    "submit_many": {"events": [Event(player_id=player, value=1) for player in IDS]},
    "submit_columns": {"events": EventColumns(player_ids=IDS, amounts=["1"] * 3, is_delta=[False] * 3)},
    "submit_to_boards": {"boards": {"b": [Event(player_id=player, value=1) for player in IDS]}},
    "rank_on_boards": {"views": [BoardView("b")] * 3},
    "rank_columns": {"player_ids": IDS, "view": ALL_TIME},
    "create_contests": {"contest_ids": [1, 2, 3]},
    "put_teams": {"teams": TEAMS},
    "enter": {"entries": [(1, 2)] * 3},
    "withdraw": {"entries": [(1, 2)] * 3},
    "store_contests": {"contest_ids": np.arange(3)},
    "store_teams": {"teams": team_arrays(TEAMS)},
    "store_entries": {"entries": np.ones((3, 2))},
}


class ReachedError(Exception):
    pass


class Unguarded:
    """Stands for the coordinator, and reports any call that gets through."""

    @property
    def contests(self):
        return self

    def __getattr__(self, name):
        def reach(*_, **__):
            raise ReachedError(name)

        return reach


async def call(guarded, method, **given):
    signature = Signature(method)
    given = ARGUMENTS.get(method.__name__, {}) | given
    needed = {name: kind for name, kind in signature.types.items() if name not in signature.defaults | given}
    owner = guarded.contests if method.__qualname__.startswith("Contest") else guarded
    answer = getattr(owner, method.__name__)(**Examples(in_request=True).of_each(needed), **given)
    if inspect.isawaitable(answer):
        return await answer
    async with aclosing(answer):
        return await anext(answer)


@pytest.fixture
def guard(keys_file):
    names = iter(range(100))

    def with_key(*scopes, **limits):
        secret = add_key(keys_file, f"key{next(names)}", *scopes, **limits)
        return Guarded(Unguarded(), keyring.Keyring(keys_file), digest_of(secret))

    return with_key


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.__qualname__)
async def test_no_method_gets_through_without_a_key_or_with_one_for_another_board(guard, keys_file, method):
    with pytest.raises(ReachedError):
        await call(guard(*SCOPES), method)
    with pytest.raises(UnauthenticatedError):
        await call(Guarded(Unguarded(), keyring.Keyring(keys_file), digest_of("revoked")), method)
    if method is not Operations.list_boards:  # It leaves the other boards out of its answer.
        with pytest.raises(PermissionDeniedError):
            await call(guard(*SCOPES, boards=("another",)), method)


@pytest.mark.parametrize("declared", DECLARED, ids=label)
async def test_an_operation_needs_the_scope_that_it_declares_and_no_other(guard, declared):
    for scope in SCOPES:
        with pytest.raises(ReachedError if declared.scope in (None, scope) else PermissionDeniedError):
            await call(guard(scope), declared.method)


@pytest.mark.parametrize(
    ("method", "arguments", "cost"),
    [
        (Operations.top, {}, 10),
        (Operations.top, {"limit": 10**9}, 10_000),
        (Operations.top, {"limit": -5}, 1),
        (Operations.rank, {}, 1),
        (Operations.rank, {"around": 3}, 7),
        (Operations.ranks, {"player_ids": IDS}, 3),
        (Operations.friends, {"player_ids": IDS}, 3),
        (Operations.watch, {"limit": 7}, 7),
        (Operations.export, {}, 1),
        (Operations.distribution, {}, 40),
        (Operations.list_segments, {}, 1_000),
        (Operations.get_profiles, {"player_ids": IDS}, 3),
        (Operations.set_profiles, {"profiles": dict.fromkeys(IDS, Profile())}, 3),
        (Operations.submit_many, {}, 3),
        (Operations.history, {}, 1),
        (Operations.list_actions, {}, 1),
        (ContestOperations.list_contests, {}, 100),
        (ContestOperations.leaderboard, {}, 10),
        (ContestOperations.rank, {"around": 2}, 5),
        (ContestOperations.team, {}, 1),
        (ContestOperations.create_contests, {}, 3),
        (ContestOperations.put_teams, {}, 3),
        (ContestOperations.withdraw, {"entries": np.ones((20_000, 2), int)}, 20_000),
        (ContestOperations.results, {}, 1),
    ],
)
async def test_a_call_counts_its_items_against_the_rate(guard, monkeypatch, method, arguments, cost):
    charged = []
    monkeypatch.setattr(keyring.Keyring, "charge", lambda _, __, items: charged.append(items))
    with pytest.raises(ReachedError):
        await call(guard(*SCOPES), method, **arguments)
    assert charged == [cost]

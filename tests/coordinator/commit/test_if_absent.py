"""`if_absent` gives a score only to players who have none."""

import pytest

from shardboard import Event, InvalidArgumentError
from shardboard.columns import EventColumns
from tests.support.views import scores_in

pytestmark = [
    pytest.mark.parametrize("ledger_kind", ["sqlite", "postgresql"]),
    pytest.mark.usefixtures("clock"),
]


@pytest.mark.parametrize("rules", [{}, {"order": "asc"}, {"keep": "best"}, {"windows": ["daily"]}])
async def test_only_players_with_no_score_get_one(coordinator, rules):
    await coordinator.create_board("b", shards=2, **rules)
    for player, value in ("live", 3), ("zero", 0), ("removed", 4):
        await coordinator.submit("b", player, value=value)
    await coordinator.remove("b", "removed")
    players = ["live", "new", "zero", "removed", "new"]
    events = EventColumns(player_ids=players, amounts=list("56789"), is_delta=[False] * 5, if_absent=True)
    result = await coordinator.submit_columns("b", events)
    assert (result.skipped, result.score_units, result.visible) == ([0, 2, 4], [3, 6, 0, 8, 6], True)
    for window in None, *rules.get("windows", ()):
        assert await scores_in(coordinator, window) == {"live": 3, "new": 6, "zero": 0, "removed": 8}


async def test_a_ban_hides_no_score_and_only_values_are_taken(coordinator):
    await coordinator.create_board("b", shards=2)
    await coordinator.submit("b", "cheat", value=3)
    await coordinator.ban("b", "cheat")
    events = [
        Event(player_id="cheat", value=9),
        Event(player_id="new", value=1, event_id="e"),
        Event(player_id="new", value=1, event_id="e"),
        Event(player_id="other", delta=1),
        Event(player_id="other", segments={"region": "eu"}),
    ]
    results = await coordinator.submit_many("b", events, if_absent=True)
    outcomes = [(r.score, r.skipped, r.duplicate) for r in results[:3]]
    assert outcomes == [(3, True, False), (1, False, False), (1, False, True)]
    assert [type(error) for error in results[3:]] == [InvalidArgumentError] * 2

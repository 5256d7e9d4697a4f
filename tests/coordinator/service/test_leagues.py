"""Leagues: groups, promotion and relegation."""

import asyncio
import random
from collections import Counter
from datetime import timedelta

import pytest
from msgspec.structs import replace

from coordinator import Coordinator
from coordinator.commit import leagues as seating
from coordinator.commit import writer
from coordinator.upkeep import promotions
from shardboard import (
    Event,
    FailedPreconditionError,
    InvalidArgumentError,
    Leagues,
    NotFoundError,
    Profile,
    Schedule,
    UnavailableError,
)
from tests.support.model import eventually, standings, triples
from tests.support.views import until_archived

pytestmark = pytest.mark.usefixtures("clock")

DIVISIONS = "bronze", "silver", "gold"
DAILY = Leagues(window="daily", divisions=DIVISIONS, size=4, promote=1, demote=1)
FIRST_DAY = "daily:2026-10-10"


@pytest.fixture(params=["tiered-sqlite", "range-postgresql"])
def stores(request):
    return request.param.split("-")


@pytest.fixture
def league_board(create):
    return lambda leagues=DAILY, **options: create(windows=["daily"], leagues=leagues, **options)


async def play(api, scores, **fields):
    results = await api.submit_many("b", [Event(player_id=p, delta=s, **fields) for p, s in scores.items()])
    assert all(result.visible for result in results)


async def divisions(api, players):
    return {player: (await api.league("b", player)).division for player in players}


async def members(api, player, window=None):
    league = await api.league("b", player, window=window)
    return league and "".join(entry.player_id for entry in league.entries)


async def stored_rows(api):
    tables = "league_groups", "league_seats", "league_careers"
    return await api._context.ledger.read(
        lambda s: [r for t in tables for r in s._sql.rows(f"SELECT * FROM {t}")]
    )


@pytest.mark.usefixtures("tiny_views")
@pytest.mark.parametrize("order", ["desc", "asc"])
async def test_days_of_random_play_on_two_coordinators_agree_with_a_model(
    coordinator, settings, league_board, clock, order
):
    await league_board(replace(DAILY, size=5, promote=2, demote=2), order=order)
    rng, level = random.Random(order), Counter()
    async with Coordinator(settings) as other:
        for day in range(4):
            scores = {player: rng.randrange(6) for player in rng.sample([f"p{n}" for n in range(40)], 31)}
            shares = [dict(list(scores.items())[at::4]) for at in range(4)]
            await asyncio.gather(*map(play, [coordinator, other] * 2, shares))
            leagues = dict(
                zip(scores, await asyncio.gather(*(other.league("b", p) for p in scores)), strict=True)
            )
            assert {p: league.division for p, league in leagues.items()} == {
                p: DIVISIONS[level[p]] for p in scores
            }

            for division in DIVISIONS:
                sizes = Counter(league.group for league in leagues.values() if league.division == division)
                full, rest = divmod(sizes.total(), 5)
                assert dict(sizes) == dict(enumerate([5] * full + [rest] * bool(rest), 1))
            for player, league in leagues.items():
                mates = [
                    p
                    for p, its in leagues.items()
                    if (its.division, its.group) == (league.division, league.group)
                ]
                table = standings({mate: scores[mate] for mate in mates}, order)
                assert triples(league.entries) == table
                (rank,) = (rank for mate, _, rank in table if mate == player)
                step = 1 if rank <= 2 else -1 if rank > len(table) - 2 else 0
                before, level[player] = level[player], min(max(level[player] + step, 0), 2)
                assert (player in league.promoted) - (player in league.demoted) == level[player] - before

            # On odd days the next events come within the grace, before the window has closed.
            clock.set(f"2026-10-{11 + day}T00:{'01' if day % 2 else '10'}:00Z")
            if day == 0:
                await until_archived(coordinator, FIRST_DAY)
    assert set(level.values()) == {0, 1, 2}


async def test_players_join_in_order_and_keep_their_group(coordinator, league_board):
    await league_board()
    await play(coordinator, dict(zip("fedcba", range(6), strict=True)))
    await coordinator.submit("b", "f", delta=9, metadata={"replay": "r"})
    await coordinator.set_profiles("b", {"f": Profile(name="F")})
    assert [await members(coordinator, player) for player in "fbz"] == ["fcde", "ab", None]
    league = await coordinator.league("b", "e", profiles=True, metadata=True)
    assert (league.window, league.group, league.promoted, league.final) == (FIRST_DAY, 1, ("f",), False)
    assert (league.entries[0].profile.name, league.entries[0].metadata) == ("F", {"replay": "r"})


async def test_moves_are_made_once_and_outlive_the_window(coordinator, league_board, clock):
    await league_board(window_retention_s=86_400)
    await play(coordinator, {"a": 3, "b": 2})
    played_at = clock.time
    clock.advance(days=1)
    await until_archived(coordinator, FIRST_DAY)
    late = [Event(player_id=player, delta=9, time=played_at) for player in "bc"]
    await coordinator.submit_many("b", late, backfill=True)
    past = await coordinator.league("b", "b", window=FIRST_DAY)
    assert (await members(coordinator, "b", FIRST_DAY), past.promoted, past.final) == ("ba", ("a",), True)
    assert await coordinator.league("b", "c", window=FIRST_DAY) is None
    await coordinator.ban("b", "a")
    assert (await coordinator.league("b", "b", window=FIRST_DAY)).promoted == ()
    await coordinator.unban("b", "a")
    await play(coordinator, {"b": 1})
    assert await divisions(coordinator, "b") == {"b": "bronze"}
    assert [a.detail for a in await coordinator.list_actions("b") if a.action == "promote"] == [FIRST_DAY]

    clock.advance(days=9)

    async def only_divisions_are_left():
        return len(await stored_rows(coordinator)) == 2

    await eventually(only_divisions_are_left)
    with pytest.raises(NotFoundError):
        await coordinator.league("b", "a", window=FIRST_DAY)
    waiting = await coordinator.league("b", "a")
    assert (waiting.division, waiting.group, waiting.entries) == ("silver", None, ())
    await play(coordinator, {"a": 1, "c": 1})
    assert await divisions(coordinator, "ac") == {"a": "silver", "c": "bronze"}


async def test_a_late_event_counts_towards_the_moves_until_they_are_made(coordinator, league_board, clock):
    await league_board()
    await play(coordinator, {"a": 3, "b": 2})
    played_at = clock.time
    await coordinator.submit("b", "a", delta=1, time=played_at + timedelta(hours=13))
    assert not (await coordinator.league("b", "a")).final, "an event dated ahead decided the group"

    clock.set("2026-10-11T00:01:00Z")
    await play(coordinator, {"b": 2, "c": 1}, time=played_at)
    assert await divisions(coordinator, "abc") == {"a": "bronze", "b": "silver", "c": "bronze"}
    await play(coordinator, {"a": 1, "d": 1})
    await play(coordinator, {"c": 9, "d": 9}, time=played_at)
    assert await members(coordinator, "a", FIRST_DAY) == "cba"
    assert await divisions(coordinator, "abc") == {"a": "bronze", "b": "silver", "c": "bronze"}
    assert not (await coordinator.league("b", "d")).final


async def test_an_interrupted_rollover_is_finished_and_moves_nobody_twice(
    coordinator, league_board, clock, monkeypatch
):
    steps, decide = [], promotions.decide

    def failing(*args):
        steps.append(decide(*args))
        if len(steps) == 2:
            raise UnavailableError("the ledger went away")

    monkeypatch.setattr(promotions, "decide", failing)
    monkeypatch.setattr(promotions, "_STEP_PLAYERS", 4)
    await league_board()
    await play(coordinator, dict(zip("abcdefghijkl", range(12), strict=True)))
    clock.advance(days=1)
    await until_archived(coordinator, FIRST_DAY)
    assert [list(moved) for moved in steps] == [["d"], ["h"], [], ["h"], ["l"]]
    assert Counter((await divisions(coordinator, "abcdefghijkl")).values()) == {"bronze": 9, "silver": 3}


@pytest.mark.parametrize("minutes", [1, 10])  # Within the grace, and after it.
async def test_a_window_that_has_ended_keeps_its_rules(
    coordinator, league_board, clock, closing_may_start, minutes
):
    await league_board(replace(DAILY, size=2))
    await play(coordinator, dict(zip("abcdef", range(6), strict=True)))
    clock.set(f"2026-10-11T00:{minutes:02}:00Z")
    await play(coordinator, {"a": 1})
    for promote in 2, 0:
        wider = Leagues(window="daily", divisions=("bronze", "iron", *DIVISIONS[1:]), promote=promote)
        await coordinator.update_board("b", leagues=wider)
    want = dict.fromkeys("ace", "bronze") | dict.fromkeys("bdf", "silver")
    assert await divisions(coordinator, "abcdef") == want
    assert (await coordinator.league("b", "c", window=FIRST_DAY)).promoted == ("d",)
    await play(coordinator, {"c": 1})

    await coordinator.update_board("b", clear=["leagues"])
    closing_may_start.set()
    clock.advance(hours=1)
    await until_archived(coordinator, FIRST_DAY)
    await coordinator.update_board("b", leagues=wider)
    assert (await coordinator.league("b", "e", window=FIRST_DAY)).final
    assert await divisions(coordinator, "abcdef") == want


async def test_a_batch_of_first_events_decides_only_a_few_groups_in_each_commit(
    coordinator, league_board, clock, monkeypatch
):
    decided, decide = [], seating.decide
    await league_board()
    await play(coordinator, {f"p{n}": n for n in range(24)})
    monkeypatch.setattr(writer, "_GROUP_PLAYERS_PER_COMMIT", 8)
    monkeypatch.setattr(seating, "decide", lambda *args: decided.append(len(args[-1])) or decide(*args))
    clock.set("2026-10-11T00:01:00Z")
    await play(coordinator, {f"p{n}": 1 for n in range(0, 24, 4)})
    assert decided == [2, 2, 2]


async def test_a_schedule_has_leagues_only_while_a_window_runs(coordinator, create, clock):
    raid = Schedule(name="raid", cron="0 10 * * *", duration_s=4 * 3_600)
    await create(schedules=[raid], leagues=replace(DAILY, window="raid"))
    await play(coordinator, {"a": 1, "b": 2})
    await coordinator.end_window("b", "raid")
    await play(coordinator, {"a": 5, "c": 1})
    assert [await members(coordinator, player) for player in "ac"] == ["ba", None]
    clock.advance(days=1)
    await play(coordinator, {"a": 1, "b": 1})
    assert await divisions(coordinator, "ab") == {"a": "bronze", "b": "silver"}


async def test_bans_removals_and_erasure(coordinator, league_board, clock):
    await league_board()
    await coordinator.ban("b", "x")
    await coordinator.submit("b", "x", delta=1)
    await play(coordinator, {"gone": 9, "a": 4, "b": 3, "c": 2})
    await coordinator.ban("b", "gone")
    await coordinator.remove("b", "b")
    await coordinator.unban("b", "x")
    assert [await members(coordinator, player) for player in ("gone", "a", "b", "x")] == [
        None,
        "ac",
        None,
        "x",
    ]
    await play(coordinator, {"b": 1})
    assert await members(coordinator, "b") == "acb"

    clock.advance(days=1)
    await play(coordinator, {"a": 1})
    assert (await divisions(coordinator, "a"), await coordinator.league("b", "gone")) == (
        {"a": "silver"},
        None,
    )
    for player in "gone", "a":
        await coordinator.erase("b", player)
    assert not [
        row for row in await stored_rows(coordinator) if "gone" in str(row) or '"a"' in row[-1] or "a" in row
    ]
    await play(coordinator, {"a": 1})
    assert await divisions(coordinator, "a") == {"a": "bronze"}

    await coordinator.delete_board("b")

    async def nothing_is_left():
        return not await stored_rows(coordinator)

    await eventually(nothing_is_left)


async def test_leagues_can_be_added_changed_and_cleared(coordinator, league_board, clock):
    await league_board(None)
    await play(coordinator, {"a": 5, "idle": 1})
    with pytest.raises(FailedPreconditionError, match="no leagues"):
        await coordinator.league("b", "a")
    assert (await coordinator.update_board("b", leagues=DAILY)).leagues == DAILY
    await play(coordinator, {"a": 1, "b": 2})
    assert [await members(coordinator, player) for player in ("a", "idle")] == ["ab", None]

    with pytest.raises(FailedPreconditionError, match="'gold'"):
        await coordinator.update_board("b", leagues=replace(DAILY, divisions=DIVISIONS[:2]))
    with pytest.raises(InvalidArgumentError, match="leagues names 'daily'"):
        await coordinator.update_board("b", windows=["monthly"])
    monthly = replace(DAILY, window="monthly", divisions=["wood", "bronze", "iron", "silver", "gold"])
    await coordinator.update_board("b", windows=["monthly"], leagues=monthly)
    await play(coordinator, {"a": 1, "b": 1, "c": 1})
    assert await divisions(coordinator, "abc") == {"a": "iron", "b": "wood", "c": "wood"}

    assert (await coordinator.update_board("b", clear=["leagues"])).leagues is None
    await coordinator.update_board("b", leagues=replace(monthly, divisions=("low", "high")))
    clock.advance(days=31)
    await play(coordinator, {"a": 1})
    assert await divisions(coordinator, "a") == {"a": "low"}


@pytest.mark.parametrize("stores", [("hash", "sqlite")])
async def test_bad_rules_are_refused(coordinator):
    for fault in (
        *({"window": window} for window in ("weekly", "rolling", FIRST_DAY, None)),
        *({"size": size} for size in (1, 201, "4")),
        *(
            {"divisions": names}
            for names in ((), "gold", ("a", "a"), ("",), ("x" * 65,), tuple(map(str, range(101))))
        ),
        {"promote": -1},
        {"promote": 3, "demote": 2},
    ):
        with pytest.raises(InvalidArgumentError):
            await coordinator.create_board(
                "b", windows=["daily"], rolling_days=2, leagues=replace(DAILY, **fault)
            )
    assert await coordinator.list_boards() == []

"""The checker of a fault run allows what the guarantees do, and no more."""

import numpy as np
import pytest
from msgspec.structs import replace

from bench.faults.checks import Check
from bench.faults.history import LAST_SEASON, ROLLING, SEASON, WINDOWS, History, View, player_id
from bench.faults.tally import Tally
from shardboard import Entry, Page, Standing, SubmitResult

ONE = np.array([1])


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = [0.0]
    for module in ("history", "checks"):
        monkeypatch.setattr(f"bench.faults.{module}.monotonic", lambda: now[0])
    return now


def board(*scores):
    return History(np.array(scores), np.zeros(len(scores), bool), len(WINDOWS))


def verdicts(history, method, *arguments, view=None):
    tally = Tally()
    getattr(Check(history, tally, view or View(), "here"), method)(*arguments)
    return {kind for kind in ("lost", "doubled", "wrong") if tally.counts[kind]}


def standing(score, rank, low=None, high=None, total=3):
    bounds = {"exact": low is None, "rank_low": low or rank, "rank_high": high or rank}
    return Standing(player_id=player_id(1), score=score, rank=rank, total=total, **bounds)


@pytest.mark.parametrize(
    ("visible", "age_s", "answer", "is_wrong"),
    [
        (True, 0.1, standing(120, 1), False),
        (True, 0.1, standing(120, 2), True),
        (True, 0.1, standing(120, 1, total=2), True),
        (True, 0.1, standing(20, 2), True),
        (True, 0.1, None, True),
        (False, 0.9, standing(20, 2), False),
        (False, 1.1, standing(20, 2), True),
        (False, 0.1, standing(121, 1), True),
        (None, 99, standing(20, 2), False),
        (None, 99, standing(120, 1), False),
        (True, 1.1, standing(120, 1, low=1, high=2), False),
        (True, 1.1, standing(120, 1, low=2, high=3), True),
        (True, 1.1, standing(120, 2, low=1, high=2), True),
    ],
)
def test_a_read_may_miss_only_a_write_that_is_unanswered_or_new_and_not_visible(
    clock, visible, age_s, answer, is_wrong
):
    history = board(30, 20, 10)
    change = history.add("event", ONE, np.array([100]))
    if visible is not None:
        change.acknowledge(visible=visible)
    clock[0] = age_s
    assert verdicts(history, "standings", ONE, [answer]) == ({"wrong"} if is_wrong else set())


def test_a_slow_read_is_judged_by_when_it_began(clock):
    history, tally = board(30, 20, 10), Tally()
    check = Check(history, tally, View(), "here")
    clock[0] = 5
    history.add("event", ONE, np.array([100])).acknowledge(visible=True)
    clock[0] = 60
    check.standings(ONE, [standing(20, 2)])
    assert not tally.examples


@pytest.mark.parametrize(("score", "expected"), [(120, set()), (20, {"lost"}), (220, {"doubled"})])
def test_a_write_and_the_ledger_must_count_an_event_once(clock, score, expected):
    history = board(30, 20)
    change = history.add("event", ONE, np.array([100]))
    assert verdicts(history, "results", change, [SubmitResult(player_id(1), score, False, True)]) == expected
    change.acknowledge(visible=True)
    clock[0] = 0.1
    assert (
        verdicts(history, "export", [Entry(player_id(1), score, 1), Entry(player_id(0), 30, 2)]) == expected
    )


@pytest.mark.parametrize(
    ("players", "is_wrong"), [([0, 1], False), ([1, 0], True), ([0, 0], True), ([0, 2], True), ([0], True)]
)
def test_a_page_must_list_a_tie_in_order_with_nobody_twice_or_left_out(players, is_wrong):
    entries = tuple(Entry(player_id(player), 5, 1) for player in players)
    page = Page(entries=entries, total=3, next_cursor=None, prev_cursor=None)
    assert bool(verdicts(board(5, 5, 5), "page", page, 1, 2)) == is_wrong


@pytest.mark.parametrize(
    ("players", "is_wrong"),
    [([0, 1, 2], False), ([1, 2, 3], True), ([0, 1, 3], True), ([0, 1], True), ([0, 2, 3], True)],
)
def test_neighbours_must_be_the_rows_around_the_player(players, is_wrong):
    answer = replace(standing(5, 1, total=4), neighbours=tuple(Entry(player_id(p), 5, 1) for p in players))
    assert bool(verdicts(board(5, 5, 5, 5), "neighbours", 1, answer, 1)) == is_wrong


def test_each_view_has_its_own_players_and_scores(clock):
    history = board(30, 20, 10)

    def settle(change):
        change.acknowledge(visible=False)
        clock[0] += 2

    def allows(view, answer):
        return not verdicts(history, "standings", ONE, [answer], view=view)

    settle(history.add("event", ONE, np.array([5]), in_segment=True))
    history.start_season()
    settle(history.correct(1, ROLLING, 7))
    for view, score in (View(in_segment=True), 25), (View(ROLLING), 7), (View(LAST_SEASON, True), 5):
        assert allows(view, standing(score, 1, total=1))
        assert not allows(view, standing(score + 1, 1, total=1))
        assert not allows(view, None)
    assert allows(View(SEASON), None)

    ban = history.set_banned(1, banned=True)
    assert allows(View(LAST_SEASON), None)
    assert allows(View(LAST_SEASON), standing(5, 1, total=1))
    settle(ban)
    assert not allows(View(LAST_SEASON), standing(5, 1, total=1))

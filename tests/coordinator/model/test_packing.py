"""Keys keep their meaning when a board's rules change, in Python and in both kinds of SQL."""

from contextlib import closing
from decimal import Decimal

import apsw
import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.ledger.packings import Packing
from coordinator.model.extent import Extent
from coordinator.model.packing import Conversion
from coordinator.model.rules import Rules
from coordinator.model.state import BoardState
from sharding.small import small_generation

KINDS = st.sampled_from([("shared", None), ("earliest", None), ("subscore", "asc"), ("subscore", "desc")])


@st.composite
def histories(draw):
    """Rules that one board could have in turn, and a score and tie-breaker from the first that all hold."""
    order, (ties, subscore_order) = draw(st.sampled_from(["asc", "desc"])), draw(KINDS)
    rules = [
        Rules(
            order=order,
            keep="latest",
            ties=ties,
            subscore_order=subscore_order,
            decimals=(decimals := draw(st.integers(0, 3))),
            max_units=draw(st.sampled_from([100, 12_345, 2 * 10**9])) * 10**decimals,
            epoch=draw(st.sampled_from([-5, 10**9, 10**9 + 3_000])) if ties == "earliest" else None,
            exact_top=1,
            tie_resolution=draw(st.sampled_from(["s", "ms"])) if ties == "earliest" else "s",
        )
        for _ in range(draw(st.integers(2, 4)))
    ]
    first = rules[0]
    tie = draw(st.sampled_from([0, first.last_tie]) | st.integers(0, min(first.last_tie, 5_000_000)))
    if ties == "subscore":
        tie = first.tie_of_subscore(draw(st.integers(0, min(each.last_tie for each in rules))))
    return rules, first.codec.pack(draw(st.integers(-100, 100)) * 10**first.decimals, tie)


def meaning(rules, key):
    (units,), subscores, times = rules.columns([key])
    return Decimal(rules.score(units)), subscores, [time * rules.tick_ms for time in times]


def formers_after(history):
    state = BoardState(
        id=1, name="b", rules=history[0], cursor_secret=b"", active=small_generation(1), heads=(0,)
    )
    for rules in history[1:]:
        state = state.with_rules(rules)
    return state.formers


@given(histories())
def test_a_stored_key_means_the_same_except_that_its_time_goes_to_the_nearest_that_each_packing_holds(case):
    history, key = case
    score, subscores, times = meaning(history[0], key)
    for rules in history[1:]:
        times = [min(max(t - t % rules.tick_ms, 1_000 * rules.epoch), 1_000 * rules.max_time) for t in times]
    assert meaning(history[-1], Packing(formers_after(history)).key(key)) == (score, subscores, times)


@given(histories())
def test_a_key_that_is_converted_back_converts_forth_to_the_same(case):
    """A commit relies on it, when it changes a view that has the new rules before its board."""
    (old, new, *_), key = case
    forth, back = Conversion.between(old, new), Conversion.between(new, old)
    assert forth.key(back.key(forth.key(key))) == forth.key(key)


@given(histories(), st.lists(st.integers(1 - 2**53, 2**53 - 1) | st.integers(-(10**12), 10**12), min_size=2))
def test_no_two_keys_swap_their_order_even_if_they_do_not_fit(case, keys):
    (old, new, *_), _ = case
    converted = Conversion.between(old, new).keys(sorted(keys))
    assert converted == sorted(converted)


@given(histories())
def test_a_loss_is_reported_exactly_when_a_key_would_change_its_meaning(case):
    (old, new, *_), key = case
    if old.epoch is not None and key % old.codec.span == old.last_tie and old.max_time < new.epoch:
        return  # That time only stands for "after max_time", so it may move on.
    extent = Extent.of(old, [key])
    is_kept = meaning(new, Conversion.between(old, new).key(key)) == meaning(old, key)
    assert is_kept == (not (extent.lost_score(old, new) or extent.lost_time(old, new)))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request):
    if request.param == "sqlite":
        connection = apsw.Connection(":memory:")
    else:
        connection = psycopg.connect(request.getfixturevalue("postgres").url(), autocommit=True)
    with closing(connection):
        yield connection


@given(case=histories())
def test_sql_reads_a_stored_key_as_python_does(database, case):
    history, key = case
    for at, rules in enumerate(history):
        stored = Packing(formers_after(history[: at + 1])).stored_key(key)
        if formers := formers_after(history):
            sql = (
                f"SELECT {Packing(formers).key_sql} FROM (SELECT CAST({stored} AS bigint) AS sort_key) AS one"
            )
            assert database.execute(sql).fetchall() == [(Packing(formers).key(stored),)]
        key = Conversion.between(rules, history[min(at + 1, len(history) - 1)]).key(key)

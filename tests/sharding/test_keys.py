"""Packing a score and its tie-breaker into one double."""

from hypothesis import given
from hypothesis import strategies as st

from sharding.keys import END, START, KeyCodec, just_after, tie_span

ids = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=4)


@st.composite
def codecs_with_two_rows(draw):
    most = draw(st.sampled_from([1, 9_999_999, 2**52 - 1, 2**53 - 1]) | st.integers(1, 2**53 - 1))
    codec = KeyCodec(draw(st.sampled_from([-1, 1])), tie_span(most))
    units = st.sampled_from([-most, 1 - most, 0, most - 1, most]) | st.integers(-most, most)
    rows = st.tuples(units, st.sampled_from([0, codec.span - 1]) | st.integers(0, codec.span - 1))
    return codec, draw(rows), draw(rows)


@given(codecs_with_two_rows())
def test_a_key_survives_a_double_and_unpacks_to_what_went_in(case):
    codec, row, _ = case
    key = codec.pack(*row)
    assert START[0] < key < END[0]
    assert codec.unpack(int(float(key))) == row


@given(codecs_with_two_rows())
def test_keys_sort_by_score_and_then_by_tie_breaker(case):
    codec, a, b = case
    assert (codec.pack(*a) < codec.pack(*b)) == ((codec.sign * a[0], a[1]) < (codec.sign * b[0], b[1]))


@given(ids, ids)
def test_no_player_lies_between_a_point_and_the_next(player, other):
    for candidate in (other, player, player + other):
        assert ((5, candidate) > just_after((5, player))) == (candidate.encode() > player.encode())

import tempfile
from operator import itemgetter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from coordinator.files import sorter
from coordinator.files.rows import make_rows

KEYS = st.text("ab\uffff😀", min_size=1, max_size=3)


@given(st.lists(st.lists(KEYS, max_size=60), max_size=20), st.integers(1, 2000), st.integers(1, 100))
def test_sorts_stably_and_bytewise(blocks, run_bytes, page_bytes):
    rows, got = [], []
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryFile() as spill:
        patch.setattr(sorter, "RUN_BYTES", run_bytes)
        patch.setattr(sorter, "PAGE_BYTES", page_bytes)
        sorting = sorter.Sorter("player", spill)
        for keys in blocks:
            block = make_rows(range(len(rows), len(rows) + len(keys)), {"player": keys})
            sorting.add(block)
            rows += block.to_pylist()
        for chunk in sorting.sorted():
            got += chunk.to_pylist()
    assert got == sorted(rows, key=itemgetter("player"))


@pytest.mark.usefixtures("small_sizes")
def test_one_giant_key_comes_back_in_small_chunks():
    with tempfile.TemporaryFile() as spill:
        sorting = sorter.Sorter("player", spill)
        for start in range(0, 5000, 100):
            sorting.add(make_rows(range(start, start + 100), {"player": ["same"] * 100}))
        chunks = [chunk["line"].to_pylist() for chunk in sorting.sorted()]
    assert [line for chunk in chunks for line in chunk] == list(range(5000))
    assert max(map(len, chunks)) < 500

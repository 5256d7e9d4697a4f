from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

from coordinator.files import packing
from coordinator.files import parquet as reader


def parquet(**columns):
    out = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), out, row_group_size=2)
    return out.getvalue().to_pybytes()


async def test_json_numbers_keep_their_digits(new_board):
    board = await new_board(decimals=3)
    await board.load(
        '\ufeff{"Player": "007", "score": 9007199254740.991, "other": [1]}\r\n\n'
        '{"score": "1.500", "Player": 123456789012345678901234567890}\n'
        '{"Player": " =1\u2028", "score": 1e2}',
        "scores.jsonl",
    )
    assert await board.scores() == {
        "007": Decimal("9007199254740.991"),
        "123456789012345678901234567890": Decimal("1.5"),
        " =1\u2028": 100,
    }


async def test_bad_json_lines_are_named(board):
    lines = [
        '{"player": "cut',
        '{"player": "a", "score": 1}',
        "",
        "[1]",
        '{"player": 1.0, "score": 1}',
        '{"player": "b", "score": true}',
        '{"player": "c", "score": null}',
        '{"score": 1}',
        '{"player": "d", "score": NaN}',
        '{"player": "\\ud800", "score": 1}',
    ]
    assert "line 1: not one JSON object" in await board.refusal("\n".join(lines), "scores.jsonl")
    assert "not JSON Lines" in await board.refusal('[{"player": "a", "score": 1}]', "scores.jsonl")
    summary = await board.load("\n".join(lines), "scores.txt", format="jsonl", skip_bad=True)
    assert [problem.line for problem in summary.skipped_rows] == [1, 4, 5, 6, 7, 8, 9, 10]
    assert await board.scores() == {"a": 1}


async def test_parquet_columns_of_many_types(new_board):
    board = await new_board(decimals=2, ties="earliest", epoch=datetime(2026, 1, 1, tzinfo=UTC))
    noon = datetime(2026, 7, 1, 12, tzinfo=UTC)
    for player, score, zone in [
        (pa.array([2**63 - 1]), pa.array([0.1]), "UTC"),
        (pa.array(["007"]).dictionary_encode(), pa.array([0.1], pa.float32()), "+05:30"),
        (pa.array([b"bytes"]), pa.array([Decimal("0.1")], pa.decimal128(20, 9)), "UTC"),
    ]:
        time = pa.array([noon], pa.timestamp("ns", zone))
        await board.load(parquet(player=player, score=score, time=time), "scores.parquet")
    assert [(entry.player_id, entry.score, entry.time) for entry in await board.entries()] == [
        (player, Decimal("0.1"), noon) for player in ("007", str(2**63 - 1), "bytes")
    ]


async def test_bad_parquet_is_named(board):
    for content, reason in [
        (parquet(player=["a", "b", "c"], score=[1, 2, None]), "row 3: the score is empty"),
        (parquet(player=["a"], score=[float("nan")]), "row 1: score 'nan'"),
        (parquet(player=[1.0], score=[1]), "ids must be text or integers"),
        (parquet(player=["a"], score=[[1]]), "column 'score' holds list"),
        (b"player,score\n", "not a readable Parquet file"),
    ]:
        assert reason in await board.refusal(content, "scores.parquet")


async def test_parquet_may_repeat_rows_but_not_unpack_to_something_huge(board, monkeypatch):
    monkeypatch.setattr(packing, "ALWAYS_ALLOWED_BYTES", 2**16)
    monkeypatch.setattr(reader, "_BLOCK_BYTES", 2**20)
    blocks, make_rows = [], reader.make_rows
    monkeypatch.setattr(reader, "make_rows", lambda *cells: blocks.append(make_rows(*cells)) or blocks[-1])

    def repeated(player, rows, first="a", **options):
        players = pa.concat_arrays([pa.array([first], pa.string()), pa.repeat(player, rows - 1)])
        out, table = pa.BufferOutputStream(), pa.table({"player": players, "score": pa.repeat(1, rows)})
        pq.write_table(table, out, compression="zstd", **options)
        return out.getvalue().to_pybytes()

    for content in (
        repeated("a", 2**20, max_rows_per_page=2**20),
        repeated("a" * 200, 2**13, use_dictionary=False),
        repeated("a" * 2**15, 2**9),
        repeated("a" * 2**15, 2**9, first=None),
    ):
        assert "unpacks to over 100 times" in await board.refusal(content, "a.parquet", skip_bad=True)
    assert max(block.nbytes for block in blocks) < 2**21
    summary = await board.load(repeated("b" * 200, 2**11), "a.parquet", if_absent=True)
    assert (summary.applied, summary.superseded) == (2, 2**11 - 2)

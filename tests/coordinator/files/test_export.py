import asyncio
import csv
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from coordinator.files.exporter import export_file
from shardboard import Event, InvalidArgumentError

FORMATS = ["csv", "tsv", "jsonl", "parquet"]
EPOCH = datetime(2026, 1, 1, tzinfo=UTC)
PIECES = [*"''=+-@\t\r\n \xa0\",;|\\\ufeff\u2028é✨a0", "007", "1.2E+11", "5.0", "1,234", "sep=", "null"]


def awkward_ids(rng):
    mixed = ["".join(rng.choices(PIECES, k=rng.randint(2, 4))) for _ in range(400)]
    return sorted({*PIECES, *mixed, "=1+1", "'=1+1", "=" * 256})


@pytest.mark.parametrize(
    ("ties", "decimals"), [("shared", 0), ("shared", 6), ("shared", 15), ("earliest", 2), ("subscore", 3)]
)
async def test_any_board_comes_back_unchanged_from_every_format(new_board, ties, decimals):
    rng = random.Random(decimals)
    settings = {"ties": ties, "decimals": decimals, "epoch": EPOCH if ties == "earliest" else None}
    board = await new_board(**settings)
    limit = (await board.api.get_board(board.name)).max_score
    events = [
        Event(
            player_id=player,
            value=rng.choice([limit, -limit, 0, Decimal(rng.randint(-2000, 2000)).scaleb(-decimals)]),
            time=EPOCH + timedelta(seconds=rng.randrange(9)) if ties == "earliest" else None,
            subscore=rng.randrange(9) if ties == "subscore" else None,
        )
        for player in awkward_ids(rng)
    ]
    await board.api.submit_many(board.name, events)
    for kind in FORMATS:
        assert await export_file(board.api, board.name, board.folder / f"out.{kind}") == len(events)
        copy = await new_board(**settings)
        await copy.load(None, f"out.{kind}")
        assert await copy.entries() == await board.entries(), kind


async def test_an_empty_board_comes_back_empty(board):
    for kind in FORMATS:
        assert await export_file(board.api, board.name, board.folder / f"out.{kind}") == 0
        assert (await board.load(None, f"out.{kind}")).applied == 0


async def test_the_text_formats_stay_as_released(new_board):
    board = await new_board(decimals=2, ties="earliest", epoch=EPOCH)
    await board.api.submit(board.name, "=1,1", value="-1.5", time=EPOCH)
    for kind, content in {
        "csv": b'rank,player_id,score,time\r\n1,"\'=1,1",-1.50,2026-01-01T00:00:00Z\r\n',
        "tsv": b"rank\tplayer_id\tscore\ttime\r\n1\t'=1,1\t-1.50\t2026-01-01T00:00:00Z\r\n",
        "jsonl": b'{"rank":1,"player_id":"=1,1","score":-1.50,"time":"2026-01-01T00:00:00Z"}\n',
    }.items():
        await export_file(board.api, board.name, board.folder / "out", format=kind)
        assert (board.folder / "out").read_bytes() == content


async def test_no_id_is_a_formula_in_a_spreadsheet(board):
    ids = awkward_ids(random.Random(1))
    await board.api.submit_many(board.name, [Event(player_id=player, value=1) for player in ids])
    await export_file(board.api, board.name, board.folder / "out.csv")
    with (board.folder / "out.csv").open(newline="", encoding="utf-8") as file:
        cells = [row["player_id"] for row in csv.DictReader(file)]
    assert len(cells) == len(ids)
    assert [cell for cell in cells if cell[0] in "=+-@\t\r\n "] == []
    assert {"'=1+1", "''=1+1", "007", "'"} <= set(cells)


async def test_an_interrupted_export_leaves_the_old_file(board):
    await board.load("player,score\na,1\n")
    path = board.folder / "scores.csv"
    export = asyncio.create_task(
        export_file(board.api, board.name, path, on_progress=lambda _: export.cancel())
    )
    with pytest.raises(asyncio.CancelledError):
        await export
    assert path.read_text() == "player,score\na,1\n"
    assert list(board.folder.glob(".*")) == []


async def test_export_needs_a_place_for_a_regular_file(board):
    with pytest.raises(InvalidArgumentError, match="not a regular file"):
        await export_file(board.api, board.name, board.folder, format="csv")
    with pytest.raises(InvalidArgumentError, match="no folder"):
        await export_file(board.api, board.name, board.folder / "absent" / "out.csv")


async def test_a_tiny_score_is_written_without_an_exponent(new_board):
    board = await new_board(decimals=9)
    await board.load("player,score\na,0\nb,1.5e-7\n")
    await export_file(board.api, board.name, board.folder / "out.csv")
    assert (board.folder / "out.csv").read_text().split()[1:] == ["1,b,0.000000150", "2,a,0.000000000"]

"""Metadata in files."""

import json

import pytest

from coordinator.files.exporter import export_file

METADATA = {"a": {"replay": 'é\t"=,\n', "laps": [1.25, 1e-7, 2**70], "sub": {}}, "b": None, "c": {}}


async def stored(board):
    page = await board.api.top(board.name, fresh=True, metadata=True)
    return {entry.player_id: entry.metadata for entry in page.entries}


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet"])
async def test_metadata_comes_back_unchanged_from_every_format(new_board, kind):
    board, copy = await new_board(), await new_board()
    for player, metadata in METADATA.items():
        await board.api.submit(board.name, player, value=1, metadata=metadata)
    await export_file(board.api, board.name, board.folder / f"out.{kind}", metadata=True)
    await copy.load(None, f"out.{kind}", metadata="metadata")
    assert await stored(copy) == METADATA


async def test_a_json_document_holds_it_as_an_object(board):
    rows = [{"player": player, "score": 1, "extra": metadata} for player, metadata in METADATA.items()]
    await board.load(json.dumps(rows), "scores.json", metadata="extra")
    assert await stored(board) == METADATA


async def test_a_cell_that_is_no_json_object_stops_the_import_at_its_line(board):
    refusal = await board.refusal("player,score,extra\na,1,{}\nb,2,r1\n", metadata="extra")
    assert "line 3" in refusal
    assert "metadata must be a JSON object" in refusal

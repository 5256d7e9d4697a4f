import gzip
import io
import json
import sys
import zipfile
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest

from coordinator.files import json_document

ROWS = [{"player": "007", "score": 3}, {"player": 42, "score": 5, "tags": [{"score": 9}]}]
SCORES = {"007": 3, "42": 5}
CSV = b"player,score\n007,3\n42,5\n"


def xlsx(hidden=(), **sheets):
    """A sheet is a list of rows, or cells by address."""
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for item in content:
            if isinstance(content, dict):
                sheet[item] = content[item]
            else:
                sheet.append(item)
    book.save(out)
    return out.getvalue()


def ods(*rows, repeated=1):
    def cell(value):
        if isinstance(value, timedelta):
            kind = f'"time" office:time-value="PT{value // timedelta(hours=1):02}H02M03S"'
        else:
            kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        attributes = f'office:value-type={kind} table:number-columns-repeated="{repeated}"'
        return f"<table:table-cell {attributes}><text:p>{value}</text:p></table:table-cell>"

    spaces = " ".join(
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    table = "".join(
        f'<table:table-row table:number-rows-repeated="{repeated}">'
        f"{''.join(map(cell, row))}</table:table-row>"
        for row in rows
    )
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            f"{table}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return out.getvalue()


async def test_every_kind_of_file_gives_the_same_board(new_board):
    table = [["player", "score"], ["007", 3], [42, 5]]
    lines = "".join(json.dumps(row) + "\n" for row in ROWS)
    for name, content, options in [
        ("a.json", json.dumps(ROWS), {}),
        ("a.json", "\ufeff" + json.dumps(ROWS, indent=1), {}),
        ("a.json", json.dumps(ROWS).encode("utf-16"), {"encoding": "utf-16"}),
        ("a.json", json.dumps({"score": 1, "tasks": ["x"], "maps": [{"id": 1}], "data": {"rows": ROWS}}), {}),
        ("a.json", json.dumps({"old": ROWS[:1], "new": {"all": ROWS}}), {"sheet": "new.all"}),
        ("a.json", lines, {}),
        ("a.jsonl.gz", gzip.compress(lines.encode()), {}),
        ("a.CSV.GZ", gzip.compress(CSV[:9]) + gzip.compress(CSV[9:]), {}),
        ("a.gz", gzip.compress(json.dumps(ROWS).encode()), {}),
        ("a.csv", "007,3\r\n\r\n42,5", {"no_header": True}),
        ("a.csv", "1;007;3,0\n2;42;5\n", {"no_header": True, "player": "2", "score": "3"}),
        ("a.ods", ods(*table), {}),
        (
            "a.xlsx",
            xlsx(Notes=[["hi"]], Empty=[], Old=table[:2], S=[["Cup"], [], *table], hidden=["Old"]),
            {},
        ),
        ("a.xlsx", xlsx(A=table[:2], B=table), {"sheet": "B"}),
        (
            "a.xlsx",
            xlsx(S={"B3": "007", "C3": 3, "B4": 42, "C4": 5}),
            {"no_header": True, "player": "2", "score": "3"},
        ),
    ]:
        board = await new_board()
        await board.load(content, name, **options)
        assert await board.scores() == SCORES, (name, content, options)


async def test_a_file_that_cannot_be_read_is_refused_with_its_cause(board):
    table = [["player", "score"], ["a", 1]]
    for name, content, options, reason in [
        ("a.json", json.dumps(ROWS)[:-1], {}, "not valid JSON"),
        ("a.json", "", {}, "not valid JSON"),
        ("a.json", '{"a": 1}', {}, "no array of objects"),
        (
            "a.json",
            json.dumps({"a": ROWS, "b": ROWS}),
            {},
            "'a', 'b' all have the columns: name one with --sheet",
        ),
        ("a.json", json.dumps({"a": ROWS}), {"sheet": "b"}, "no array of objects 'b' among 'a'"),
        ("a.json", json.dumps([*ROWS, 7]), {}, "row 3: not a JSON object"),
        ("a.json", '[{"player": 1.5, "score": 1}]', {}, "row 1: player must be a string or an integer"),
        ("a.json", '[{"player": "a", "score": %s}]' % ("9" * 5000), {}, "Nothing was imported"),
        ("a.json", "[" * 100_000, {}, "nested over 100 levels"),
        ("a.json", json.dumps(ROWS), {"no_header": True}, "--no-header is only for"),
        ("a.csv.gz", gzip.compress(CSV)[:-9], {}, "not a readable gzip file"),
        ("a.csv", "a,3\nb,5\n", {}, "--no-header"),
        ("a.csv", "1,a,3\n", {"no_header": True}, "among '1', '2', '3': name one with --player"),
        ("a.csv", "auth|1,3\nauth|2,5\n", {"no_header": True}, "pass --delimiter"),
        ("a.xlsx", CSV, {}, "not a readable workbook"),
        ("a.xlsx", xlsx(A=table, B=table), {}, "name one with --sheet"),
        ("a.xlsx", xlsx(A=table), {"sheet": "B"}, "no sheet 'B' among 'A'"),
        (
            "a.xlsx",
            xlsx(A={"B3": "player", "C3": "score", "B5": 76561198000000001, "C5": 1}),
            {},
            "row 5: player id",
        ),
        ("a.xlsx", xlsx(A=[*table, ["b", "#DIV/0!"]]), {}, "row 3: the score is empty, or a formula"),
        ("a.xlsx", xlsx(A=[*table, ["Total", 1]]), {}, "row of sums"),
        ("a.xlsx", xlsx(A=[*table, ["b", "1.500"]]), {}, "ambiguous"),
    ]:
        assert reason in await board.refusal(content, name, **options), (name, reason)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the reader's memory limit")
async def test_a_small_file_that_unpacks_to_something_huge_is_refused(board):
    padded = io.BytesIO(xlsx(S=[["player", "score"]]))
    with zipfile.ZipFile(padded, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2**26))
    for name, content in [
        ("a.csv.gz", gzip.compress(CSV) + gzip.compress(b"\n" * 2**24) * 1000),
        ("a.xlsx", padded.getvalue()),
        ("a.xlsx", xlsx(S={"A1": "player", "B1": "score", "XFD1048576": 1})),
        ("a.xlsx", xlsx(S={"A1": "player", "B1": "score", "CA1048576": 1})),
        ("a.ods", ods([1], repeated=9_000)),
    ]:
        assert "unpacks to over 100 times its size" in await board.refusal(content, name), name


@pytest.mark.parametrize("mark", [None, ","])
async def test_a_workbooks_typed_cells_are_read_as_they_show(new_board, mark):
    noon = datetime(2026, 7, 1, 12, tzinfo=UTC)
    board = await new_board(decimals=2, ties="earliest", epoch=noon, max_score=10**6)
    cells = {
        "sum": 0.1 + 0.2,
        "third": 1.125,
        "lap": time(0, 58, 41, 300_000),
        "long": timedelta(hours=30),
        "text": "2,5",
    }
    rows = [[player, score, noon.replace(tzinfo=None)] for player, score in cells.items()]
    content = xlsx(S=[["player", "score", "time"], *rows])
    assert "row 3: score 1.125" in await board.refusal(content, "a.xlsx", timezone="UTC", decimal_mark=mark)
    await board.load(content, "a.xlsx", timezone="UTC", decimal_mark=mark, round=True)
    assert [(e.score, e.time) for e in await board.entries()] == [
        (Decimal(score), noon) for score in ("108000", "3521.3", "2.5", "1.13", "0.3")
    ]


async def test_an_ods_duration_may_be_over_a_day(board):
    await board.load(ods(["player", "score"], ["a", timedelta(hours=1)], ["b", timedelta(hours=30)]), "a.ods")
    assert await board.scores() == {"a": 3723, "b": 108_123}


async def test_json_keeps_every_digit_across_blocks(new_board, monkeypatch):
    monkeypatch.setattr(json_document, "_BLOCK_ROWS", 2)
    board = await new_board(decimals=3)
    content = '[{"player": 123456789012345678901234567890, "score": 9007199254740.991}, null,'
    content += '{"player": "b", "score": "1:00.5"}, {"player": "c"}, {"player": "d", "score": "$1,000.50"}]'
    summary = await board.load(content, "a.json", skip_bad=True)
    assert [problem.line for problem in summary.skipped_rows] == [2, 4]
    assert list((await board.scores()).items()) == [
        ("123456789012345678901234567890", Decimal("9007199254740.991")),
        ("d", Decimal("1000.5")),
        ("b", Decimal("60.5")),
    ]


async def test_deltas_count_once_for_each_sheet_and_however_the_file_is_packed(board):
    content = xlsx(A=[["player", "score"], ["a", 1]], B=[["player", "score"], ["a", 10]])
    for sheet in "ABA":
        await board.load(content, "a.xlsx", add=True, sheet=sheet)
    await board.load(CSV, add=True)
    await board.load(gzip.compress(CSV), "a.csv.gz", add=True)
    assert await board.scores() == {"a": 11} | SCORES

import csv
import io
import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest

CLEAN = "player,score\n007,1200\nzoë,-5\n"
SCORES = {"007": 1200, "zoë": -5}


async def test_files_as_spreadsheets_save_them_give_the_same_board(new_board):
    for content, options in [
        (CLEAN, {}),
        (CLEAN.strip(), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",", ";"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ", "), {}),
        (CLEAN.replace("\n", ",,\n"), {}),
        ("sep=:\n" + CLEAN.replace(",", ":"), {}),
        (CLEAN.replace(",", "~"), {"delimiter": "~"}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        ('Spring "cup", final\n\n Player ID ,SCORE\n007,1200\n,\n\n  \nzoë,-5\n,\n', {}),
        ('"player","score"\n"007","1 200"\n"zoë","\N{MINUS SIGN}5.00"\n', {}),
        ('player,score,note\n007,"1,200.00","a\nb"\nzoë,-5\n', {}),
        ("player;score\n007;1.200\nzoë;-5,0\n", {"decimal_mark": ","}),
        ('player,score\n007,"1,200"\nzoë,-5\n', {"decimal_mark": "."}),
        ("player,score\n 007 ,1.2e3\nzoë\xa0,-5\n", {"trim_ids": True}),
        ("Who,Total Points\n007,1200\nzoë,-5\n", {"player": "who", "score": "total_points"}),
    ]:
        board = await new_board()
        await board.load(content, **options)
        assert await board.scores() == SCORES, content


async def test_a_bad_row_is_named_and_nothing_is_written(new_board):
    board = await new_board(max_score=10**6)
    for row, reason in [
        ("a,NaN", "not a finite decimal number"),
        ("a,0x10", "not a finite decimal number"),
        ("a,", "the score is empty"),
        ("a", "the score is empty"),
        (",5", "the player id is empty"),
        ("é" * 129 + ",5", "1 to 256 bytes"),
        ("a\0b,5", "NUL"),
        ("a,1.5", "not a whole number"),
        ("a,1000001", "outside the board's -1000000 to 1000000"),
        ("a,-1000001", "outside the board's"),
        ("a,1.000", "--decimal-point for 1.000, or --decimal-comma for 1000"),
        ('a,"1,000"', "--decimal-point for 1000, or --decimal-comma for 1.000"),
        ("a,1,000", "3 cells under a header of 2"),
        ("1.2E+11,5", "reformatted as a number"),
        ("1234.0,5", "reformatted as a number"),
        ("8\xa0201\xa0609,5", "reformatted as a number"),
        ("8.201.609,5", "reformatted as a number"),
        (" a,5", "--trim-ids or --verbatim-ids"),
        ('"Big" Al,5', "broken quotes"),
        ('"a,5', "broken quotes"),
    ]:
        message = await board.refusal(f'Title\nplayer,score\n"x\ny",1\n\n{row}\nz,1\n')
        assert "line 6: " in message, row
        assert reason in message


async def test_an_unreadable_file_is_refused_with_its_cause(board):
    assert "empty" in await board.refusal("")
    assert "no such file" in await board.refusal(None, "absent.csv")
    assert "--format" in await board.refusal(CLEAN, "scores.doc")
    assert "--encoding" in await board.refusal(CLEAN.encode("cp1252"))
    assert "not a known text encoding" in await board.refusal(CLEAN, encoding="klingon")
    assert "--delimiter" in await board.refusal(CLEAN, delimiter=";;")
    assert "among 'player', 'total': name one with --score" in await board.refusal("Cup\nplayer;total\na;1\n")
    assert "2 columns are named 'score'" in await board.refusal("player,score,score\na,1,2\n")
    assert "subscore ties" in await board.refusal("player,score,s\na,1,2\n", subscore="s")
    assert "every row is bad" in await board.refusal("player,score\na,x\n", skip_bad=True)
    assert "line 2: broken quotes" in await board.refusal('player,score\n"a,1\nb,2\n', skip_bad=True)


async def test_scores_keep_every_digit_up_to_the_limit(new_board):
    board = await new_board(decimals=3)
    rows = "player,score\na,9007199254740.991\nb,9007199254740.992\nc,1.234\nd,0.0001\n"
    summary = await board.load(rows, skip_bad=True)
    assert [problem.line for problem in summary.skipped_rows] == [3, 5]
    assert await board.scores() == {"a": Decimal("9007199254740.991"), "c": Decimal("1.234")}


async def test_decimal_commas_are_read_only_where_they_are_certain(new_board):
    board = await new_board(decimals=3)
    assert "ambiguous" in await board.refusal("player;score\na;1.234\n")
    assert "needs --decimal-comma" in await board.refusal("player\tscore\na\t1.234\nb\t2,5\n")
    assert "does not go with" in await board.refusal("player;score\na;2.5\n", decimal_mark=",")
    await board.load("player;score\na;2,5\nb;1.234,5\n")
    await board.load("player;score\nc;1,234\n", decimal_mark=",")
    assert await board.scores() == {"a": Decimal("2.5"), "b": Decimal("1234.5"), "c": Decimal("1.234")}


async def test_a_row_of_sums_is_not_taken_for_a_player(board):
    assert "line 4: 'Total' looks like a row of sums" in await board.refusal(CLEAN + "Total,1195\n,\n")
    await board.load("player,score\nTotal,1\na,2\n")
    await board.load("rank,player_id,score\n1,Sum,3\n")
    assert await board.scores() == {"Total": 1, "a": 2, "Sum": 3}


async def test_ids_of_a_foreign_file_are_not_unescaped(board):
    await board.load("player_id,score\n'=1+1,1\n")
    await board.load("rank,player_id,score\n1,'Tis,2\n")
    await board.load("rank,player_id,score\n1,'-a,3\n2,1.2E+11,4\n3, b,5\n", verbatim_ids=True)
    assert await board.scores() == {"'=1+1": 1, "'Tis": 2, "'-a": 3, "1.2E+11": 4, " b": 5}


@pytest.mark.usefixtures("small_sizes")
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
async def test_line_numbers_hold_across_blocks_and_both_parsers(board, line_end):
    rng, out, scores, bad_lines = random.Random(1), io.StringIO(), {}, []
    writer = csv.writer(out, lineterminator=line_end)
    writer.writerow(["player", "score", "note"])
    for number in range(1500):
        player = rng.choice(["p{}", 'p"{}', "p,{}", "\ufeff{}"]).format(number)
        if rng.random() < 0.02:
            writer.writerow([])
        if bad := rng.random() < 0.05:
            bad_lines.append(out.getvalue().count("\n") + 1)
        else:
            scores[player] = number
        writer.writerow([player, "x" if bad else number, "long\n" * 50 if rng.random() < 0.02 else ""])
    summary = await board.load(out.getvalue(), skip_bad=True)
    assert [problem.line for problem in summary.skipped_rows] == bad_lines
    assert await board.scores() == scores


async def test_times_in_many_forms_break_ties(new_board):
    epoch, noon = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 7, 1, 12, tzinfo=UTC)
    board = await new_board(ties="earliest", epoch=epoch)
    for cell, options, reason in [
        ("2026-07-01 12:00", {}, "pass --timezone"),
        ("01/07/2026 12:00", {"timezone": "UTC"}, "pass --time-format"),
        ("2026-02-30T12:00:00Z", {}, "is not a time"),
        ("2025-12-31T23:59:59Z", {}, "outside the board's"),
        ("9000-01-01T00:00:00Z", {}, "outside the board's"),
        ("2026-10-25 02:30", {"timezone": "Europe/Paris"}, "change of clocks"),
        ("2026-07-01 12:00", {"timezone": "Mars"}, "not a zone"),
        ("", {}, "the time is empty"),
    ]:
        assert reason in await board.refusal(f"player,score,time\na,1,{cell}\n", **options)
    forms = [
        ("2026-07-01T12:00:00Z", {}),
        ("2026-07-01 14:00:00.25+02:00", {}),
        ("2026-07-01 12:00:00 UTC", {}),
        ("2026-07-01 14:00", {"timezone": "Europe/Paris"}),
        ("01/07/2026 12:00", {"timezone": "UTC", "time_format": "%d/%m/%Y %H:%M"}),
        ("1782907200", {"time_format": "unix"}),
        ("1782907200000", {"time_format": "unix-ms"}),
    ]
    for number, (cell, options) in enumerate(forms):
        await board.load(f"player,score,time\np{number},1,{cell}\n", **options)
    assert [entry.time for entry in await board.entries()] == [noon] * len(forms)


async def test_a_subscore_board_needs_a_subscore_that_fits(new_board):
    board = await new_board(ties="subscore", subscore_order="asc")
    limit = (await board.api.get_board(board.name)).max_subscore
    assert "--subscore" in await board.refusal("player,score\na,1\n")
    assert "line 2: the subscore is empty" in await board.refusal("player,score,subscore\na,1,\n")
    for subscore in (-1, limit + 1):
        assert "outside the board's" in await board.refusal(f"player,score,subscore\na,1,{subscore}\n")
    await board.load(f"player,score,laps\na,100,{limit}\nb,100,0\n", subscore="laps")
    assert [(entry.player_id, entry.subscore) for entry in await board.entries()] == [("b", 0), ("a", limit)]

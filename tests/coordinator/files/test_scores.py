import random
from decimal import ROUND_HALF_UP, Decimal

import pytest


def column(*cells):
    return "player\tscore\n" + "".join(f"p{at}\t{cell}\n" for at, cell in enumerate(cells))


async def read(new_board, cells, decimals=2, **options):
    board = await new_board(decimals=decimals)
    await board.load(column(*cells), **options)
    scores = await board.scores()
    return [scores.get(f"p{at}") for at in range(len(cells))]


def numbers(text):
    return [None if word == "none" else Decimal(word) for word in text.split()]


async def test_durations_are_seconds(new_board):
    for cells, options, seconds in [
        (["1:02:03", "00:00:09", "100:00:00.5", "-0:01:00"], {}, "3723 9 360000.5 -60"),
        (["58:41.3", "2:05,25", "75:30", "59.8"], {}, "3521.3 125.25 4530 59.8"),
        (["PT1H2M3.5S", "PT90M"], {}, "3723.5 5400"),
        (["59:59", "1:00:01"], {}, "3599 3601"),
        (["3:45"], {"duration": "m:ss"}, "225"),
        (["3:45", "3:45:10"], {"duration": "h:mm"}, "13500 13510"),
        (["1:00.500", "1:00.125"], {"round": True}, "60.5 60.13"),
    ]:
        assert await read(new_board, cells, **options) == numbers(seconds), cells


@pytest.mark.usefixtures("small_sizes")
async def test_the_whole_column_decides_whether_two_parts_are_ambiguous(board):
    for options in ({}, {"skip_bad": True}):
        assert "'3:45' are ambiguous: pass --duration" in await board.refusal(
            column(*["3:45"] * 99), **options
        )
    await board.load(column(*["3:45"] * 99, "1:00:00"))
    assert set((await board.scores()).values()) == {225, 3600}


async def test_amounts_may_have_a_currency_and_an_accountants_minus(new_board):
    for cells, options, amounts in [
        (
            ["$1,250,000", "$ 5", "-$5.25", "$-5", "($15.75)", "$ (1,000.50)", "7"],
            {},
            "1250000 5 -5.25 -5 -15.75 -1000.5 7",
        ),
        (["(15.75)", "4.25-", "( 3 )", "1,000.5-"], {}, "-15.75 -4.25 -3 -1000.5"),
        (["1.250\xa0€", "-2,50 €", "€3", "4,25- €"], {"decimal_mark": ","}, "1250 -2.5 3 -4.25"),
        (["R$ 12,50", "\N{MINUS SIGN}R$ 1"], {}, "12.5 -1"),
        (["\uffe5\uff11\uff12\uff0e\uff15"], {}, "12.5"),  # in full-width characters
        (["₹12,34,567"], {}, "1234567"),
    ]:
        assert await read(new_board, cells, **options) == numbers(amounts), cells


async def test_a_score_that_could_be_misread_is_refused_with_its_cause(new_board):
    board = await new_board(decimals=2)
    for cells, options, reason in [
        (["$5", "€5"], {}, "line 3: score '€5' is in €, but earlier scores are in $"),
        (["$5", "A$5"], {}, "is in A$"),
        (["$980,500"], {}, "--decimal-point for 980500"),
        (["2.10483"], {}, "more than 2 decimals: pass --round"),
        (["E"], {}, "--map E=SCORE"),
        (["did not start"], {}, "--map 'did not start'=SCORE"),
        (["-"], {}, "--map"),
        (["1:02:03", "+0:12"], {}, "gap to the leader"),
        (["58:41.3"], {"duration": "h:mm"}, "does not go with --duration h:mm"),
        (["1e999999999"], {"round": True}, "too large"),
        (["E"], {"mapping": {"E": "even"}}, "--map 'E': 'even' is neither a number nor `skip`"),
        (["E"], {"mapping": {"E": "0.001"}}, "--map 'E': score 0.001 has more than 2 decimals"),
        (["E"], {"mapping": {"E": "0", "e": "1"}}, "twice"),
        *(
            ([cell], {}, "not a finite decimal number")
            for cell in [
                "1:60",
                "1:2",
                "1:02:03:04",
                "(-5)",
                "-5-",
                "(5",
                "$5€",
                "5%",
                "$5k",
                "$-$5",
                "$1-2",
                "12.5.1",
            ]
        ),
    ]:
        assert reason in await board.refusal(column(*cells), **options), cells


async def test_map_gives_words_a_score_or_leaves_their_rows_out(new_board):
    mapping = {"E": "0", "DNF": None, "": "1.5", "999": None, "7": "1:00:00"}
    cells = ["e", " DNF ", "", "999", "7", "-2", "x"]
    assert await read(new_board, cells, mapping=mapping, skip_bad=True) == numbers(
        "0 none 1.5 none 3600 -2 none"
    )
    summary = await (await new_board(decimals=1)).load(column(*cells), mapping=mapping, skip_bad=True)
    assert (summary.applied, summary.omitted, [problem.line for problem in summary.skipped_rows]) == (
        4,
        2,
        [8],
    )


@pytest.mark.parametrize("decimals", [0, 3, 15])
async def test_round_goes_half_away_from_zero_on_the_fast_path_and_the_slow(new_board, decimals):
    rng = random.Random(decimals)
    cells = [
        f"{rng.randint(-8, 8)}.{''.join(rng.choices('04559', k=rng.randint(1, 24)))}" for _ in range(300)
    ]
    cells += [f"{sign}2.{'0' * decimals}5" for sign in ("", "-")] + ["1e-400"]
    expected = [Decimal(cell).quantize(Decimal(10) ** -decimals, ROUND_HALF_UP) for cell in cells]
    assert await read(new_board, cells, decimals, round=True, decimal_mark=".") == expected


async def test_round_does_not_guess_what_a_point_means(board):
    assert "ambiguous" in await board.refusal(column("1.500"), round=True)


async def test_bad_rows_are_grouped_by_reason(board):
    cells = [""] * 1200 + ["DNF"] * 30 + ["WD", "12.5.1", "1.5", "-22.25", "7"]
    summary = await board.load(column(*cells), skip_bad=True)
    assert [(reason.count, [e.line for e in reason.examples]) for reason in summary.skipped_reasons] == [
        (1200, [2]),
        (31, [1202, 1232]),
        (1, [1233]),
        (2, [1234, 1235]),
    ]

import random
from collections import Counter

import pytest

pytestmark = pytest.mark.usefixtures("small_sizes")


def shuffled_rows():
    rng = random.Random(1)
    rows = [
        (rng.choice(["busy", f"p{rng.randrange(400)}"]), rng.randint(-9, 9), rng.randrange(3))
        for _ in range(900)
    ]
    return rows, "player,score,subscore\n" + "".join(f"{p},{score},{sub}\n" for p, score, sub in rows)


async def test_players_with_several_values_are_counted_and_the_first_named(board):
    rows, content = shuffled_rows()
    repeated = sorted(player for player, count in Counter(row[0] for row in rows).items() if count > 1)
    summary = await board.load(content)
    assert summary.repeated_players == len(repeated)
    assert [(p.player_id, p.lines) for p in summary.first_repeated] == [
        (player, [line for line, row in enumerate(rows, 2) if row[0] == player][:2])
        for player in repeated[:5]
    ]
    assert (await board.load(content, add=True)).repeated_players == 0


@pytest.mark.parametrize(
    "rules",
    [{}, {"keep": "best", "order": "asc"}, {"keep": "best", "ties": "subscore", "subscore_order": "asc"}],
)
async def test_if_absent_spares_live_scores_and_gives_the_others_what_a_plain_import_would(new_board, rules):
    rows, content = shuffled_rows()
    plain, careful = await new_board(**rules), await new_board(**rules)
    await plain.load(content)
    live = rows[1][0] if rows[0][0] == "busy" else rows[0][0]
    assert live != "busy"
    await careful.api.submit(careful.name, live, value=77, subscore=0 if "ties" in rules else None)
    summary = await careful.load(content, if_absent=True)

    expected = {e.player_id: (e.score, e.subscore) for e in await plain.entries()}
    expected[live] = 77, 0 if "ties" in rules else None
    assert {e.player_id: (e.score, e.subscore) for e in await careful.entries()} == expected
    assert (summary.applied, summary.present, summary.superseded) == (
        len(expected) - 1,
        1,
        900 - len(expected),
    )

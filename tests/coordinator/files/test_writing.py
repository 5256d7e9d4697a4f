import asyncio
import random
from collections import Counter

import pytest

from shardboard import NotFoundError

pytestmark = pytest.mark.usefixtures("small_sizes")


def events(count):
    """Shuffled rows, in which one player has enough to fill several batches."""
    rng = random.Random(count)
    return [(rng.choice(["busy", f"p{rng.randrange(200)}"]), rng.randint(-99, 99)) for _ in range(count)]


def as_csv(rows):
    return "player,score\n" + "".join(f"{player},{score}\n" for player, score in rows)


def totals(rows):
    sums = Counter()
    for player, score in rows:
        sums[player] += score
    return dict(sums)


async def test_each_players_last_row_wins(board):
    rows = events(1000)
    summary = await board.load(as_csv(rows))
    assert (summary.applied, summary.repeats) == (1000, 0)
    assert await board.scores() == dict(rows)


async def test_an_interrupted_add_is_finished_by_running_it_again(board):
    rows = events(2000)

    def interrupt(step):
        if step.job == "import" and step.done >= 300:
            first_run.cancel()

    first_run = asyncio.create_task(board.load(as_csv(rows), add=True, on_progress=interrupt))
    with pytest.raises(asyncio.CancelledError):
        await first_run
    summary = await board.load(None, add=True, player="Player")
    assert 300 <= summary.repeats < 2000
    assert summary.applied + summary.repeats == 2000
    assert await board.scores() == totals(rows)


async def test_another_file_or_score_column_adds_again(board):
    await board.load("player,score,bonus\na,1,10\na,1,10\n", add=True)
    await board.load(None, add=True, score="bonus")
    await board.load("player,score,bonus\na,1,10\n", add=True)
    assert await board.scores() == {"a": 23}


async def test_event_ids_for_add_stay_as_released(board):
    await board.load("player,score\na,5\n", add=True)
    again = await board.api.submit(board.name, "a", delta=5, event_id="74566372b049da7614665ae9-2")
    assert again.duplicate


async def test_an_event_counts_once_for_each_player(board):
    content = "player,score,match\na,5,m1\nb,5,m1\na,5.0,m1\na,1,m2\n"
    summary = await board.load(content, add=True, event="match")
    assert (summary.applied, summary.repeats) == (3, 1)
    assert await board.scores() == {"a": 6, "b": 5}


async def test_an_event_id_reused_with_another_score_is_a_bad_row(board):
    content = "player,score,match\n" + "a,5,m1\nb,1,m1\n" * 300 + "a,6,m1\n"
    message = await board.refusal(content, add=True, event="match")
    assert "line 602: player 'a' already has event 'm1' on line 2 with another score" in message
    summary = await board.load(content, add=True, event="match", skip_bad=True)
    assert (summary.applied, summary.repeats, summary.skipped, summary.refused) == (2, 598, 1, 0)
    assert await board.scores() == {"a": 5, "b": 1}


async def test_a_delta_past_the_limit_is_reported_by_line(new_board):
    board = await new_board(max_score=100)
    summary = await board.load("player,score\nz,60\na,1\nz,60\nz,40\n", add=True)
    assert (summary.applied, [problem.line for problem in summary.refused_rows]) == (3, [4])
    assert await board.scores() == {"z": 100, "a": 1}


async def test_a_failure_while_writing_says_how_far_it_came(board):
    deletions = []

    def delete_board(step):
        if step.job == "import" and step.done and not deletions:
            deletions.append(asyncio.create_task(board.api.delete_board(board.name)))

    with pytest.raises(NotFoundError, match=r"stopped after [\d,]+ of 5,000 rows"):
        await board.load(as_csv(events(5000)), on_progress=delete_board)
    await deletions[0]

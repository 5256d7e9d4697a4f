"""The benchmark of leagues on a few players, and the count of false flags."""

import json

import pytest

from bench.journal import Journal
from bench.leagues import LEAGUES, Plan, measure_season
from bench.population import Population
from bench.review import count_flags, generated, review_command
from bench.stack import Stack
from coordinator.cli.common import CommandError
from shardboard import Event, Review


async def test_groups_are_read_and_rolled_over_and_their_answers_checked(tmp_path):
    journal = Journal(None, "leagues", {})
    async with Stack(tmp_path, settings={"check_interval_s": 0.05}) as stack:
        await measure_season(stack, Plan(Population(1_000), "hash", 0.1, 1, 100), LEAGUES, journal)
    assert journal.results["lone read"].work_rounds[0] > 0
    assert journal.results["leagues: rollover"].writes.calls > 0


async def test_the_count_of_false_flags_is_that_of_a_real_board(coordinator):
    events = list(generated(Population(6_000, "pareto")))
    await coordinator.create_board("b", shards=1, review=Review(factor=2))
    for at in range(0, len(events), 777):
        await coordinator.submit_many("b", [Event(player_id=p, delta=d) for p, d in events[at : at + 777]])
    flags = (await coordinator.list_flags("b", limit=1_000)).flags
    assert count_flags(events, 2, is_delta=True, order="desc").flagged == len(flags) > 20


def test_a_file_is_judged_in_the_order_of_its_times(tmp_path):
    file, saved = tmp_path / "events.csv", tmp_path / "counts.json"
    file.write_text("who,points,at\nstar,90,2\n" + "".join(f"p{n},5,1\n" for n in range(400)))
    review_command(file, "who", "points", "at", factor=[10, 20], json_file=saved)
    counts = json.loads(saved.read_text())["results"]["events.csv"]
    assert [(count["flagged"], count["judged"]) for count in counts] == [(1, 101), (0, 101)]
    with pytest.raises(CommandError, match="no column 'score'"):
        review_command(file, "who")
    with pytest.raises(CommandError, match="line 2: 'star' is not a number"):
        review_command(file, "who", "who")

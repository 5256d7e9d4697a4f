import asyncio
import time
from itertools import count

from bench.measure import closed_loop, open_loop
from bench.ratios import Comparison, Target, alternate


async def test_a_closed_loop_keeps_every_caller_busy_and_pairs_answers_with_items():
    busy = most = 0

    async def double(number):
        nonlocal busy, most
        busy += 1
        most = max(most, busy)
        await asyncio.sleep(0.001 * (number % 3))
        busy -= 1
        return 2 * number

    run = await closed_loop(double, count(), callers=8, seconds=0.05)
    assert most == 8
    assert run.answers == [2 * number for number in run.items]


async def test_an_open_loop_charges_a_stall_to_the_calls_it_held_up():
    async def stall_once(number):
        if number == 0:
            time.sleep(0.3)  # noqa: ASYNC251

    run = await open_loop(stall_once, count(), per_s=1_000, seconds=0.1)
    assert run.latency.calls == 100
    assert run.latency.p50_ms >= 200  # each was due in the first 100 ms


async def test_sides_are_warmed_up_and_take_turns_to_go_first():
    turns = []

    def side(name):
        async def measure(_):
            turns.append(name)
            return len(turns)

        return measure

    assert await alternate(side("a"), side("b"), rounds=2, seconds=1) == [[3, 6], [4, 5]]
    assert "".join(turns) == "ababba"


def test_the_median_round_decides_whether_a_target_is_met():
    def compared(target):
        return Comparison.of("ours", [10, 40, 90], "theirs", [10, 20, 10], "calls/s", target)

    missed = compared(Target("at least", 3))
    assert (missed.lowest_ratio, missed.ratio, missed.highest_ratio, missed.met) == (1, 2, 9, False)
    assert "MISSED" in missed.lines()[0]
    assert compared(Target("at most", 3)).met

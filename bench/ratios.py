"""Shardboard against a baseline: rounds that alternate, and the ratio they give."""

from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median
from typing import Literal, NamedTuple, Self, TypeVar

from msgspec import Struct

Result = TypeVar("Result")


class Target(NamedTuple):
    bound: Literal["at least", "at most"]
    ratio: float

    def is_met(self, ratio: float) -> bool:
        return ratio >= self.ratio if self.bound == "at least" else ratio <= self.ratio


class Comparison(Struct, frozen=True, kw_only=True):
    """`ratio` is the median over the rounds of work / baseline, and the two beside it are its spread."""

    work: str
    baseline: str
    unit: str
    work_rounds: list[float]
    baseline_rounds: list[float]
    ratio: float
    lowest_ratio: float
    highest_ratio: float
    target: Target | None
    met: bool | None

    @classmethod
    def of(
        cls,
        work: str,
        ours: list[float],
        baseline: str,
        theirs: list[float],
        unit: str,
        target: Target | None,
    ) -> Self:
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        return cls(
            work=work,
            baseline=baseline,
            unit=unit,
            work_rounds=ours,
            baseline_rounds=theirs,
            ratio=median(ratios),
            lowest_ratio=min(ratios),
            highest_ratio=max(ratios),
            target=target,
            met=target.is_met(median(ratios)) if target else None,
        )

    def lines(self) -> tuple[str, str, str]:
        rounds = len(self.work_rounds)
        spread = f"{self.lowest_ratio:.2f} to {self.highest_ratio:.2f} in {rounds} rounds"
        verdict = "no target"
        if self.target:
            verdict = f"target {self.target.bound} {self.target.ratio:g}x: {'met' if self.met else 'MISSED'}"
        return (
            f"{self.ratio:.2f}x ({spread if rounds > 1 else 'one round'}), {verdict}",
            f"  {_figure(self.work_rounds)} {self.unit}: {self.work}",
            f"  {_figure(self.baseline_rounds)} {self.unit}: {self.baseline}",
        )


async def alternate(
    *sides: Callable[[float], Awaitable[float]], rounds: int, seconds: float
) -> list[list[float]]:
    """Each side's figures. All are warmed up first."""
    for side in sides:
        await side(seconds / 5)
    return await take_turns(*(partial(side, seconds) for side in sides), rounds=rounds)


async def take_turns(*sides: Callable[[], Awaitable[Result]], rounds: int) -> list[list[Result]]:
    """Each side's figures. Each round reverses the order, so drift favours none."""
    figures: list[list[Result]] = [[] for _ in sides]
    turns = list(zip(sides, figures, strict=True))
    for _ in range(rounds):
        for side, its_figures in turns:
            its_figures.append(await side())
        turns.reverse()
    return figures


def _figure(rounds: list[float]) -> str:
    middle = median(rounds)
    return f"{middle:>9,.{0 if middle >= 1000 else 2}f}"

"""Chooses the bounds of a range board's bands, and the next step toward even ones. Pure."""

from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from sharding.generation import Generation
from sharding.keys import END, START, Point

MAX_SKEW = 1.25


class Step(Struct, frozen=True):
    """`count` players leave `source`, from the end that faces `target`. The bands between are empty."""

    source: int
    target: int
    count: int


def quantile_bounds(sample: list[Point], bands: int) -> tuple[Point, ...]:
    """A bound is a whole point, so a tie that is larger than a band is split by id."""
    ordered = sorted(sample) or [END]
    return (START, *(ordered[len(ordered) * band // bands] for band in range(1, bands)))


def is_skewed(sizes: list[int]) -> bool:
    mean = sum(sizes) / len(sizes)
    return max(sizes) > max(MAX_SKEW * mean, -(-sum(sizes) // len(sizes)))


def next_step(sizes: list[int], max_count: int) -> Step | None:
    """Returns the next move, or None once every bound is within 4% of a band's size of its ideal place.

    Bounds that must move toward the top are handled from last to first, and then the others from first to
    last. In that order no player is moved twice.
    """
    total, bands = sum(sizes), len(sizes)
    slack = total // bands // 25
    excess = [ahead - total * band // bands for band, ahead in enumerate([0, *accumulate(sizes[:-1])])]
    for band in reversed(range(1, bands)):
        if excess[band] > slack:
            source = max(other for other in range(band) if sizes[other])
            return Step(source, band, min(excess[band], sizes[source], max_count))
    for band in range(1, bands):
        if -excess[band] > slack:
            source = min(other for other in range(band, bands) if sizes[other])
            return Step(source, band - 1, min(-excess[band], sizes[source], max_count))
    return None


def plan(sizes: list[int]) -> tuple[list[int], int]:
    """The sizes after all steps, and how many players they move."""
    sizes, moved = list(sizes), 0
    while step := next_step(sizes, sum(sizes)):
        sizes[step.source] -= step.count
        sizes[step.target] += step.count
        moved += step.count
    return sizes, moved


def bounds_after(bounds: tuple[Point, ...], step: Step, cut: Point) -> tuple[Point, ...]:
    """Every bound between the step's two bands goes to `cut`."""
    low, high = sorted((step.source, step.target))
    return (*bounds[: low + 1], *[cut] * (high - low), *bounds[high + 1 :])


def with_bounds(generation: Generation, bounds: tuple[Point, ...], position: int) -> Generation:
    """The generation with new bounds, as of a log position. Only bands that change get a new version."""
    old, new = (*generation.bounds, END), (*bounds, END)
    versions = tuple(
        version if old[band : band + 2] == new[band : band + 2] else position
        for band, version in enumerate(generation.versions)
    )
    return replace(generation, bounds=bounds, versions=versions)

"""Rank estimates with hard bounds, and exact counts, from a stream of added and removed keys. No I/O."""

from histogram.estimate import Histogram
from histogram.sketch import Sketch

__all__ = ["Histogram", "Sketch"]

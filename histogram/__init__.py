"""Rank estimates with hard bounds, from a stream of added and removed keys. Pure: no I/O."""

from histogram.estimate import Histogram
from histogram.sketch import Sketch

__all__ = ["Histogram", "Sketch"]

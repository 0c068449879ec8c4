"""Tools for studying split searches: seeded data and fair timing."""

from cartjit.lab.generators import KINDS, make_data
from cartjit.lab.timing import Timing, time_interleaved

__all__ = ["KINDS", "Timing", "make_data", "time_interleaved"]

"""Which back end starts a tree."""

from __future__ import annotations

from functools import partial

import numpy as np

from cartjit.cpu import tuning
from cartjit.cpu.drawn_backend import exact_sorted_backend
from cartjit.cpu.histogram_backend import HistogramBackend
from cartjit.cpu.problem import Problem
from cartjit.cpu.screening_backend import ScreeningBackend, ThriftyBackend
from cartjit.cpu.threads import Team
from cartjit.data.dataset import Dataset
from cartjit.growth.levels import Backend

# A tree whose leaves average this many rows is never sorted, so binning pays much sooner.
_LARGE_LEAF = 256
_SOONER = 8


def choose_backend(
    problem: Problem, root: np.ndarray, splitter: str, data: Dataset, team: Team
) -> Backend:
    if splitter == "hist":
        return HistogramBackend(problem, data.bins(team), team)
    if splitter == "screened":
        return ScreeningBackend(problem, data.bins(team), team)
    if splitter == "sorted" or not _repays_binning(problem):
        return exact_sorted_backend(problem, root, team)
    finer_bins = partial(data.finer_bins, team)
    return ThriftyBackend(problem, data.bins(team), team, finer_bins)


def _repays_binning(problem: Problem) -> bool:
    rows = len(problem.rows)
    is_shallow = rows >> problem.limits.max_depth >= _LARGE_LEAF
    is_shallow |= rows // problem.limits.max_leaves >= _LARGE_LEAF
    return rows * (_SOONER if is_shallow else 1) >= tuning.FEWEST_BINNED_ROWS

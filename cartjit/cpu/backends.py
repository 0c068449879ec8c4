"""Which back end starts a tree."""

from __future__ import annotations

import numpy as np

from cartjit.cpu import tuning
from cartjit.cpu.binned_backend import HistogramBackend, ScreeningBackend
from cartjit.cpu.problem import Problem
from cartjit.cpu.sorted_backend import SortedBackend
from cartjit.cpu.threads import Team
from cartjit.data.dataset import Dataset
from cartjit.growth.levels import Backend


def choose_backend(
    problem: Problem, root: np.ndarray, splitter: str, data: Dataset, team: Team
) -> Backend:
    is_small = len(problem.rows) < tuning.FEWEST_BINNED_ROWS
    if splitter == "sorted" or (splitter == "best" and is_small):
        return SortedBackend(problem, root, team)
    if splitter == "hist":
        return HistogramBackend(problem, data.bins(team), team)
    return ScreeningBackend(problem, data.bins(team), team, may_give_up=splitter == "best")

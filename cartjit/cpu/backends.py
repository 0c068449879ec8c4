"""Which back end starts a tree."""

from __future__ import annotations

import numpy as np

from cartjit.cpu.problem import Problem
from cartjit.cpu.sorted_backend import SortedBackend
from cartjit.cpu.threads import Team
from cartjit.data.dataset import Dataset
from cartjit.growth.levels import Backend


def choose_backend(
    problem: Problem, root: np.ndarray, splitter: str, data: Dataset, team: Team
) -> Backend:
    return SortedBackend(problem, root, team)

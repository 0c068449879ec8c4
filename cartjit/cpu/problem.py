"""What every CPU back end is given."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.fixed_point import Target
from cartjit.cpu.matrix import Matrix
from cartjit.growth.records import Limits


class Problem(NamedTuple):
    """The inputs of one tree. Back ends permute `rows`, each within its own nodes."""

    matrix: Matrix
    level_counts: np.ndarray  # of each feature; negative if it is ordered
    target: Target
    limits: Limits
    rows: np.ndarray

"""The arrays that make up a tree."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# scikit-learn's marks for a leaf's children, and for its feature and threshold.
NO_CHILD = -1
UNDEFINED = -2


class Nodes(NamedTuple):
    """One item for each node, breadth-first. The k-th split has children 2k + 1 and 2k + 2.

    The levels that a categorical split saw are ``levels[level_starts[i] : level_starts[i + 1]]``,
    each as ``2 * code + goes_left``, in rising order.
    """

    children_left: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_go_to_left: np.ndarray
    value: np.ndarray
    impurity: np.ndarray
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray
    level_starts: np.ndarray
    levels: np.ndarray
    threshold_gap: np.ndarray

    @classmethod
    def empty(cls, node_count: int, level_count: int = 0) -> Nodes:
        sizes = (node_count,) * 8 + (node_count + 1, level_count, (node_count, 2))
        return cls(*map(np.empty, sizes, DTYPES))


DTYPES = tuple(map(np.dtype, ("i8", "i8", "f8", "u1", "f8", "f8", "i8", "f8", "i8", "u4", "f8")))

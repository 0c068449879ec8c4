"""Where the boxes of a tree diagram go. Lengths are in units of the font size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.tree.nodes import NO_CHILD

GAP_ACROSS = 1.0
GAP_DOWN = 2.6  # room for an edge's label
_LEAST_FORK = 6.0  # between siblings' centres, so that their edges' labels stay apart


class Layout(NamedTuple):
    """The centre of each box, from the top left corner of the diagram, and the size of it all."""

    x: np.ndarray
    y: np.ndarray
    width: float
    height: float


def lay_out(children_left: np.ndarray, depths: np.ndarray, sizes: np.ndarray) -> Layout:
    """Place boxes of the given widths and heights, for the first whole levels of a tree."""
    widths, heights = sizes.T
    forks = _forks(children_left, widths)
    x = np.zeros(len(sizes))
    for node, fork in sorted(forks.items()):
        left = children_left[node]
        x[left : left + 2] = x[node] - fork / 2, x[node] + fork / 2
    x -= (x - widths / 2).min()

    row_heights = np.zeros(depths[-1] + 1)
    np.maximum.at(row_heights, depths, heights)
    bottoms = (row_heights + GAP_DOWN).cumsum() - GAP_DOWN
    y = (bottoms - row_heights)[depths] + heights / 2
    return Layout(x, y, (x + widths / 2).max(), bottoms[-1])


def _forks(children_left: np.ndarray, widths: np.ndarray) -> dict[int, float]:
    """Return how far apart each split's children must be for their subtrees not to touch.

    A subtree's outline is its leftmost and rightmost edge in each row, measured from its root.
    """
    forks, outlines = {}, {}
    for node in reversed(range(len(widths))):
        own = np.array([[-widths[node] / 2, widths[node] / 2]])
        child = children_left[node]
        if child == NO_CHILD or child >= len(widths):
            outlines[node] = own
            continue
        left, right = outlines.pop(child), outlines.pop(child + 1)
        shared = min(len(left), len(right))
        fork = max((left[:shared, 1] - right[:shared, 0]).max() + GAP_ACROSS, _LEAST_FORK)
        left, right = left - fork / 2, right + fork / 2
        both = np.column_stack([left[:shared, 0], right[:shared, 1]])
        forks[node], outlines[node] = fork, np.vstack([own, both, left[shared:], right[shared:]])
    return forks

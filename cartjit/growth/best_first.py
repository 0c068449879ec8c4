"""Best-first growth, by growing level-wise and dropping what best-first would not reach.

Which of two nodes best-first growth splits sooner depends only on their paths from the root.
So a node that misses the budget among the nodes known so far misses it in the whole tree too,
and its subtree need not be grown.
"""

from __future__ import annotations

import heapq

import numpy as np

from cartjit.cpu.jit import allocating_kernel
from cartjit.growth.records import LEAF, NO_FEATURE, OPEN

UNLIMITED = 2**62


class LeafBudget:
    """Remembers the splits that are within `max_leaves`, as far as is known."""

    def __init__(self, max_leaves: int) -> None:
        self._max_leaves = max_leaves
        self._known: list[np.ndarray] = []

    def close_outranked(self, frontier: np.ndarray, splits: np.ndarray) -> None:
        """Make leaves of the searched nodes that best-first growth would not split."""
        if self._max_leaves == UNLIMITED:
            return
        new = np.flatnonzero((frontier["status"] == OPEN) & (splits["feature"] != NO_FEATURE))
        places = frontier["depth"].astype(np.int64) << 32 | frontier["start"]
        gains = splits["gain"] * frontier["gain_scale"]
        columns = [places[new], splits["left_count"][new], gains[new]]
        if self._known:
            columns = [np.concatenate(pair) for pair in zip(columns, self._known, strict=True)]
        kept = best_splits(*columns, max_leaves=self._max_leaves)
        frontier["status"][new[~kept[: len(new)]]] = LEAF
        self._known = [column[kept] for column in columns]


def best_splits(
    places: np.ndarray, left_counts: np.ndarray, gains: np.ndarray, *, max_leaves: int
) -> np.ndarray:
    """Mark the splits, of one tree or several, that best-first growth makes within its budget."""
    if len(places) < max_leaves:
        return np.ones(len(places), bool)
    order = places.argsort(kind="stable")
    places = places[order]
    child_places = (places + (1 << 32))[:, None] + left_counts[order, None] * np.arange(2)
    children = np.minimum(places.searchsorted(child_places), len(places) - 1)
    children[places[children] != child_places] = -1
    is_root = np.ones(len(places), bool)
    is_root[children[children >= 0]] = False
    kept = np.zeros(len(places), bool)
    kept[order[_split_greedily(np.flatnonzero(is_root), children, gains[order], max_leaves)]] = True
    return kept


@allocating_kernel
def _split_greedily(
    roots: np.ndarray, children: np.ndarray, gains: np.ndarray, max_leaves: int
) -> np.ndarray:
    """Return the splits made. They are numbered breadth-first, which is also how ties go."""
    made = np.empty(max_leaves - 1, np.int64)
    heap = [(-gains[roots[0]], roots[0])]
    for root in roots[1:]:
        heapq.heappush(heap, (-gains[root], root))
    for step in range(len(made)):
        made[step] = heapq.heappop(heap)[1]
        for child in children[made[step]]:
            if child >= 0:
                heapq.heappush(heap, (-gains[child], child))
    return made

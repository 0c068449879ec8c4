"""Best-first growth, by growing level-wise and dropping what best-first would not reach.

Which of two nodes best-first growth splits sooner depends only on their paths from the root.
So a node that misses the budget among the nodes known so far misses it in the whole tree too,
and its subtree need not be grown.
"""

from __future__ import annotations

import heapq
import threading

import numpy as np

from cartjit.cpu.jit import allocating_kernel
from cartjit.growth.records import LEAF, NO_FEATURE, OPEN

UNLIMITED = 2**62
# Ranking waits for this share of the budget in new splits, so that each bears a bounded cost.
_RANKING_SHARE = 1 / 8


class LeafBudget:
    """Remembers the splits of one tree that may be within `max_leaves`. Threads may share it."""

    def __init__(self, max_leaves: int) -> None:
        self._max_leaves = max_leaves
        self._known: list[list[np.ndarray]] = []
        self._unranked = 0
        self._lock = threading.Lock()

    def close_outranked(self, frontier: np.ndarray, splits: np.ndarray) -> None:
        """Make leaves of searched nodes that best-first growth would not split."""
        if self._max_leaves == UNLIMITED:
            return
        new = np.flatnonzero((frontier["status"] == OPEN) & (splits["feature"] != NO_FEATURE))
        places = frontier["depth"][new].astype(np.int64) << 32 | frontier["start"][new]
        gains = splits["gain"][new] * frontier["gain_scale"][new]
        with self._lock:
            self._known.append([places, splits["left_count"][new], gains])
            self._unranked += len(new)
            if self._unranked < self._max_leaves * _RANKING_SHARE:
                return
            columns = [np.concatenate(parts) for parts in zip(*self._known, strict=True)]
            kept = best_splits(*columns, max_leaves=self._max_leaves)
            self._known, self._unranked = [[column[kept] for column in columns]], 0
        frontier["status"][new[~kept[len(kept) - len(new) :]]] = LEAF


def best_splits(
    places: np.ndarray, left_counts: np.ndarray, gains: np.ndarray, *, max_leaves: int
) -> np.ndarray:
    """Mark the splits that best-first growth makes within its budget."""
    if len(places) < max_leaves:
        return np.ones(len(places), bool)
    order = places.argsort(kind="stable")
    places = places[order]
    child_places = (places + (1 << 32))[:, None] + left_counts[order, None] * np.arange(2)
    children = np.minimum(places.searchsorted(child_places), len(places) - 1)
    children[places[children] != child_places] = -1
    kept = np.zeros(len(places), bool)
    kept[order[_split_greedily(children, gains[order], max_leaves)]] = True
    return kept


@allocating_kernel
def _split_greedily(children: np.ndarray, gains: np.ndarray, max_leaves: int) -> np.ndarray:
    """Return the splits made. They are numbered breadth-first, which is also how ties go."""
    made = np.empty(max_leaves - 1, np.int64)
    heap = [(-gains[0], 0)]
    for step in range(len(made)):
        made[step] = heapq.heappop(heap)[1]
        for child in children[made[step]]:
            if child >= 0:
                heapq.heappush(heap, (-gains[child], child))
    return made

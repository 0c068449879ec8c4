"""The progress bar of one tree."""

from __future__ import annotations

import threading

import numpy as np

from cartjit.growth.records import HANDED_OVER, OPEN


class Progress:
    """Counts down the levels that each row would still pass if the splits were even."""

    def __init__(self, root: np.ndarray, max_depth: int) -> None:
        from tqdm.auto import tqdm

        self._max_depth = max_depth
        self._lock = threading.Lock()
        layout = "{l_bar}{bar}| {elapsed}<{remaining}"
        self._bar = tqdm(total=self.remaining(root), desc="Growing", bar_format=layout)

    def remaining(self, nodes: np.ndarray, status: int = OPEN) -> int:
        """Estimate the work that is left below the nodes of one status."""
        nodes = nodes[nodes["status"] == status]
        levels = np.minimum(self._max_depth - nodes["depth"], np.log2(nodes["count"]))
        return int(np.ceil(levels * nodes["count"]).sum())

    def advance(self, before: int, frontier: np.ndarray, children: np.ndarray) -> None:
        """Account for a level, given the work that was left before it."""
        after = self.remaining(frontier, HANDED_OVER) + self.remaining(children)
        with self._lock:
            self._bar.update(before - after)

    def close(self) -> None:
        self._bar.close()

"""Nodes cut into pieces, so that one large node and many small ones divide equally well."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cartjit.cpu.threads import Team, weighted_ranges

_CUT_OVERHEAD = 8  # the rows of a piece should cost this many times what it costs to start one


class Pieces:
    """Ranges of positions that cover some nodes, in order, grouped into tasks.

    Attributes
    ----------
    table : ndarray
        One row of (owner, start, stop) for each piece. The owner indexes the nodes given.
    firsts : ndarray
        The first piece of each node.
    """

    def __init__(
        self,
        starts: np.ndarray,
        counts: np.ndarray,
        row_cost: float,
        team: Team,
        piece_cost: float = 0.0,
    ) -> None:
        rows = int(counts.sum())
        self._team, self._cost = team, rows * row_cost + len(counts) * piece_cost
        self._tasks = [slice(None)]
        self.firsts = owners = np.arange(len(counts))
        if (tasks := team.task_count(self._cost)) > 1:
            longest = max(rows // tasks + 1, int(_CUT_OVERHEAD * piece_cost / row_cost))
            if counts.max() > longest:
                parts = -(-counts // longest)
                self.firsts = parts.cumsum() - parts
                owners = owners.repeat(parts)
                index, parts = np.arange(len(owners)) - self.firsts[owners], parts[owners]
                before, through = (counts[owners] * end // parts for end in (index, index + 1))
                starts, counts = starts[owners] + before, through - before
            self._tasks = weighted_ranges(counts * row_cost + piece_cost, tasks)
        self.table = np.array([owners, starts, starts + counts]).T.copy()

    def __len__(self) -> int:
        return len(self.table)

    def each(self, function: Callable[[slice], object]) -> None:
        """Call `function` on ranges of pieces, in parallel."""
        self._team.each(function, self._tasks, self._cost)

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combine the pieces' values into one for each node."""
        return values if len(self.firsts) == len(self) else operation.reduceat(values, self.firsts)

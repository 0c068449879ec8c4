"""Nodes cut into pieces, so that one large node and many small ones divide equally well."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cartjit.cpu.threads import Team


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
        tasks = team.task_count(self._cost)
        self.firsts = owners = np.arange(len(counts))
        longest = max(rows // tasks + 1, int(8 * piece_cost / row_cost))
        if tasks > 1 and counts.max() > longest:
            parts = -(-counts // longest)
            self.firsts = parts.cumsum() - parts
            owners = owners.repeat(parts)
            index, parts = np.arange(len(owners)) - self.firsts[owners], parts[owners]
            before = counts[owners] * index // parts
            starts, counts = starts[owners] + before, counts[owners] * (index + 1) // parts - before
        self.table = np.empty((len(owners), 3), np.int64)
        self.table[:, 0], self.table[:, 1], self.table[:, 2] = owners, starts, starts + counts
        self._tasks = [slice(0, len(owners))]
        if tasks > 1:
            self._tasks = team.balanced_ranges(counts * row_cost + piece_cost, self._cost)

    def __len__(self) -> int:
        return len(self.table)

    def each(self, function: Callable[[slice], object]) -> None:
        """Call `function` on ranges of pieces, in parallel."""
        self._team.each(function, self._tasks, self._cost)

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Combine the pieces' values into one for each node."""
        return values if len(self.firsts) == len(self) else operation.reduceat(values, self.firsts)

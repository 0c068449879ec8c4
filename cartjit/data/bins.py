"""Binning a matrix: edges from a sample, then one pass that codes every cell."""

from __future__ import annotations

import numpy as np

from cartjit.cpu.binning import EVEN_STRIDE, GROUP, Bins, code_rows, make_hints
from cartjit.cpu.edges import Edges, choose_edges
from cartjit.cpu.matrix import Matrix, gather_values, read_only
from cartjit.cpu.threads import Scratch, Team

SAMPLE_PER_BIN = 64  # a bin's share of the rows is then right to about an eighth
SMALLEST_SAMPLE = 2**14

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SAMPLE_COST = 15.0  # nanoseconds a sampled cell
_CODE_COST = 3.0  # nanoseconds a cell
_SORTED_CELLS = 2**17  # sampled cells that one thread holds at a time
_CODED_FEATURES = 256  # features whose hints one thread holds at a time


def sample_positions(count: int, size: int) -> np.ndarray:
    """Pick one of each of `size` stretches, at offsets that fall in with no period of the data."""
    if count <= size:
        return np.arange(count)
    stretches = np.arange(size + 1) * count // size
    turns = np.arange(size) * _GOLDEN_RATIO
    return stretches[:-1] + ((turns - np.floor(turns)) * np.diff(stretches)).astype(np.int64)


class Binner:
    """Bins the given rows of a matrix. Other rows count as missing."""

    def __init__(
        self,
        matrix: Matrix,
        n_rows: int,
        rows: np.ndarray,
        level_counts: np.ndarray,
        max_bins: int,
        team: Team,
    ) -> None:
        self._matrix, self._rows, self._level_counts = matrix, rows, level_counts
        self._max_bins, self._team = min(max_bins, max(len(rows), 2)), team
        self._is_present = np.zeros(n_rows * (len(rows) < n_rows), bool)
        if len(rows) < n_rows:
            self._is_present[rows] = True

        n_features, most = len(level_counts), max(self._max_bins, int(level_counts.max()))
        self._by_row = np.zeros(
            (n_rows, n_features + -n_features % GROUP), np.min_scalar_type(most)
        )
        self._by_feature = np.empty((n_features, n_rows), self._by_row.dtype)

        # Every feature starts as a categorical one, whose code k holds just the value k.
        counts = np.maximum(level_counts, 1)
        rooms = np.where(level_counts < 0, self._max_bins, counts) + 1
        self._may_be_even = EVEN_STRIDE // 2 <= most < EVEN_STRIDE
        rooms = np.maximum(rooms, EVEN_STRIDE * self._may_be_even)
        starts = np.concatenate([[0], rooms.cumsum()])
        codes = np.arange(starts[-1], dtype=float) - starts[:-1].repeat(rooms)
        self._edges = Edges(starts, counts, codes, np.full(n_features, np.nan), level_counts < 0)
        self._extremes = np.array([codes, codes])

    def make_bins(self, weights: np.ndarray | None) -> Bins:
        edges, n_features = self._edges, len(self._level_counts)
        size = max(SMALLEST_SAMPLE, SAMPLE_PER_BIN * self._max_bins)
        sample = self._rows[sample_positions(len(self._rows), size)]
        self._choose(np.flatnonzero(self._level_counts < 0), sample, weights)
        # Histograms are quicker with the same bins for each feature, if that is not twice as many.
        is_even = self._may_be_even
        is_even &= bool(2 * edges.counts.sum() >= EVEN_STRIDE * self._by_row.shape[1])
        self._code(np.arange(n_features), is_even)

        # The sample has missed rare values where a bin meant for one value holds several.
        is_mixed = np.logical_or.reduceat(np.less(*self._extremes), edges.starts[:-1])
        mixed = np.flatnonzero(is_mixed & edges.is_per_value)
        if len(mixed):
            self._choose(mixed, self._rows, None)
            if weights is not None:
                self._choose(mixed[~edges.is_per_value[mixed]], self._rows, weights)
            self._code(mixed, is_even)
        return self._collect(is_even)

    def _choose(self, features: np.ndarray, rows: np.ndarray, weights: np.ndarray | None) -> None:
        counted = np.arange(1.0, len(rows) + 1)[None]

        def choose(some: np.ndarray) -> None:
            values, weights_so_far = np.empty((len(some), len(rows))), counted
            gather_values(self._matrix, rows, some, values)
            if weights is not None:
                weights_so_far = weights[rows][values.argsort(kind="stable")].cumsum(axis=1)
            values.sort()
            choose_edges(some, values, weights_so_far, self._max_bins, self._edges, self._extremes)

        cells = len(features) * len(rows)
        count = max(self._team.task_count(cells * _SAMPLE_COST), cells // _SORTED_CELLS)
        if len(features):
            parts = np.array_split(features, min(count, len(features)))
            self._team.each(choose, parts, cells * _SAMPLE_COST)

    def _code(self, features: np.ndarray, is_even: bool) -> None:
        if is_even:
            self._edges.counts[features] = EVEN_STRIDE - 1
        copies: list[np.ndarray] = []

        def copy_extremes() -> np.ndarray:
            copies.append(mine := self._extremes.copy())
            return mine

        extremes = Scratch(copy_extremes)
        for first in range(0, len(features), _CODED_FEATURES):
            self._code_some(features[first : first + _CODED_FEATURES], extremes)
        for low, high in copies:
            np.minimum(self._extremes[0], low, out=self._extremes[0])
            np.maximum(self._extremes[1], high, out=self._extremes[1])

    def _code_some(self, features: np.ndarray, extremes: Scratch[np.ndarray]) -> None:
        hints = Scratch(lambda: make_hints(len(features), self._max_bins, self._by_row.dtype))

        def code(rows: slice) -> None:
            inputs = self._matrix, rows.start, rows.stop, self._is_present, features, self._edges
            code_rows(*inputs, hints.mine, extremes.mine, self._by_row, self._by_feature)

        cost = len(self._by_row) * len(features) * _CODE_COST
        self._team.each(code, self._team.ranges(len(self._by_row), cost), cost)

    def _collect(self, is_even: bool) -> Bins:
        """Close the gaps between the features' bins."""
        sizes = self._edges.counts + 1
        ends = sizes.cumsum()
        used = np.arange(ends[-1]) + (self._edges.starts[:-1] - ends + sizes).repeat(sizes)
        extremes = self._extremes.take(used, axis=1)
        # An empty bin takes its limit for both, which keeps the extremes in rising order.
        low, high = np.where(extremes[0] > extremes[1], self._edges.limits[used], extremes)
        low[ends - 1] = high[ends - 1] = np.nan
        padding = np.arange(1, self._by_row.shape[1] - len(sizes) + 1)
        starts = np.concatenate([[0], ends, ends[-1] + padding * (EVEN_STRIDE if is_even else 1)])
        arrays = starts, low, high, self._by_row, self._by_feature
        return Bins._make([*map(read_only, arrays), is_even])

"""Binning a matrix: edges from a sample, then one pass that codes every cell."""

from __future__ import annotations

import numpy as np

from cartjit.cpu.binning import EVEN_STRIDE, EXPONENT_BITS, GROUP, Bins, Edges, code_rows
from cartjit.cpu.matrix import Matrix, gather_values, read_only
from cartjit.cpu.threads import Scratch, Team
from cartjit.data import edges

_SAMPLE_COST = 12.0  # nanoseconds a sampled cell
_CODE_COST = 2.0  # nanoseconds a cell
_SAMPLED_TOGETHER = 32  # features


class Binner:
    """Bins the given rows of a matrix. The codes of other rows mean nothing."""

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
        self._max_bins, self._team = max_bins, team
        n_features = len(level_counts)
        dtype = np.min_scalar_type(max(max_bins, level_counts.max()))
        self._by_row = np.zeros((n_rows, n_features + -n_features % GROUP), dtype)
        self._by_feature = np.empty((n_features, n_rows), dtype)
        self._is_present = np.zeros(n_rows * (len(rows) < n_rows), bool)
        if len(rows) < n_rows:
            self._is_present[rows] = True
        self._is_even = False
        self._edges: dict[int, np.ndarray] = {}
        self._extremes: dict[int, np.ndarray] = {}
        self._centres = np.full(n_features, np.nan)
        self._few: dict[int, edges.Distribution] = {}  # samples that may have missed rare values

    def make_bins(self, weights: np.ndarray | None) -> Bins:
        sample = self._rows[edges.sample_positions(len(self._rows), self._max_bins)]
        weights = None if weights is None else weights[sample]
        features = np.arange(len(self._level_counts))
        for feature in features[self._level_counts >= 0].tolist():
            codes = np.arange(self._level_counts[feature], dtype=float)
            self._set_edges(feature, edges.edges_after(codes), codes)
        ordered = features[self._level_counts < 0]
        cost = len(sample) * len(ordered) * _SAMPLE_COST
        parts = self._team.ranges(len(ordered), cost)
        self._team.each(lambda part: self._sample(ordered[part], sample, weights), parts, cost)
        self._even_out()
        self._code(features)

        if mixed := [feature for feature in sorted(self._few) if self._is_mixed(feature).any()]:
            self._team.each(self._add_rare_values, mixed, len(mixed) * len(self._rows) * _CODE_COST)
            self._code(np.array(mixed))
        return self._collect()

    def _values(self, rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        values = np.empty((len(features), len(rows)))
        gather_values(self._matrix, rows, features, values)
        return values

    def _set_edges(self, feature: int, limits: np.ndarray, known_values: np.ndarray) -> None:
        self._edges[feature] = np.append(limits, np.nan)
        self._extremes[feature] = edges.extremes_within(limits, known_values)
        if self._level_counts[feature] < 0:
            self._centres[feature] = edges.densest_point(limits)
        if self._is_even:
            self._pad(feature)

    def _even_out(self) -> None:
        """Give all features the same number of bins, unless that would double the histograms."""
        sizes = list(map(len, self._edges.values()))
        self._is_even = max(sizes) <= EVEN_STRIDE <= 2 * sum(sizes) / self._by_row.shape[1]
        self._is_even &= self._max_bins < EVEN_STRIDE
        for feature in self._edges if self._is_even else ():
            self._pad(feature)

    def _pad(self, feature: int) -> None:
        size = len(self._edges[feature])
        if size < EVEN_STRIDE:
            places = [size - 1] * (EVEN_STRIDE - size)
            self._edges[feature] = np.insert(self._edges[feature], places, np.inf)
            empty = [[np.inf], [-np.inf]]
            self._extremes[feature] = np.insert(self._extremes[feature], places, empty, axis=1)

    def _sample(self, features: np.ndarray, rows: np.ndarray, weights: np.ndarray | None) -> None:
        for first in range(0, len(features), _SAMPLED_TOGETHER):
            some = features[first : first + _SAMPLED_TOGETHER]
            for feature, values in zip(some.tolist(), self._values(rows, some), strict=True):
                sample = edges.distribution_of(values, weights)
                if len(sample.values) > self._max_bins:
                    limits = edges.quantile_edges(sample, self._max_bins)
                else:
                    limits, self._few[feature] = edges.edges_after(sample.values), sample
                self._set_edges(feature, limits, sample.values)

    def _is_mixed(self, feature: int) -> np.ndarray:
        low, high = self._extremes[feature]
        return low < high

    def _add_rare_values(self, feature: int) -> None:
        """Look through the bins that hold a value that the sample missed."""
        sample = self._few[feature]
        rows = self._rows[self._is_mixed(feature).take(self._by_feature[feature].take(self._rows))]
        values = np.concatenate([sample.values, *self._values(rows, np.array([feature]))])
        found = edges.distribution_of(values, None)
        if len(found.values) <= self._max_bins:
            limits = edges.edges_after(found.values)
        else:
            limits = edges.quantile_edges(sample if len(sample.values) else found, self._max_bins)
        self._set_edges(feature, limits, found.values)

    def _code(self, features: np.ndarray) -> None:
        limits = [self._edges[feature] for feature in features.tolist()]
        starts = np.cumsum([0, *map(len, limits)])
        bits = max(self._max_bins, 255).bit_length()
        table = Edges(features, starts, np.concatenate(limits), self._centres[features], bits)
        known = np.hstack([self._extremes[feature] for feature in features.tolist()])
        extremes = Scratch(known.copy)
        shape = len(features), 2 << bits + EXPONENT_BITS
        hints = Scratch(lambda: np.zeros(shape, self._by_row.dtype))

        def code(part: slice) -> None:
            inputs = self._matrix, part.start, part.stop, self._is_present, table
            code_rows(*inputs, hints.mine, extremes.mine, self._by_row, self._by_feature)

        cost = len(self._rows) * len(features) * _CODE_COST
        self._team.each(code, self._team.ranges(len(self._by_row), cost), cost)
        for low, high in extremes.made.values():
            np.minimum(known[0], low, out=known[0])
            np.maximum(known[1], high, out=known[1])
        self._extremes.update(zip(features.tolist(), np.hsplit(known, starts[1:-1]), strict=True))

    def _collect(self) -> Bins:
        features = range(len(self._level_counts))
        limits = [self._edges[feature] for feature in features]
        extremes = np.hstack([self._extremes[feature] for feature in features])
        # An empty bin takes its limit for both, which keeps the extremes in rising order.
        low, high = np.where(extremes[0] > extremes[1], np.concatenate(limits), extremes)
        padding = self._by_row.shape[1] - len(features)
        starts = np.cumsum([0, *map(len, limits), *[EVEN_STRIDE if self._is_even else 1] * padding])
        arrays = starts, low, high, self._by_row, self._by_feature
        return Bins._make([*map(read_only, arrays), self._is_even])

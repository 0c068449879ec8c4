"""Choosing each feature's bins.

Edges are keys (see `cartjit.cpu.matrix`). Each is the upper limit of a bin, and the last is
always that of infinity, which only missing values exceed.
"""

from __future__ import annotations

import numpy as np

from cartjit.cpu.binning import GROUP, Bins, code_rows, make_search_trees
from cartjit.cpu.matrix import MISSING_KEY, Matrix, keys_of, values_of
from cartjit.cpu.presort import gather_keys
from cartjit.cpu.threads import Scratch, Team

SAMPLE_PER_BIN = 64  # a bin's share of the rows is then right to about an eighth
SMALLEST_SAMPLE = 2**14

_INFINITY = keys_of(np.array([np.inf]))
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SAMPLE_COST = 15.0  # nanoseconds a sampled cell
_CODE_COST = 3.0  # nanoseconds a cell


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
        self._edges = [_INFINITY] * n_features
        self._extremes = [np.empty(0)] * n_features
        # The sampled values, and their weights, of each feature that may have a bin for each.
        self._few: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def make_bins(self, weights: np.ndarray | None) -> Bins:
        sample = self._rows[sample_positions(len(self._rows), self._max_bins)]
        weights = None if weights is None else weights[sample]
        n_features = len(self._edges)
        cost = len(sample) * n_features * _SAMPLE_COST
        parts = self._team.ranges(n_features, cost)
        self._team.each(lambda part: self._sample_edges(part, sample, weights), parts, cost)
        self._code(list(range(n_features)))

        if mixed := [f for f in sorted(self._few) if np.not_equal(*self._extremes[f].T)[:-1].any()]:
            self._team.each(self._add_rare_values, mixed, len(mixed) * len(self._rows) * _CODE_COST)
            self._code(mixed)

        padding = self._by_row.shape[1] - n_features
        starts = np.cumsum([0, *map(len, self._extremes), *[1] * padding])
        low, high = values_of(np.concatenate(self._extremes).T.copy())
        return Bins(starts, low, high, self._by_row, self._by_feature)

    def _keys(self, rows: np.ndarray, features: slice) -> np.ndarray:
        keys = np.empty((features.stop - features.start, len(rows)), np.uint64)
        gather_keys(self._matrix, features.start, rows, 0, keys)
        return keys

    def _sample_edges(self, features: slice, rows: np.ndarray, weights: np.ndarray | None) -> None:
        for feature, keys in enumerate(self._keys(rows, features), features.start):
            if self._level_counts[feature] >= 0:
                values = keys_of(np.arange(self._level_counts[feature], dtype=float))
            else:
                values, weights_so_far = _distinct(keys, weights)
                if len(values) > self._max_bins:
                    self._edges[feature] = quantile_edges(values, weights_so_far, self._max_bins)
                    continue
                if len(rows) < len(self._rows):
                    self._few[feature] = values, weights_so_far
            self._edges[feature] = _edges_after(values)

    def _add_rare_values(self, feature: int) -> None:
        """Look through the bins that hold a value that the sample missed."""
        values, weights_so_far = self._few[feature]
        is_mixed = np.not_equal(*self._extremes[feature].T)
        is_mixed[-1] = False
        rows = self._rows[is_mixed[self._by_feature[feature][self._rows]]]
        keys = np.concatenate([values, *self._keys(rows, slice(feature, feature + 1))])
        found, _ = _distinct(keys, None)
        if len(found) <= self._max_bins:
            self._edges[feature] = _edges_after(found)
        elif len(values) > 0:
            self._edges[feature] = quantile_edges(values, weights_so_far, self._max_bins)
        else:  # the sample was all missing
            self._edges[feature] = quantile_edges(*_distinct(keys, None), self._max_bins)

    def _code(self, features: list[int]) -> None:
        trees = make_search_trees(np.array(features), [self._edges[f] for f in features])
        nothing = np.array([MISSING_KEY, 0], np.uint64)
        extremes = Scratch(lambda: np.tile(nothing, (len(trees.keys), 1)))
        codes = self._by_row, self._by_feature
        cost = len(self._rows) * len(features) * _CODE_COST
        self._team.each(
            lambda part: code_rows(self._matrix, self._rows[part], trees, extremes.mine, *codes),
            self._team.ranges(len(self._rows), cost),
            cost,
        )
        met = np.array(list(extremes.made.values()))
        merged = np.column_stack([met[:, :, 0].min(axis=0), met[:, :, 1].max(axis=0)])
        for feature, start in zip(features, trees.starts.tolist(), strict=False):
            edges = self._edges[feature]
            found = self._extremes[feature] = merged[start : start + len(edges) + 1]
            is_empty = found[:-1, 0] > found[:-1, 1]
            found[:-1][is_empty] = edges[is_empty, None]  # keeps the extremes in rising order


def sample_positions(count: int, max_bins: int) -> np.ndarray:
    """Pick one of each stretch of rows, at offsets that fall in with no period of the data."""
    size = min(count, max(SMALLEST_SAMPLE, SAMPLE_PER_BIN * max_bins))
    stretches = np.arange(size + 1) * count // size
    offsets = np.modf(np.arange(size) * _GOLDEN_RATIO)[0] * np.diff(stretches)
    return stretches[:-1] + offsets.astype(np.int64)


def _distinct(keys: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct keys that are present, and the weight of those up to each."""
    if weights is None:
        keys.sort()
    else:
        order = keys.argsort(kind="stable")
        keys, weights = keys[order], weights[order].cumsum()
    keys = keys[: keys.searchsorted(MISSING_KEY)]
    lasts = np.flatnonzero(keys != np.append(keys[1:], MISSING_KEY))
    return keys[lasts], lasts + 1 if weights is None else weights[lasts]


def _edges_after(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[:-1], _INFINITY])


def quantile_edges(values: np.ndarray, weights_so_far: np.ndarray, max_bins: int) -> np.ndarray:
    """Return edges at the quantiles. A value that is several of them gets a bin to itself."""
    shares = np.arange(1, max_bins) * weights_so_far[-1]
    chosen = np.minimum((weights_so_far * max_bins).searchsorted(shares), len(values) - 1)
    # The greatest value needs no edge above it, so one that falls on it is spare too.
    is_spare = np.append(chosen[:-1] == chosen[1:], chosen[-1] == len(values) - 1)
    below = keys_of(np.nextafter(values_of(values[chosen[is_spare]]), -np.inf))
    inner = values[chosen[chosen < len(values) - 1]]
    return np.unique(np.concatenate([inner, below, _INFINITY]))

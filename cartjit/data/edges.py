"""Choosing a feature's bin edges from a sample of its values.

Each edge is the upper limit of a bin. The last is always infinity.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

SAMPLE_PER_BIN = 64  # a bin's share of the rows is then right to about an eighth
SMALLEST_SAMPLE = 2**14

_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Distribution(NamedTuple):
    """Distinct values in rising order, and the weight of all up to each."""

    values: np.ndarray
    weights_so_far: np.ndarray


def sample_positions(count: int, max_bins: int) -> np.ndarray:
    """Pick one of each stretch of rows, at offsets that fall in with no period of the data."""
    size = max(SMALLEST_SAMPLE, SAMPLE_PER_BIN * max_bins)
    if count <= size:
        return np.arange(count)
    stretches = np.arange(size + 1) * count // size
    turns = np.arange(size) * _GOLDEN_RATIO
    return stretches[:-1] + ((turns - np.floor(turns)) * np.diff(stretches)).astype(np.int64)


def distribution_of(values: np.ndarray, weights: np.ndarray | None) -> Distribution:
    """Summarise the values that are not missing. Without weights, it sorts them in place."""
    if weights is None:
        values.sort()
    else:
        order = values.argsort(kind="stable")
        values, weights = values[order], weights[order].cumsum()
    values = values[: values.searchsorted(np.nan)]
    is_last = np.ones(len(values), bool)
    np.not_equal(values[:-1], values[1:], out=is_last[:-1])
    lasts = is_last.nonzero()[0]
    return Distribution(values[lasts], lasts + 1 if weights is None else weights[lasts])


def edges_after(values: np.ndarray) -> np.ndarray:
    """Return the edges that give each value a bin."""
    return np.concatenate([values[:-1], [np.inf]])


def quantile_edges(distribution: Distribution, max_bins: int) -> np.ndarray:
    """Return edges at the quantiles. A value that is several of them gets a bin to itself."""
    values, weights_so_far = distribution
    shares = np.arange(1, max_bins) * weights_so_far[-1]
    last = len(values) - 1
    chosen = np.minimum((weights_so_far * max_bins).searchsorted(shares), last)
    # The greatest value needs no edge above it, so one that falls on it is spare too.
    is_spare = chosen == np.append(chosen[1:], last)
    with np.errstate(over="ignore"):
        below = np.nextafter(values[chosen[is_spare]], -np.inf)
    return np.unique(np.concatenate([values[chosen[chosen < last]], below, [np.inf]]))


def densest_point(edges: np.ndarray) -> float:
    """Return the finite edge in the middle of the narrowest stretch of several bins."""
    finite = edges[np.isfinite(edges)]
    if len(finite) == 0:
        return 0.0
    reach = len(finite) // 8
    return finite[np.argmin(finite[reach:] / 2 - finite[: len(finite) - reach] / 2) + reach // 2]


def extremes_within(edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the least and greatest of some sorted values in each bin, and NaN for the missing.

    A bin that holds none gets infinity and minus infinity.
    """
    stops = values.searchsorted(edges, "right")
    starts = np.concatenate([[0], stops[:-1]])
    held = (starts < stops).nonzero()[0]
    extremes = np.empty((2, len(edges) + 1))
    extremes[0], extremes[1], extremes[:, -1] = np.inf, -np.inf, np.nan
    extremes[0, held], extremes[1, held] = values[starts[held]], values[stops[held] - 1]
    return extremes

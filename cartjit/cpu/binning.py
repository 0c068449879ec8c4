"""Giving each cell the code of its bin.

A binary search of the edges takes 5 ns or more. So each feature has a table of *hints*, indexed
by the leading bits of a value's distance from the feature's densest point, which names the
value's bin or the one before. A hint counts only if the value lies between two that are known to
be in that bin. Otherwise the search runs, and teaches both the hint and the bin's extremes.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.intrinsics import bits_of, greater, lesser, prefetch, window
from cartjit.cpu.jit import inline, kernel
from cartjit.cpu.matrix import MISSING_KEY, Matrix, cell, key_of

GROUP = 4  # features whose codes are read together
EXPONENT_BITS = 4  # of a hint's index. Distances over 2**16 apart may share a hint.
_TILE_CELLS = 2**15  # stay in the second-level cache from one feature to the next
_GATHERED_ROWS = 64


class Bins(NamedTuple):
    """The bins of all features, numbered one after another, and each cell's code.

    Feature f has the bins from ``starts[f]`` to ``starts[f + 1]``, the last for missing values,
    and its codes count from the first of them. Features of one bin pad the last `GROUP`.
    """

    starts: np.ndarray
    low: np.ndarray  # the least value in each bin
    high: np.ndarray  # and the greatest
    by_row: np.ndarray  # a histogram reads all codes of scattered rows
    by_feature: np.ndarray  # a partition reads one feature's


class Edges(NamedTuple):
    """The upper limits of some features' bins, each feature's ending in infinity and NaN."""

    features: np.ndarray
    starts: np.ndarray
    limits: np.ndarray
    centres: np.ndarray  # NaN for a categorical feature, whose values are their codes
    fraction_bits: int  # of a hint's index


@inline
def _count_below(limits: np.ndarray, value: float) -> np.uint64:
    """Count the sorted limits that are less than a value. The last is known not to be."""
    first, count = np.uint64(0), np.uint64(len(limits))
    while count > 1:
        half = count >> np.uint64(1)
        first += half * np.uint64(limits[first + half - np.uint64(1)] < value)
        count -= half
    return first


@kernel
def code_rows(
    matrix: Matrix,
    rows: np.ndarray,
    edges: Edges,
    all_hints: np.ndarray,
    extremes: np.ndarray,
    by_row: np.ndarray,
    by_feature: np.ndarray,
) -> None:
    """Write the codes of some rows, and widen the least and greatest value of each bin."""
    size = greater(_TILE_CELLS // len(edges.features), 512)
    shift, mask = 52 - edges.fraction_bits, (1 << edges.fraction_bits + EXPONENT_BITS) - 1
    for first in range(0, len(rows), size):
        tile = window(rows, first, lesser(size, len(rows) - first))
        for i in range(len(edges.features)):
            feature, centre = np.uint64(edges.features[i]), edges.centres[i]
            start, missing = edges.starts[i], edges.starts[i + 1] - edges.starts[i] - 1
            limits, hints = window(edges.limits, start, missing), all_hints[i]
            low, high = window(extremes[0], start, missing), window(extremes[1], start, missing)
            column = by_feature[feature]
            for j in range(len(tile)):
                row = tile[j]
                value = cell(matrix, row, feature)
                distance = value - centre
                if distance == distance:
                    bits = bits_of(distance)
                    index = np.uint64(bits >> shift & mask ^ bits >> 63 & mask * 2 + 1)
                    hint = np.uint64(hints[index])
                    code = hint + np.uint64(value > limits[hint])
                    if not (low[code] <= value <= high[code]):
                        code = _count_below(limits, value)
                        low[code], high[code] = lesser(low[code], value), greater(high[code], value)
                        hints[index] = hint if code == hint + np.uint64(1) else code
                else:
                    code = np.uint64(value if value == value else missing)
                column[row] = by_row[row, feature] = code


@kernel
def gather_binned_keys(
    matrix: Matrix,
    bins: Bins,
    uses_codes: np.ndarray,
    pieces: np.ndarray,
    nodes: np.ndarray,
    rows: np.ndarray,
    entries: np.ndarray,
) -> None:
    """Write the sort keys of some nodes' rows: codes where they will do, or else values."""
    width = bins.by_row.shape[1]
    for i in range(len(pieces)):
        home = nodes[pieces[i, 0]].home
        for first in range(pieces[i, 1], pieces[i, 2], _GATHERED_ROWS):
            tile = window(rows, first, lesser(_GATHERED_ROWS, pieces[i, 2] - first))
            for j in range(len(tile)):
                prefetch(bins.by_row, tile[j] * width)
            for feature in range(len(entries)):
                keys = window(entries[feature], first + home, len(tile))
                missing = bins.starts[feature + 1] - bins.starts[feature] - 1
                for j in range(len(tile)):
                    if uses_codes[feature]:
                        code = bins.by_row[tile[j], feature]
                        keys[j] = MISSING_KEY if code == missing else np.uint64(code)
                    else:
                        keys[j] = key_of(cell(matrix, tile[j], feature))


@kernel
def widen_to_bins(bins: Bins, branches: np.ndarray) -> None:
    """Replace the values on either side of each cut with the extremes of their bins."""
    for i in range(len(branches)):
        branch = branches[i]
        if branch.level_count or np.isnan(branch.upper):
            continue
        first = bins.starts[branch.feature]
        count = bins.starts[branch.feature + 1] - 1 - first
        low, high = window(bins.low, first, count), window(bins.high, first, count)
        branch.lower = high[_count_below(high, branch.lower)]
        branch.upper = low[_count_below(high, branch.upper)]

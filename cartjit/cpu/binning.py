"""Giving each cell the code of its bin."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from cartjit.cpu.intrinsics import lesser, window
from cartjit.cpu.jit import inline, kernel
from cartjit.cpu.matrix import MISSING_KEY, Matrix, cell, key_of

GROUP = 4  # features whose codes are moved and counted together
_TILE = 256  # rows that stay in the cache from one feature to the next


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


class SearchTrees(NamedTuple):
    """The edges of some features, each as a complete binary tree in breadth-first order."""

    features: np.ndarray
    depths: np.ndarray
    starts: np.ndarray  # tree i has 2**depths[i] keys from here, of which the first is unused
    keys: np.ndarray


@cache
def _breadth_first(depth: int) -> np.ndarray:
    steps = [2 ** (depth - level) for level in range(depth)]
    return np.concatenate([[0], *(np.arange(step // 2 - 1, 2**depth - 1, step) for step in steps)])


def make_search_trees(features: np.ndarray, edges: list[np.ndarray]) -> SearchTrees:
    """Arrange sorted edges, which are the keys of each bin's upper limit."""
    depths = np.array([len(keys).bit_length() for keys in edges])
    starts = np.concatenate([[0], (2**depths).cumsum()])
    trees = np.full(starts[-1], MISSING_KEY)
    for keys, depth, start in zip(edges, depths.tolist(), starts.tolist(), strict=False):
        tree = trees[start : start + 2**depth]
        tree[: len(keys)] = keys
        tree[:] = tree[_breadth_first(depth)]
    return SearchTrees(features, depths, starts, trees)


@inline
def _step(tree: np.ndarray, node: np.uint64, key: np.uint64) -> np.uint64:
    return node + node + np.uint64(tree[node] < key)


@kernel
def code_rows(
    matrix: Matrix,
    rows: np.ndarray,
    trees: SearchTrees,
    extremes: np.ndarray,
    by_row: np.ndarray,
    by_feature: np.ndarray,
) -> None:
    """Write the codes of some rows, and widen the least and greatest key of each bin.

    `extremes` has a row for each of the trees' keys.
    """
    for first in range(0, len(rows), _TILE):
        tile = window(rows, first, lesser(_TILE, len(rows) - first))
        last = np.uint64(len(tile) - 1)
        for i in range(len(trees.features)):
            feature, depth = np.uint64(trees.features[i]), trees.depths[i]
            start, size = np.uint64(trees.starts[i]), np.uint64(1 << depth)
            tree, column = window(trees.keys, start, size), by_feature[feature]
            # Four searches at a time hide each other's waits. The last row fills a short tile.
            for j in range(0, len(tile), 4):
                four = (
                    tile[np.uint64(j)],
                    tile[lesser(np.uint64(j + 1), last)],
                    tile[lesser(np.uint64(j + 2), last)],
                    tile[lesser(np.uint64(j + 3), last)],
                )
                keys = (
                    key_of(cell(matrix, four[0], feature)),
                    key_of(cell(matrix, four[1], feature)),
                    key_of(cell(matrix, four[2], feature)),
                    key_of(cell(matrix, four[3], feature)),
                )
                a = b = c = d = np.uint64(1)
                for _ in range(depth):
                    a, b = _step(tree, a, keys[0]), _step(tree, b, keys[1])
                    c, d = _step(tree, c, keys[2]), _step(tree, d, keys[3])
                for k in range(4):
                    code = (a, b, c, d)[k] - size
                    column[four[k]] = by_row[four[k], feature] = code
                    if keys[k] < extremes[start + code, 0]:
                        extremes[start + code, 0] = keys[k]
                    if keys[k] > extremes[start + code, 1]:
                        extremes[start + code, 1] = keys[k]


@kernel
def gather_codes(bins: Bins, rows: np.ndarray, first: int, entries: np.ndarray) -> None:
    """Write the codes of some rows as sort keys, to the columns of `entries` from `first` on."""
    for i in range(len(rows)):
        for feature in range(len(entries)):
            code = np.uint64(bins.by_row[rows[i], feature])
            is_missing = bins.starts[feature] + np.int64(code) + 1 == bins.starts[feature + 1]
            entries[feature, np.uint64(first + i)] = MISSING_KEY if is_missing else code


@kernel
def widen_to_bins(bins: Bins, branches: np.ndarray) -> None:
    """Replace the values on either side of each cut with the extremes of their bins."""
    for i in range(len(branches)):
        branch = branches[i]
        if branch.level_count or np.isnan(branch.upper):
            continue
        first, missing = bins.starts[branch.feature], bins.starts[branch.feature + 1] - 1
        branch.lower = bins.high[_bin_of(bins, first, missing, branch.lower)]
        branch.upper = bins.low[_bin_of(bins, first, missing, branch.upper)]


@inline
def _bin_of(bins: Bins, first: int, stop: int, value: float) -> int:
    count = stop - first
    while count > 1:
        half = count >> 1
        first += half * (bins.low[first + half] <= value)
        count -= half
    return first

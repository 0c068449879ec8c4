"""Categorical splits: order a node's levels by their mean, and cut that order.

A search gathers the levels that a node holds as *groups*: rows of (code, rows, weight, total),
by rising code.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.candidates import Sums, offer_cut, plus
from cartjit.cpu.intrinsics import unsigned
from cartjit.cpu.jit import helper, inline
from cartjit.cpu.matrix import key_of, value_of
from cartjit.cpu.sorting import SortSpace, sort_keys, sort_space
from cartjit.growth.records import Limits, Record


class LevelSpace(NamedTuple):
    """Scratch space for one thread."""

    groups: np.ndarray
    keys: np.ndarray
    sorting: SortSpace


def level_space(most_levels: int) -> LevelSpace:
    size = most_levels + 1
    return LevelSpace(np.empty((size, 4), np.int64), np.empty(size, np.uint64), sort_space(size))


@inline
def set_group(groups: np.ndarray, index: int, code: int, sums: Sums) -> None:
    group = groups[unsigned(index)]
    group[0], group[1], group[2], group[3] = code, sums.rows, sums.weight, sums.total


@inline
def _mean(group: np.ndarray) -> float:
    return float(group[3]) / float(group[2])


@helper
def scan_levels(
    node: Record,
    limits: Limits,
    feature: int,
    level_count: int,
    missing: Sums,
    space: LevelSpace,
    best: Record,
) -> None:
    """Offer each prefix of the first `level_count` groups, taken by mean and then by code."""
    keys = space.keys[:level_count]
    for i in range(level_count):
        keys[i] = key_of(_mean(space.groups[i]))
    sort_keys(keys, space.sorting)
    left = Sums(0, 0, 0)
    for i in range(level_count - (missing.rows == 0)):
        group = space.groups[space.sorting.tags[i]]
        left = plus(left, Sums(group[1], group[2], group[3]))
        if offer_cut(node, limits, feature, left, missing, best):
            best.lower, best.upper, best.level_count = value_of(keys[i]), group[0], level_count


@helper
def list_levels(split: Record, groups: np.ndarray, levels: np.ndarray) -> None:
    """Write which way each level of a split's node goes."""
    for i in range(split.level_count):
        code, mean = groups[i, 0], _mean(groups[i])
        goes_left = mean < split.lower or (mean == split.lower and code <= split.upper)
        levels[split.level_start + i] = 2 * code + goes_left

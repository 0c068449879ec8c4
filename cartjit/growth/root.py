"""The root node: its rows, its frame and its weight."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cartjit.cpu.fixed_point import Target, quantise, set_frame
from cartjit.cpu.jit import fixed_kernel
from cartjit.cpu.moments import cut_nodes, find_extents
from cartjit.cpu.threads import Team
from cartjit.data.schema import MAX_ROWS
from cartjit.growth.records import LAST_PRIORITY, LEAF, NODE, OPEN

# Gains are compared across nodes as multiples of the root's unit. Starting near the top of
# float64's range leaves room for the nodes that lie far below an outlier.
GAIN_SCALE = 2.0**900


def read_rows(rows: Any, n_rows: int) -> np.ndarray:
    """Return a checked copy of the row numbers that a caller lists or masks."""
    rows = np.array(rows)
    if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "biu"):
        raise TypeError("rows must be a flat list of row numbers, or a boolean mask.")
    if rows.dtype == bool:
        if len(rows) != n_rows:
            raise ValueError(f"rows is a mask of {len(rows)} entries, but X has {n_rows} rows.")
        rows = np.flatnonzero(rows)
    if not 0 < len(rows) <= MAX_ROWS:
        raise ValueError(f"rows must select from 1 to {MAX_ROWS} rows, not {len(rows)}.")
    if rows.min() < 0 or rows.max() >= n_rows:
        wrong = rows[np.argmax((rows < 0) | (rows >= n_rows))]
        raise ValueError(f"rows lists {wrong}, but the rows of X are numbered 0 to {n_rows - 1}.")
    return rows.astype(np.uint32)


def make_root(target: Target, rows: np.ndarray, seed: int, team: Team) -> np.ndarray:
    """Return a frontier of one node, which is closed already if its targets are all equal."""
    root = np.zeros(1, NODE)
    pieces = cut_nodes(np.zeros(1, np.int64), np.array([len(rows)]), team)
    _start_root(find_extents(target, rows, pieces)[0], len(rows), np.uint64(seed), root)
    return root


def scale_gain(impurity: float, weight: float, root: np.ndarray) -> float:
    """Express a fall in the whole tree's impurity as gains are compared."""
    factor = math.sqrt(GAIN_SCALE) / float(root["y_unit"][0])
    return impurity * factor * factor * weight if impurity else 0.0


def weigh_root(target: Target, rows: np.ndarray, root: np.ndarray, team: Team) -> float:
    """Return the weight of all rows, in the root's frame."""
    if len(target.weights) == 0:
        return math.ldexp(len(rows), target.bits)
    parts: list[int] = []
    cost = 3.0 * len(rows)
    team.each(
        lambda part: parts.append(_sum_weights(target, rows[part], root)),
        team.ranges(len(rows), cost),
        cost,
    )
    return float(sum(parts))


@fixed_kernel
def _start_root(extent: np.ndarray, count: int, seed: np.uint64, root: np.ndarray) -> None:
    node = root[0]
    node.count, node.seed, node.cutoff, node.gain_scale = count, seed, LAST_PRIORITY, GAIN_SCALE
    node.status = OPEN if -extent[0] < extent[1] else LEAF
    set_frame(-extent[0], extent[1], extent[2], node)


@fixed_kernel
def _sum_weights(target: Target, rows: np.ndarray, root: np.ndarray) -> int:
    weight = 0
    for i in range(len(rows)):
        weight += quantise(target, root[0], rows[i])[0]
    return weight

"""Sending rows down a tree."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.intrinsics import lesser, prefetch, signed, stack_array, unsigned
from cartjit.cpu.jit import helper, kernel
from cartjit.cpu.matrix import LINE_BYTES

# A node in 16 bytes. A leaf is its own left child and sends everything left, and a categorical
# split has a NaN threshold, so the common step is one comparison with no branch.
STEP = np.dtype([("threshold", "f8"), ("feature", "u4"), ("left", "u4")], align=True)

_BLOCK = 64  # rows that descend together, so that their cache misses overlap
_LINES_PER_TURN = 10
_WIDEST_ANNOUNCED = 64  # of a wider row, most lines are never read
_STRIDE = 4  # steps between looks at which of them have arrived
# A split's levels become a bit set if that takes at most this many bits for each.
_BITS_PER_LEVEL = 512


class Router(NamedTuple):
    """A tree in the form that is quickest to walk.

    `detours` has one word for each node: twice the index of its level set, plus 1 if missing
    values go right. The sets follow. Each holds the levels that go the other way than missing
    values, as a length and then the words of a bit set, or as minus a length and sorted codes.
    """

    steps: np.ndarray
    detours: np.ndarray
    values: np.ndarray
    first_steps: int  # taken by all rows before any is looked at


@kernel
def pack_steps(
    children_left: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    missing_left: np.ndarray,
    steps: np.ndarray,
    detours: np.ndarray,
) -> None:
    for node in range(len(steps)):
        step, is_leaf = steps[node], children_left[node] < 0
        step.threshold = np.inf if is_leaf else thresholds[node]
        step.feature = 0 if is_leaf else features[node]
        step.left = node if is_leaf else children_left[node]
        detours[node] = not (is_leaf or missing_left[node])


@kernel
def pack_levels(level_starts: np.ndarray, all_levels: np.ndarray, detours: np.ndarray) -> int:
    """Append the level sets to `detours`, and return its length then."""
    end = len(level_starts) - 1
    for node in range(len(level_starts) - 1):
        levels = all_levels[level_starts[node] : level_starts[node + 1]]
        if len(levels) == 0:
            continue
        detour_side, members = detours[node], detours[end + 1 :]
        detours[node] += 2 * end
        is_dense = levels[-1] >> 1 < _BITS_PER_LEVEL * len(levels)
        length = (levels[-1] >> 7) + 1 if is_dense else 0
        for i in range(length):
            members[i] = 0
        for i in range(len(levels)):
            code = levels[i] >> 1
            if levels[i] & 1 == detour_side and is_dense:
                members[code >> 6] |= 1 << (code & 63)
            elif levels[i] & 1 == detour_side:
                members[length] = code
                length += 1
        detours[end] = length if is_dense else -length
        end += 1 + length
    return end


def most_detours(node_count: int, level_count: int) -> int:
    return node_count + level_count * (_BITS_PER_LEVEL // 64 + 1)


@helper
def _detour(detours: np.ndarray, node: int, value: float) -> int:
    """Return 1 if a missing value or a level goes right."""
    missing_right = detours[node] & 1
    if value != value:
        return missing_right
    code, first = signed(value), (detours[node] >> 1) + 1
    length = detours[first - 1]
    if length >= 0:
        word = detours[first + (code >> 6)] if 0 <= code >> 6 < length else 0
        return missing_right ^ (word >> (code & 63) & 1)
    length = -length
    while length > 1:
        half = length >> 1
        first += half * (detours[first + half] <= code)
        length -= half
    return missing_right ^ (detours[first] == code)


@kernel
def route(
    router: Router,
    cells: np.ndarray,
    row_step: int,
    feature_step: int,
    start: int,
    as_values: bool,
    out: np.ndarray,
) -> None:
    """Write the leaf of each row from `start` on, or its value."""
    nodes, rows = stack_array(_BLOCK, np.uint32), stack_array(_BLOCK, np.uint32)
    offsets = stack_array(_BLOCK, np.uint64)
    for first in range(0, len(out), _BLOCK):
        count, stride = lesser(_BLOCK, len(out) - first), router.first_steps
        for i in range(count):
            nodes[i], rows[i], offsets[i] = 0, first + i, (start + first + i) * row_step
        # If rows are contiguous, each step also asks for a little of the following block.
        ahead = (start + first + _BLOCK) * row_step
        following_end = ahead + _BLOCK * row_step * (row_step <= _WIDEST_ANNOUNCED)
        while count:
            for _ in range(stride):
                for _line in range(_LINES_PER_TURN if ahead < following_end else 0):
                    prefetch(cells, ahead)
                    ahead += LINE_BYTES // cells.itemsize
                for i in range(count):
                    step = router.steps[nodes[i]]
                    left = step.left
                    value = np.float64(cells[offsets[i] + step.feature * unsigned(feature_step)])
                    if np.isnan(value) | np.isnan(step.threshold):
                        nodes[i] = left + _detour(router.detours, nodes[i], value)
                    else:
                        nodes[i] = left + (value > step.threshold)
            kept, stride = unsigned(0), _STRIDE
            moving = False
            for i in range(count):
                out[rows[i]] = router.values[nodes[i]] if as_values else nodes[i]
                moving |= router.steps[nodes[i]].left != nodes[i]
            for i in range(count if moving else 0):
                node = nodes[i]
                nodes[kept], rows[kept], offsets[kept] = node, rows[i], offsets[i]
                kept += unsigned(router.steps[node].left != node)
            count = signed(kept)

"""Building histograms: the sums of each bin's rows, for one node and all features.

Histograms lie in *slots*, the rows of one int64 array. A bin takes two lanes of a slot, rows and
total, or four, with weight and squares. `squares` is at least the sum of total² / weight over
its rows, and only screening reads it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.binning import GROUP, Bins
from cartjit.cpu.candidates import Sums
from cartjit.cpu.fixed_point import Target, quantise, refresh_frame
from cartjit.cpu.intrinsics import add_lanes, lesser, load_lanes, prefetch, store_lanes, window
from cartjit.cpu.jit import inline, kernel
from cartjit.growth.records import HANDED_OVER, OPEN

NARROW, WIDE = (0, 0), (0, 0, 0, 0)  # an empty bin; kernels are compiled for its length
NO_SLOT = -1

_ONE_GROUP = (0,) * GROUP
_JUST_OVER_ONE = 1 + 2.0**-50
_LOOKAHEAD = 24


class Block(NamedTuple):
    """Scratch space for the rows that one thread is counting."""

    lanes: np.ndarray  # what each row adds to its bins
    codes: np.ndarray  # for each group of features, each row's codes


def make_block(size: int, bins: Bins) -> Block:
    # The spare codes keep the groups from all falling on the same sets of the cache.
    codes = np.empty((bins.by_row.shape[1] // GROUP, GROUP * size + 64), bins.by_row.dtype)
    return Block(np.empty(len(WIDE) * size, np.int64), codes)


@inline
def bin_sums(histogram: np.ndarray, index: int, empty: tuple, bits: int) -> Sums:
    at = np.uint64(index * len(empty))
    rows, total = histogram[at], histogram[at + np.uint64(1)]
    return Sums(rows, histogram[at + np.uint64(2)] if len(empty) > 2 else rows << bits, total)


@inline
def bin_squares(histogram: np.ndarray, index: int) -> int:
    return histogram[np.uint64(index * len(WIDE) + 3)]


@kernel
def plan_histograms(
    frontier: np.ndarray,
    target: Target,
    rows: np.ndarray,
    fewest_rows: float,
    free_slots: np.ndarray,
    is_built: np.ndarray,
    subtractions: np.ndarray,
) -> None:
    """Hand over small nodes, close pure ones, and decide how the rest get their histograms.

    Siblings arrive with their parent's slot as `home`. The larger keeps it, and subtracts the
    smaller, unless either has left the parent's frame.
    """
    for pair in range(len(frontier) // 2):
        is_fresh = False
        for i in range(2 * pair, 2 * pair + 2):
            if frontier[i].status == OPEN and frontier[i].count < fewest_rows:
                frontier[i].status = HANDED_OVER
            if frontier[i].status == OPEN:
                is_fresh |= refresh_frame(target, rows, frontier[i])
        small = 2 * pair + (frontier[2 * pair].count > frontier[2 * pair + 1].count)
        large = small ^ 1
        subtracts = frontier[large].status == OPEN and not is_fresh
        frontier[small].home = free_slots[pair]
        is_built[small] = frontier[small].status == OPEN or subtracts
        is_built[large] = frontier[large].status == OPEN and not subtracts
        subtractions[pair, 0] = frontier[large].home
        subtractions[pair, 1] = frontier[small].home if subtracts else NO_SLOT


@kernel
def fill_histograms(
    pieces: np.ndarray,
    piece_slots: np.ndarray,
    nodes: np.ndarray,
    target: Target,
    all_rows: np.ndarray,
    bins: Bins,
    empty: tuple,
    block: Block,
    slots: np.ndarray,
) -> None:
    """Write the histogram of each piece to its slot.

    Rows are gathered a block at a time, and counted for one group of features after another, so
    that the bins being updated fit the first-level cache.
    """
    width, size, lanes = bins.by_row.shape[1], len(block.lanes) // len(WIDE), len(empty)
    for i in range(len(pieces)):
        node, histogram = nodes[pieces[i, 0]], slots[piece_slots[i]]
        for at in range(len(histogram)):
            histogram[at] = 0
        for first in range(pieces[i, 1], pieces[i, 2], size):
            rows = window(all_rows, first, pieces[i, 2] - first)
            count = lesser(size, len(rows))
            for j in range(count):
                ahead = rows[np.uint64(lesser(j + _LOOKAHEAD, len(rows) - 1))]
                prefetch(target.y, ahead)
                prefetch(bins.by_row, ahead * width)
                prefetch(bins.by_row, ahead * width + width - 1)
                weight, total = quantise(target, node, rows[j])
                store_lanes(block.lanes, j * lanes, (1, total))
                if lanes > 2:
                    squares = np.int64(float(total) * total / weight * _JUST_OVER_ONE) + 1
                    store_lanes(block.lanes, j * lanes + 2, (weight, squares))
                for group in range(len(block.codes)):
                    codes = load_lanes(bins.by_row, rows[j] * width + group * GROUP, _ONE_GROUP)
                    store_lanes(block.codes[group], j * GROUP, codes)

            for group in range(len(block.codes)):
                group_codes = block.codes[group]
                starts = load_lanes(bins.starts, group * GROUP, _ONE_GROUP)
                for j in range(count):
                    values = load_lanes(block.lanes, j * lanes, empty)
                    for k in range(GROUP):
                        code = group_codes[np.uint64(j * GROUP + k)]
                        add_lanes(histogram, (starts[k] + code) * lanes, values)


@kernel
def combine_histograms(
    pairs: np.ndarray, sign: int, start: int, stop: int, slots: np.ndarray
) -> None:
    """In some lanes, add the second slot of each pair to the first, or take it away."""
    flip = -1 if sign < 0 else 0
    for i in range(len(pairs)):
        if pairs[i, 1] != NO_SLOT:
            target = window(slots[pairs[i, 0]], start, stop - start)
            source = window(slots[pairs[i, 1]], start, stop - start)
            for at in range(len(target)):
                target[at] += (source[at] ^ flip) - flip

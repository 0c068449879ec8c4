"""The exact search: running sums along each feature's sorted entries."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.candidates import JUST_UNDER_ONE, MARGIN, Sums, clear, could_win, offer, plus
from cartjit.cpu.categories import LevelSpace, list_levels, scan_levels, set_group
from cartjit.cpu.fixed_point import Target, quantise, refresh_frame
from cartjit.cpu.intrinsics import greater, lesser, prefetch, window
from cartjit.cpu.jit import fixed_kernel, helper, inline
from cartjit.cpu.matrix import Matrix, cell
from cartjit.cpu.presort import (
    CACHED_ROWS,
    LOOKAHEAD,
    MISSING_RANK,
    Presorted,
    offset_of,
    part_of,
    rank_of,
)
from cartjit.growth.randomness import feature_of, find_cutoff, is_drawn, priority_of
from cartjit.growth.records import LAST_PRIORITY, NO_FEATURE, OPEN, Limits, Record
from cartjit.growth.stopping import may_be_leaf

SMALL_NODE = 64  # the most rows whose scores, under 2**48, are exact in every step of a gain
_BLOCK = 16  # entries that one test can rule out together
# A row is packed as its steps of y, above its distance from the mean, coarsened and rounded up.
# Both can be summed over a block without overflow.
_SPREAD_BITS = 21
_SPREAD_SHIFT = 22


class ScanSpace(NamedTuple):
    """Scratch space for one thread."""

    blocks: np.ndarray
    terms: np.ndarray
    peaks: np.ndarray
    gains: np.ndarray
    scores: np.ndarray
    scored: np.ndarray
    left_over: np.ndarray


_BLOCK_RECORD = np.dtype([("total", "i8"), ("bound", "f8")], align=True)


def scan_space(most_rows: int, n_features: int) -> ScanSpace:
    return ScanSpace(
        np.empty(most_rows // _BLOCK + 1, _BLOCK_RECORD),
        np.empty(SMALL_NODE),
        np.empty(SMALL_NODE),
        np.empty(SMALL_NODE),
        np.empty((n_features, SMALL_NODE)),
        np.empty(n_features, np.int64),
        np.empty(n_features, np.int64),
    )


@fixed_kernel
def prepare_nodes(
    nodes: np.ndarray, target: Target, limits: Limits, priorities: np.ndarray, state: Presorted
) -> None:
    """Close pure nodes. For the rest, round their rows, sum them and draw their features."""
    for i in range(len(nodes)):
        node = nodes[i]
        if node.status == OPEN:
            refresh_frame(target, state.rows, node)
        if node.status != OPEN:
            continue
        rows = state.rows[node.start :]
        totals, weights = part_of(node, state.totals), part_of(node, state.weights)
        node_weight = node_total = 0
        for j in range(len(totals)):
            weight, totals[j] = quantise(target, node, rows[j])
            if len(weights):
                weights[j] = weight
            node_weight += weight
            node_total += totals[j]
        node.weight, node.total = node_weight, node_total
        if node.count > SMALL_NODE:
            packed, mean = part_of(node, state.packed), (node_total >> target.shift) // node.count
            for j in range(len(packed)):
                steps = totals[j] >> target.shift
                packed[j] = steps << _SPREAD_BITS | (abs(steps - mean) >> _SPREAD_SHIFT) + 1

        if limits.max_features < len(state.entries):
            varying = 0
            for feature in range(len(state.entries)):
                entries = part_of(node, state.entries[feature])
                priorities[varying] = priority_of(node, limits, feature)
                varying += rank_of(entries[0]) != rank_of(entries[-1])
            node.cutoff = find_cutoff(priorities[:varying], limits.max_features)


class Summands(NamedTuple):
    """What the rows of one node add to sums, by offset."""

    totals: np.ndarray
    weights: np.ndarray  # empty if each is 2**bits
    packed: np.ndarray
    bits: int
    shift: int


@inline
def _summands(node: Record, state: Presorted, target: Target) -> Summands:
    totals, weights = part_of(node, state.totals), part_of(node, state.weights)
    return Summands(totals, weights, part_of(node, state.packed), target.bits, target.shift)


@inline
def _row_sums(entry: np.uint64, summands: Summands) -> Sums:
    offset = offset_of(entry)
    weight = summands.weights[offset] if len(summands.weights) else 1 << summands.bits
    return Sums(1, weight, summands.totals[offset])


@inline
def _missing_sums(entries: np.ndarray, summands: Summands) -> Sums:
    """Sum the missing values of a feature that has some present."""
    missing, last = Sums(0, 0, 0), np.uint64(len(entries) - 1)
    while rank_of(entries[last]) == MISSING_RANK:
        missing = plus(missing, _row_sums(entries[last], summands))
        last -= np.uint64(1)
    return missing


@inline
def _scan_stretch(
    node: Record,
    limits: Limits,
    feature: int,
    entries: np.ndarray,
    summands: Summands,
    left: Sums,
    missing: tuple[int, bool],
    best: Record,
) -> None:
    """Offer the cut after each of some entries but the last, with `left` before them all."""
    for j in range(len(entries) - 1):
        left = plus(left, _row_sums(entries[j], summands))
        if could_win(node, best, left.weight, left.total) and _is_cut(entries, j):
            offer(node, limits, feature, left, missing[0], missing[1], best)


@inline
def _is_cut(entries: np.ndarray, after: int) -> bool:
    return rank_of(entries[np.uint64(after)]) != rank_of(entries[np.uint64(after + 1)])


@inline
def _scan_blocks(
    node: Record,
    limits: Limits,
    feature: int,
    entries: np.ndarray,
    summands: Summands,
    before: Sums,
    missing: tuple[int, bool],
    blocks: np.ndarray,
    best: Record,
) -> None:
    """Do as `_scan_stretch` on unweighted rows, but only in the blocks that could hold a winner.

    With y centred, a cut of running sum s has the contrast (s w)². Within a block, s strays from
    the mean of its ends by at most half the sum of the rows' distances from the centre, so one
    addition a row bounds it. The most promising block then sets the bar.
    """
    packed, bits, shift = summands.packed, summands.bits, summands.shift
    mean, slack = node.total / node.count, node.weight * MARGIN
    spread_unit = float(1 << shift) * (1 << _SPREAD_SHIFT)
    count, total = (len(entries) - 1) // _BLOCK, before.total
    announced = count - LOOKAHEAD // _BLOCK if node.count > CACHED_ROWS else 0
    leader, lead, leaving = count, 0.0, total - mean * before.rows
    for block in range(count):
        rows, first = before.rows + block * _BLOCK, block * _BLOCK
        for j in range(_BLOCK if block < announced else 0):
            prefetch(packed, offset_of(entries[np.uint64(first + LOOKAHEAD + j)]))
        both = 0
        for j in range(_BLOCK):
            both += packed[offset_of(entries[np.uint64(first + j)])]
        blocks[block].total = total
        total += both >> _SPREAD_BITS << shift
        entering, leaving = leaving, total - mean * (rows + _BLOCK)
        spread = (both & (1 << _SPREAD_BITS) - 1) * spread_unit
        peak = ((abs(entering + leaving) + spread) / 2 + slack) * node.count
        nearest_end = lesser(rows + 1, node.count - rows - _BLOCK)
        bound = peak * peak / (nearest_end * (node.count - nearest_end))
        if rank_of(entries[np.uint64(first)]) == rank_of(entries[np.uint64(first + _BLOCK)]):
            bound = -np.inf
        blocks[block].bound = bound
        if bound > lead and nearest_end > limits.min_leaf:
            leader, lead = block, bound
    blocks[count].total = total
    blocks[count].bound = np.inf  # the rows that are left over

    for turn in range(-1, count + 1):
        block = leader if turn < 0 else turn
        if blocks[block].bound >= best.bar:
            blocks[block].bound = -np.inf
            rows, first = before.rows + block * _BLOCK, block * _BLOCK
            stretch = window(entries, first, lesser(_BLOCK + 1, len(entries) - first))
            left = Sums(rows, rows << bits, blocks[block].total)
            _scan_stretch(node, limits, feature, stretch, summands, left, missing, best)


@helper
def _scan_small(
    node: Record,
    limits: Limits,
    features: np.ndarray,
    target: Target,
    state: Presorted,
    space: ScanSpace,
    best: Record,
) -> int:
    """Search a small node of unweighted rows, with no branch that depends on their targets.

    Here a contrast is the square of an exact integer, its score, so at any one position the
    greatest score wins. Features with missing values are left over: it lists them in the space,
    and returns their number.
    """
    totals, count = part_of(node, state.totals), np.uint64(node.count)
    terms, peaks, gains = space.terms, space.peaks, space.gains
    for j in range(node.count):
        terms[j] = (totals[j] >> target.shift) * node.count - (node.total >> target.shift)
        peaks[j] = 0.0
    scored = left_over = 0
    for k in range(len(features)):
        entries = part_of(node, state.entries[np.uint64(features[k])])
        if not is_drawn(node, limits, features[k]):
            continue
        if rank_of(entries[count - np.uint64(1)]) == MISSING_RANK:
            space.left_over[left_over] = features[k]
            left_over += 1
            continue
        running, scores = 0.0, space.scores[np.uint64(scored)]
        for j in range(node.count - 1):
            running += terms[offset_of(entries[j])]
            scores[j] = (abs(running) + 1) * _is_cut(entries, j)  # 0 within a run of ties
            peaks[j] = greater(scores[j], peaks[j])
        space.scored[np.uint64(scored)] = features[k]
        scored += 1

    lead = 0.0
    for j in range(node.count - 1):
        fewer = lesser(j + 1, node.count - j - 1)
        is_allowed = (peaks[j] > 0) & may_be_leaf(node, limits, fewer, fewer << target.bits)
        gains[j] = (peaks[j] - 1) ** 2 / (fewer * (node.count - fewer)) if is_allowed else -1.0
        lead = greater(lead, gains[j])
    for j in range(node.count - 1):
        if gains[j] < lead * JUST_UNDER_ONE:
            continue
        first = LAST_PRIORITY
        for k in range(scored):
            priority = priority_of(node, limits, space.scored[k])
            first = lesser(first, priority | LAST_PRIORITY * (space.scores[k, j] != peaks[j]))
        entries, total = part_of(node, state.entries[feature_of(first)]), 0
        for i in range(j + 1):
            total += totals[offset_of(entries[i])]
        left = Sums(j + 1, j + 1 << target.bits, total)
        offer(node, limits, feature_of(first), left, 0, False, best)
    return left_over


@helper
def _scan_feature(
    node: Record,
    limits: Limits,
    feature: int,
    entries: np.ndarray,
    summands: Summands,
    blocks: np.ndarray,
    best: Record,
) -> None:
    missing = _missing_sums(entries, summands)
    for missing_left in range(1 + (missing.rows > 0)):
        left, side = missing if missing_left else Sums(0, 0, 0), (missing.rows, missing_left > 0)
        # Cuts follow all but the last of these. The first missing row makes one more.
        cut = window(entries, 0, node.count - missing.rows + (missing.rows > 0) - missing_left)
        if len(summands.weights) == 0 and node.count > SMALL_NODE:
            _scan_blocks(node, limits, feature, cut, summands, left, side, blocks, best)
        else:
            _scan_stretch(node, limits, feature, cut, summands, left, side, best)


@fixed_kernel
def scan_ordered(
    nodes: np.ndarray,
    all_features: np.ndarray,
    matrix: Matrix,
    target: Target,
    limits: Limits,
    state: Presorted,
    space: ScanSpace,
    splits: np.ndarray,
) -> None:
    """Write each open node's best split on some ordered features."""
    for i in range(len(nodes)):
        node, best, features = nodes[i], splits[i], all_features
        clear(best)
        if node.status != OPEN:
            continue
        if node.count <= SMALL_NODE and len(state.weights) == 0:
            left_over = _scan_small(node, limits, features, target, state, space, best)
            features = window(space.left_over, 0, left_over)
        summands = _summands(node, state, target)
        for k in range(len(features)):
            entries = part_of(node, state.entries[features[k]])
            if rank_of(entries[0]) != rank_of(entries[-1]) and is_drawn(node, limits, features[k]):
                _scan_feature(node, limits, features[k], entries, summands, space.blocks, best)

        if best.feature != NO_FEATURE:
            entries, first_right = part_of(node, state.entries[best.feature]), best.order >> 1
            rows = window(state.rows, node.start, node.count)
            best.lower = cell(matrix, rows[offset_of(entries[first_right - 1])], best.feature)
            best.upper = cell(matrix, rows[offset_of(entries[first_right])], best.feature)


@helper
def _gather_groups(
    node: Record, feature: int, target: Target, state: Presorted, groups: np.ndarray
) -> tuple[int, Sums]:
    """Sum each run of equal ranks. Returns the number of levels, and the missing rows' sums.

    The index of a run's last entry stands in for its code, and rises as the code does.
    """
    entries = part_of(node, state.entries[feature])
    summands = _summands(node, state, target)
    count = end = 0
    while end < len(entries):
        rank, sums = rank_of(entries[np.uint64(end)]), Sums(0, 0, 0)
        while end < len(entries) and rank_of(entries[np.uint64(end)]) == rank:
            sums = plus(sums, _row_sums(entries[np.uint64(end)], summands))
            end += 1
        if rank == MISSING_RANK:
            return count, sums
        set_group(groups, count, end - 1, sums)
        count += 1
    return count, Sums(0, 0, 0)


@inline
def _code_at(node: Record, feature: int, index: int, matrix: Matrix, state: Presorted) -> float:
    offset = offset_of(part_of(node, state.entries[feature])[index])
    return cell(matrix, state.rows[node.start + offset], feature)


@fixed_kernel
def scan_categorical(
    nodes: np.ndarray,
    features: np.ndarray,
    target: Target,
    limits: Limits,
    state: Presorted,
    space: LevelSpace,
    splits: np.ndarray,
) -> None:
    """Improve each open node's split with some categorical features."""
    for i in range(len(nodes)):
        for k in range(len(features) if nodes[i].status == OPEN else 0):
            entries = part_of(nodes[i], state.entries[features[k]])
            varies = rank_of(entries[0]) != rank_of(entries[-1])
            if varies and is_drawn(nodes[i], limits, features[k]):
                count, missing = _gather_groups(nodes[i], features[k], target, state, space.groups)
                scan_levels(nodes[i], limits, features[k], count, missing, space, splits[i])


@fixed_kernel
def list_sorted_levels(
    nodes: np.ndarray,
    splits: np.ndarray,
    matrix: Matrix,
    target: Target,
    state: Presorted,
    groups: np.ndarray,
    levels: np.ndarray,
) -> None:
    """List the levels of the categorical splits, with the codes that their runs stand for."""
    for i in range(len(nodes)):
        node, split = nodes[i], splits[i]
        if node.status == OPEN and split.level_count:
            _gather_groups(node, split.feature, target, state, groups)
            list_levels(split, groups, levels)
            for at in range(split.level_start, split.level_start + split.level_count):
                code = _code_at(node, split.feature, levels[at] >> 1, matrix, state)
                levels[at] = 2 * np.int64(code) + (levels[at] & 1)

"""The exact search: running sums along each feature's sorted entries."""

from __future__ import annotations

import numpy as np

from cartjit.cpu.candidates import Sums, clear, could_win, offer, plus
from cartjit.cpu.categories import LevelSpace, list_levels, scan_levels, set_group
from cartjit.cpu.fixed_point import Target, quantise, refresh_frame
from cartjit.cpu.intrinsics import greater, lesser, prefetch
from cartjit.cpu.jit import helper, inline, kernel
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
from cartjit.growth.randomness import find_cutoff, is_drawn, priority_of
from cartjit.growth.records import NO_FEATURE, OPEN, Limits, Record

_BLOCK = 16  # entries that one test can rule out together


@kernel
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

        if limits.max_features < len(state.entries):
            varying = 0
            for feature in range(len(state.entries)):
                entries = part_of(node, state.entries[feature])
                priorities[varying] = priority_of(node, limits, feature)
                varying += rank_of(entries[0]) != rank_of(entries[-1])
            node.cutoff = find_cutoff(priorities[:varying], limits.max_features)


@inline
def _row_sums(entry: np.uint64, totals: np.ndarray, weights: np.ndarray, bits: int) -> Sums:
    offset = offset_of(entry)
    return Sums(1, weights[offset] if len(weights) else 1 << bits, totals[offset])


@inline
def _missing_sums(entries: np.ndarray, totals: np.ndarray, weights: np.ndarray, bits: int) -> Sums:
    """Sum the missing values of a feature that has some present."""
    missing, last = Sums(0, 0, 0), np.uint64(len(entries) - 1)
    while rank_of(entries[last]) == MISSING_RANK:
        missing = plus(missing, _row_sums(entries[last], totals, weights, bits))
        last -= np.uint64(1)
    return missing


@inline
def _skip_blocks(
    node: Record, entries: np.ndarray, totals: np.ndarray, bar: float, at: int, left: Sums
) -> tuple[int, int]:
    """Pass the blocks from `at` on in which no cut of unweighted rows can reach the bar.

    Returns where it stopped, and the total so far. With y centred, a cut of running sum s has
    the contrast (s w)², so the extremes of s bound a block at a few integer operations a row.
    """
    mean = node.total // node.count  # too low by under 1, so s drifts by under `count`
    slack = node.count + node.weight * 2.0**-46  # and the rounding of a contrast is within this
    rows, centred = left.rows, left.total - left.rows * mean
    bar /= float(node.count) * node.count
    while at + _BLOCK < len(entries):
        low = high = running = centred
        if node.count > CACHED_ROWS and at + _BLOCK + LOOKAHEAD < len(entries):
            for j in range(_BLOCK):
                prefetch(totals, offset_of(entries[np.uint64(at + LOOKAHEAD + j)]))
        for j in range(_BLOCK):
            running += totals[offset_of(entries[np.uint64(at + j)])] - mean
            low, high = lesser(low, running), greater(high, running)
        peak = greater(high, -low) + slack
        nearest_end = lesser(rows + 1, node.count - rows - _BLOCK)
        if peak * peak >= bar * (nearest_end * (node.count - nearest_end)):
            break
        at, rows, centred = at + _BLOCK, rows + _BLOCK, running
    return at, centred + rows * mean


@kernel
def scan_ordered(
    nodes: np.ndarray,
    features: np.ndarray,
    matrix: Matrix,
    bits: int,
    limits: Limits,
    state: Presorted,
    splits: np.ndarray,
) -> None:
    """Write each open node's best split on some ordered features."""
    for i in range(len(nodes)):
        node, best = nodes[i], splits[i]
        clear(best)
        if node.status != OPEN:
            continue
        totals, weights = part_of(node, state.totals), part_of(node, state.weights)
        may_skip = len(weights) == 0 and node.count > 4 * _BLOCK
        for k in range(len(features)):
            feature = features[k]
            if node.count == 2 and best.feature != NO_FEATURE:  # every split of two rows ties
                if priority_of(node, limits, feature) > best.priority:
                    continue
            entries = part_of(node, state.entries[feature])
            if rank_of(entries[0]) == rank_of(entries[-1]) or not is_drawn(node, limits, feature):
                continue
            missing = _missing_sums(entries, totals, weights, bits)
            for missing_left in range(1 + (missing.rows > 0)):
                left = missing if missing_left else Sums(0, 0, 0)
                # Cuts follow all but the last of these. The first missing row makes one more.
                cut = entries[: node.count - missing.rows + (missing.rows > 0) - missing_left]
                at = 0
                while at < len(cut) - 1:
                    stop = len(cut) - 1
                    if may_skip:
                        reached, total = _skip_blocks(node, cut, totals, best.bar, at, left)
                        rows = left.rows + reached - at
                        left, at = Sums(rows, rows << bits, total), reached
                        stop = lesser(stop, at + _BLOCK)
                    for j in range(np.uint64(at), np.uint64(stop)):
                        left = plus(left, _row_sums(cut[j], totals, weights, bits))
                        if could_win(node, best, left.weight, left.total) and (
                            rank_of(cut[j]) != rank_of(cut[j + np.uint64(1)])
                        ):
                            offer(node, limits, feature, left, missing.rows, missing_left > 0, best)
                    at = stop

        if best.feature != NO_FEATURE:
            entries, first_right = part_of(node, state.entries[best.feature]), best.order >> 1
            node_rows = state.rows[node.start :]
            best.lower = cell(matrix, node_rows[offset_of(entries[first_right - 1])], best.feature)
            best.upper = cell(matrix, node_rows[offset_of(entries[first_right])], best.feature)


@helper
def _gather_groups(
    node: Record, feature: int, bits: int, state: Presorted, groups: np.ndarray
) -> tuple[int, Sums]:
    """Sum each run of equal ranks. Returns the number of levels, and the missing rows' sums.

    The index of a run's last entry stands in for its code, and rises as the code does.
    """
    entries = part_of(node, state.entries[feature])
    totals, weights = part_of(node, state.totals), part_of(node, state.weights)
    count, sums, previous = 0, Sums(0, 0, 0), -1
    for j in range(len(entries)):
        is_new = rank_of(entries[j]) != previous
        previous = rank_of(entries[j])
        count += is_new
        sums = plus(Sums(0, 0, 0) if is_new else sums, _row_sums(entries[j], totals, weights, bits))
        set_group(groups, count - 1, j, sums)
    if previous == MISSING_RANK:
        return count - 1, sums
    return count, Sums(0, 0, 0)


@inline
def _code_at(node: Record, feature: int, index: int, matrix: Matrix, state: Presorted) -> float:
    offset = offset_of(part_of(node, state.entries[feature])[index])
    return cell(matrix, state.rows[node.start + offset], feature)


@kernel
def scan_categorical(
    nodes: np.ndarray,
    features: np.ndarray,
    bits: int,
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
                count, missing = _gather_groups(nodes[i], features[k], bits, state, space.groups)
                scan_levels(nodes[i], limits, features[k], count, missing, space, splits[i])


@kernel
def list_sorted_levels(
    nodes: np.ndarray,
    splits: np.ndarray,
    matrix: Matrix,
    bits: int,
    state: Presorted,
    groups: np.ndarray,
    levels: np.ndarray,
) -> None:
    """List the levels of the categorical splits, with the codes that their runs stand for."""
    for i in range(len(nodes)):
        node, split = nodes[i], splits[i]
        if node.status == OPEN and split.level_count:
            _gather_groups(node, split.feature, bits, state, groups)
            list_levels(split, groups, levels)
            for at in range(split.level_start, split.level_start + split.level_count):
                code = _code_at(node, split.feature, levels[at] >> 1, matrix, state)
                levels[at] = 2 * np.int64(code) + (levels[at] & 1)

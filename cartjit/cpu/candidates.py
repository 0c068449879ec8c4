"""Scoring a candidate split and keeping the best. Every search goes through here.

Candidates are totally ordered by gain and then by the tie rules, so the winner does not depend
on the order in which they are offered, nor on who offers them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.jit import fixed_kernel, helper, inline
from cartjit.growth.randomness import priority_of
from cartjit.growth.records import NO_FEATURE, Limits, Record
from cartjit.growth.stopping import may_be_leaf

JUST_UNDER_ONE = 1 - 2.0**-48  # covers the roundings by which `could_win` and the gain differ
# As a share of a node's weight, this covers the roundings in a centred sum and in its contrast:
# 128 of them, where no formula makes more than 10.
MARGIN = 2.0**-46


class Sums(NamedTuple):
    """Additive statistics of some rows, in their node's frame."""

    rows: int
    weight: int
    total: int


@inline
def plus(first: Sums, second: Sums) -> Sums:
    return Sums(first.rows + second.rows, first.weight + second.weight, first.total + second.total)


@inline
def contrast(left_weight: int, left_total: int, weight: int, total: int) -> tuple[float, float]:
    """Return two terms whose ratio, over the whole weight, is the fall in squared error.

    That fall is (l wr - r wl)² / (wl wr w). Unlike l²/wl + r²/wr it ignores the centre, cannot
    be negative, and is the same for mirror images.
    """
    left, right = float(left_weight), float(weight - left_weight)
    difference = float(left_total) * right - float(total - left_total) * left
    return difference * difference, left * right


@inline
def could_win(node: Record, best: Record, left_weight: int, left_total: int) -> bool:
    """Rule out, without a division, nearly every candidate that `offer` would turn down."""
    square, product = contrast(left_weight, left_total, node.weight, node.total)
    return square >= best.bar * product


@inline
def clear(best: Record) -> None:
    best.gain = best.bar = -1.0
    best.feature = NO_FEATURE


@inline
def _beats(gain: float, priority: int, order: int, best: Record) -> bool:
    if gain != best.gain:
        return gain > best.gain
    return priority < best.priority or (priority == best.priority and order < best.order)


@inline
def offer(
    node: Record,
    limits: Limits,
    feature: int,
    left: Sums,
    missing_rows: int,
    missing_left: bool,
    best: Record,
) -> bool:
    """Make a candidate the best if it is allowed and better. The caller then notes its cut.

    `left` includes the node's missing values if they go left.
    """
    square, product = contrast(left.weight, left.total, node.weight, node.total)
    gain = square / (product * node.weight)
    priority = priority_of(node, limits, feature)
    order = 2 * (left.rows - missing_rows) + 1 if missing_left else 2 * left.rows
    right_weight = node.weight - left.weight
    if not (
        _beats(gain, priority, order, best)
        and may_be_leaf(node, limits, left.rows, left.weight)
        and may_be_leaf(node, limits, node.count - left.rows, right_weight)
    ):
        return False
    best.gain, best.bar = gain, gain * node.weight * JUST_UNDER_ONE
    best.feature, best.priority, best.order = feature, priority, order
    best.left_count, best.level_count = left.rows, 0
    best.missing_left = missing_left if missing_rows else left.weight > right_weight
    return True


@helper
def _offer_both_ways(
    node: Record, limits: Limits, feature: int, present: Sums, missing: Sums, best: Record
) -> bool:
    won = False
    for missing_left in range(1 + (missing.rows > 0)):
        left = plus(present, missing) if missing_left else present
        won |= offer(node, limits, feature, left, missing.rows, missing_left == 1, best)
    return won


@inline
def offer_cut(
    node: Record, limits: Limits, feature: int, present: Sums, missing: Sums, best: Record
) -> bool:
    """Offer the cut after the `present` rows, with the missing ones on either side."""
    if could_win(node, best, present.weight, present.total) or (
        missing.rows > 0
        and could_win(node, best, present.weight + missing.weight, present.total + missing.total)
    ):
        return _offer_both_ways(node, limits, feature, present, missing, best)
    return False


@fixed_kernel
def keep_better(owners: np.ndarray, found: np.ndarray, splits: np.ndarray) -> None:
    """Let ``found[i]`` replace ``splits[owners[i]]``, unless that is better."""
    for i in range(len(found)):
        best, other = splits[owners[i]], found[i]
        if other.feature != NO_FEATURE and not _beats(best.gain, best.priority, best.order, other):
            splits[owners[i]] = other

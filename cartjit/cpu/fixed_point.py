"""Targets and weights as integers, whose sums do not depend on the order of adding.

In a node's *frame*, y is centred on its midrange and divided by a power of two that brings it
within ±1, and weights are divided by one that brings them within 1. A row then contributes

    weight = its weight, in whole multiples of 2**-bits, and at least 1
    total  = weight * (its y, rounded to Y_BITS binary places)

where `bits` is as large as the number of rows lets an int64 sum be. Small whole weights make
these exact multiples of an unweighted row's, so weight 2 gives the tree of a repeated row.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cartjit.cpu.intrinsics import bits_of, greater, lesser, signed
from cartjit.cpu.jit import helper, inline
from cartjit.cpu.matrix import read_only
from cartjit.growth.records import LEAF, Record

Y_BITS = 37
# A node takes a new frame once its range of y, or its largest weight, is this share of the unit.
STALE_SHARE = 2.0**-12

_ROUNDER = 1.5 * 2.0**52
_NO_WEIGHTS = read_only(np.empty(0))


class Target(NamedTuple):
    """What is summed. `weights` is empty if all are 1."""

    y: np.ndarray
    weights: np.ndarray
    bits: int
    y_steps: float  # the steps into which y's unit is divided
    shift: int  # takes an unweighted row's steps to its total


def make_target(y: np.ndarray, weights: np.ndarray | None, n_rows: int) -> Target:
    """Choose the precision for sums over at most `n_rows` rows."""
    bits = 62 - (n_rows - 1).bit_length()
    y_bits = min(Y_BITS, bits)
    weights = _NO_WEIGHTS if weights is None else read_only(weights)
    return Target(read_only(y), weights, bits, 2.0**y_bits, bits - y_bits)


@inline
def nearest_integer(value: float) -> int:
    """Round a value within ±2**51, ties to even, in one addition."""
    return bits_of(value + _ROUNDER) - bits_of(_ROUNDER)


@inline
def unit_above(size: float) -> float:
    """Return the least power of two that exceeds `size`."""
    return math.ldexp(1.0, math.frexp(size)[1])


@inline
def centre_and_unit(low: float, high: float) -> tuple[float, float]:
    centre = (low + high) / 2
    return centre, unit_above(greater(high - centre, centre - low))


@inline
def set_frame(low: float, high: float, heaviest: float, node: Record) -> None:
    node.centre, node.y_unit = centre_and_unit(low, high)
    node.weight_unit = unit_above(heaviest)


@inline
def steps_of(target: Target, node: Record, row: int) -> int:
    return nearest_integer((target.y[row] - node.centre) / node.y_unit * target.y_steps)


@inline
def quantise(target: Target, node: Record, row: int) -> tuple[int, int]:
    """Return a row's weight and total in the node's frame."""
    steps = steps_of(target, node, row)
    if len(target.weights) == 0:
        return 1 << target.bits, steps << target.shift
    weight = greater(np.rint(target.weights[row] / node.weight_unit * (1 << target.bits)), 1.0)
    return signed(weight), signed(np.rint(steps * weight / target.y_steps))


@helper
def refresh_frame(target: Target, rows: np.ndarray, node: Record) -> bool:
    """Close the node if it is pure, or else replace a stale frame and return True.

    A few rows nearly always show that the frame is still good.
    """
    low, high = np.inf, -np.inf
    heaviest = 0.0 if len(target.weights) else 1.0
    wide, heavy = node.y_unit * (2 * STALE_SHARE), node.weight_unit * STALE_SHARE
    for position in range(node.start, node.start + node.count):
        row = rows[position]
        low, high = lesser(low, target.y[row]), greater(high, target.y[row])
        if len(target.weights):
            heaviest = greater(heaviest, target.weights[row])
        if high - low > wide and heaviest > heavy:
            return False
    if not low < high:
        node.status = LEAF
        return False
    y_unit, weight_unit = node.y_unit, node.weight_unit
    set_frame(low, high, heaviest, node)
    y_ratio, weight_ratio = node.y_unit / y_unit, node.weight_unit / weight_unit
    node.gain_scale = node.gain_scale * y_ratio * y_ratio * weight_ratio
    if node.min_leaf_weight > 0:
        node.min_leaf_weight /= weight_ratio
    return True

"""The checks that arrays from outside pass before they may be a tree.

Kernels do not check bounds, so everything that they index by or loop over is proved here.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cartjit.data.schema import MAX_ROWS, ORDERED, Schema
from cartjit.data.targets import LARGEST
from cartjit.tree.nodes import DTYPES, NO_CHILD, UNDEFINED, Nodes, array_shapes


def checked_copy(nodes: Nodes, schema: Schema) -> Nodes:
    """Return arrays that nothing else refers to, or raise ValueError if they are not a tree."""
    if not (isinstance(nodes, Nodes) and isinstance(schema, Schema)):
        raise TypeError("A Tree comes from grow, from an estimator or from Tree.load.")
    nodes = Nodes(*(np.array(array, order="C") for array in nodes))
    shapes = array_shapes(nodes.feature.size, nodes.levels.size)
    for name, array, shape, dtype in zip(Nodes._fields, nodes, shapes, DTYPES, strict=True):
        _require(array.shape == shape and array.dtype == dtype, f"{name} has another shape or type")
    is_split = nodes.children_left != NO_CHILD
    splits = np.flatnonzero(is_split)
    features = nodes.feature.take(splits)
    _check_structure(nodes, splits, features, schema)
    _check_leaves(nodes, is_split)
    is_categorical = np.zeros(len(is_split), bool)
    if not schema.is_numeric:
        is_categorical[splits] = schema.level_counts.take(features) != ORDERED
    _check_levels(nodes, is_categorical, schema)
    _check_thresholds(nodes, is_split, is_categorical)
    _check_moments(nodes, splits)
    return nodes


def _require(condition: Any, fault: str) -> None:
    if not np.all(condition):
        raise ValueError(f"The tree is damaged: {fault}.")


def _check_structure(
    nodes: Nodes, splits: np.ndarray, features: np.ndarray, schema: Schema
) -> None:
    children = nodes.children_left.take(splits)
    _require(len(nodes.feature) == 2 * len(splits) + 1, "splits and leaves do not add up")
    _require(children == np.arange(1, len(nodes.feature), 2), "nodes are not breadth-first")
    _require(children > splits, "a node comes before its parent")
    _require((features >= 0) & (features < schema.n_features), "a feature is out of range")
    _require(nodes.missing_go_to_left <= 1, "a side for missing values is not 0 or 1")


def _check_leaves(nodes: Nodes, is_split: np.ndarray) -> None:
    _require(is_split | (nodes.feature == UNDEFINED), "a leaf has a feature")
    _require(is_split | (nodes.threshold == UNDEFINED), "a leaf has a threshold")
    _require(is_split | (nodes.missing_go_to_left == 0), "a leaf has a side for missing values")


def _check_levels(nodes: Nodes, is_categorical: np.ndarray, schema: Schema) -> None:
    starts, codes = nodes.level_starts, nodes.levels >> 1
    _require(starts[0] == 0 and starts[-1] == len(codes), "level sets do not span the levels")
    _require(starts[:-1] <= starts[1:], "level sets overlap")
    _require(
        (starts[:-1] < starts[1:]) == is_categorical,
        "the nodes with levels are not the categorical splits",
    )
    owners = np.flatnonzero(is_categorical)
    lasts = starts[owners + 1] - 1
    rises = np.append(codes[:-1] < codes[1:], True)
    rises[lasts] = True
    _require(rises, "levels are out of order")
    _require(codes[lasts] < schema.level_counts[nodes.feature[owners]], "a level is out of range")


def _check_thresholds(nodes: Nodes, is_split: np.ndarray, is_categorical: np.ndarray) -> None:
    thresholds, (lower, upper) = nodes.threshold, nodes.threshold_gap.T
    _require(np.isnan(thresholds) == is_categorical, "a threshold does not suit its column")
    has_no_gap = np.isnan(lower) & np.isnan(upper)
    _require(is_split | has_no_gap, "a leaf has a threshold gap")
    needs_no_gap = ~is_split | is_categorical | (thresholds == np.inf)
    is_inside = (lower <= thresholds) & (thresholds < upper)
    _require((needs_no_gap & has_no_gap) | is_inside, "a threshold lies outside its gap")


def _check_moments(nodes: Nodes, splits: np.ndarray) -> None:
    counts, weights = nodes.n_node_samples, nodes.weighted_n_node_samples
    values, impurities = nodes.value, nodes.impurity  # a NaN is its array's min and max
    _require(counts.min() >= 1 and counts.max() <= MAX_ROWS, "a count is out of range")
    _require(counts.take(splits) == counts[1::2] + counts[2::2], "counts do not add up")
    _require(weights.min() > 0 and weights.max() <= MAX_ROWS * LARGEST, "a weight is out of range")
    _require(weights.take(splits) == weights[1::2] + weights[2::2], "weights do not add up")
    _require(values.min() >= -LARGEST and values.max() <= LARGEST, "a value is out of range")
    _require(impurities.min() >= 0 and impurities.max() < np.inf, "an impurity is out of range")

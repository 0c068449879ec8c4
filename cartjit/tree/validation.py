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
    splits, leaves = np.flatnonzero(is_split), np.flatnonzero(~is_split)
    _check_structure(nodes, splits, schema)
    _check_leaves(nodes, leaves)
    _check_levels(nodes, splits, schema)
    _check_thresholds(nodes, splits, schema)
    _check_moments(nodes, splits)
    return nodes


def _require(condition: Any, fault: str) -> None:
    if not np.all(condition):
        raise ValueError(f"The tree is damaged: {fault}.")


def _check_structure(nodes: Nodes, splits: np.ndarray, schema: Schema) -> None:
    children, features = nodes.children_left[splits], nodes.feature[splits]
    _require(len(nodes.feature) == 2 * len(splits) + 1, "splits and leaves do not add up")
    _require(children == np.arange(1, len(nodes.feature), 2), "nodes are not breadth-first")
    _require(children > splits, "a node comes before its parent")
    _require((features >= 0) & (features < schema.n_features), "a feature is out of range")
    _require(nodes.missing_go_to_left <= 1, "a side for missing values is not 0 or 1")


def _check_leaves(nodes: Nodes, leaves: np.ndarray) -> None:
    _require(nodes.feature[leaves] == UNDEFINED, "a leaf has a feature")
    _require(nodes.threshold[leaves] == UNDEFINED, "a leaf has a threshold")
    _require(np.isnan(nodes.threshold_gap.take(leaves, axis=0)), "a leaf has a threshold gap")
    _require(nodes.missing_go_to_left[leaves] == 0, "a leaf has a side for missing values")


def _check_levels(nodes: Nodes, splits: np.ndarray, schema: Schema) -> None:
    starts, codes = nodes.level_starts, nodes.levels >> 1
    _require(starts[0] == 0 and starts[-1] == len(codes), "level sets do not span the levels")
    _require(starts[:-1] <= starts[1:], "level sets overlap")
    sizes = np.diff(starts)
    categorical = splits[schema.level_counts[nodes.feature[splits]] != ORDERED]
    _require(
        np.array_equal(np.flatnonzero(sizes), categorical),
        "the nodes with levels are not the categorical splits",
    )
    owners = categorical.repeat(sizes[categorical])
    _require(codes < schema.level_counts[nodes.feature[owners]], "a level is out of range")
    _require((codes[:-1] < codes[1:]) | (owners[:-1] != owners[1:]), "levels are out of order")


def _check_thresholds(nodes: Nodes, splits: np.ndarray, schema: Schema) -> None:
    thresholds, (lower, upper) = nodes.threshold[splits], nodes.threshold_gap.take(splits, axis=0).T
    is_categorical = schema.level_counts[nodes.feature[splits]] != ORDERED
    _require(np.isnan(thresholds) == is_categorical, "a threshold does not suit its column")
    has_no_gap = (is_categorical | (thresholds == np.inf)) & np.isnan(lower) & np.isnan(upper)
    is_inside = (lower <= thresholds) & (thresholds < upper)
    _require(has_no_gap | is_inside, "a threshold lies outside its gap")


def _check_moments(nodes: Nodes, splits: np.ndarray) -> None:
    counts, weights = nodes.n_node_samples, nodes.weighted_n_node_samples
    _require((counts >= 1) & (counts <= MAX_ROWS), "a count is out of range")
    _require(counts[splits] == counts[1::2] + counts[2::2], "counts do not add up")
    _require((weights > 0) & (weights <= MAX_ROWS * LARGEST), "a weight is out of range")
    _require(weights[splits] == weights[1::2] + weights[2::2], "weights do not add up")
    _require(np.abs(nodes.value) <= LARGEST, "a value is out of range")
    _require((nodes.impurity >= 0) & (nodes.impurity < np.inf), "an impurity is out of range")

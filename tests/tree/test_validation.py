"""Each way in which arrays can fail to be a tree."""

import numpy as np
import pytest

from cartjit import Dataset, Tree, grow
from cartjit.tree.nodes import Nodes
from cartjit.tree.validation import checked_copy


@pytest.fixture(scope="module")
def tree():
    """Node 0 splits three levels, node 1 splits a number, and nodes 2 to 4 are leaves."""
    return grow(Dataset([["a", 1], ["a", 2], ["b", 1], ["c", 2]]), [0, 1, 9, 9]).tree


@pytest.mark.parametrize(
    ("name", "at", "value", "fault"),
    [
        ("children_left", 0, 3, "breadth-first"),
        ("children_left", 1, 10**9, "breadth-first"),
        ("children_left", 2, 5, "splits and leaves"),
        ("children_left", slice(3), [-1, 1, 3], "before its parent"),
        ("feature", 1, 2, "feature is out of range"),
        ("feature", 1, -1, "feature is out of range"),
        ("feature", 1, 0, "not the categorical splits"),
        ("feature", 0, 1, "not the categorical splits"),
        ("feature", 2, 0, "leaf has a feature"),
        ("threshold", 0, 0.5, "suit its column"),
        ("threshold", 1, np.nan, "suit its column"),
        ("threshold", 1, 2.0, "outside its gap"),
        ("threshold", 2, 0.0, "leaf has a threshold"),
        ("threshold_gap", 1, np.nan, "outside its gap"),
        ("threshold_gap", 2, 0.0, "leaf has a threshold gap"),
        ("missing_go_to_left", 0, 2, "not 0 or 1"),
        ("missing_go_to_left", 2, 1, "leaf has a side"),
        ("level_starts", 0, -1, "span"),
        ("level_starts", 5, 4, "span"),
        ("level_starts", 2, -(2**63), "overlap"),
        ("level_starts", slice(1, 3), 2, "not the categorical splits"),
        ("levels", 2, 6, "level is out of range"),
        ("levels", 1, 0, "out of order"),
        ("n_node_samples", 3, 0, "count is out of range"),
        ("n_node_samples", 3, 2, "counts do not add up"),
        ("weighted_n_node_samples", 3, np.nan, "weight is out of range"),
        ("weighted_n_node_samples", 3, 2.0, "weights do not add up"),
        ("value", 3, np.nan, "value is out of range"),
        ("value", 3, -np.inf, "value is out of range"),
        ("impurity", 3, np.nan, "impurity is out of range"),
        ("value", 3, np.inf, "value is out of range"),
        ("impurity", 3, -1.0, "impurity is out of range"),
    ],
)
def test_a_wrong_entry(tree, name, at, value, fault):
    nodes = checked_copy(tree._nodes, tree.schema)
    getattr(nodes, name)[at] = value
    with pytest.raises(ValueError, match=fault):
        Tree(nodes, tree.schema)


@pytest.mark.parametrize("name", Nodes._fields)
def test_a_wrong_shape_or_type(tree, name):
    array = getattr(tree._nodes, name)
    for wrong in array[None], array.astype("f4"):
        with pytest.raises(ValueError, match=f"{name} has another shape"):
            Tree(tree._nodes._replace(**{name: wrong}), tree.schema)


def test_no_nodes_or_something_else(tree):
    with pytest.raises(ValueError, match="do not add up"):
        Tree(Nodes.empty(0), tree.schema)
    with pytest.raises(TypeError, match="comes from grow"):
        Tree([1, 2], tree.schema)

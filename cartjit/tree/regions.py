"""Each leaf as a box in the space of the features."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cartjit.tree.conditions import Condition, LevelSet, seen_codes, split_tests, whole_column
from cartjit.tree.nodes import NO_CHILD
from cartjit.tree.text import outline_order

if TYPE_CHECKING:
    from cartjit.tree.tree import Tree


@dataclass(slots=True, repr=False)
class Region:
    """One leaf and the rows that reach it. ``str`` gives its rule in words.

    Attributes
    ----------
    leaf : int
        The node, as `Tree.apply` numbers it.
    conditions : dict
        An `Interval` or a `LevelSet` by column name. A column that is left out may hold anything.
    prediction : float
    count : int
        The training rows in the leaf.
    weight : float
        Their weight.
    variance : float
        The weighted variance of their targets.
    """

    leaf: int
    conditions: dict[str, Condition]
    prediction: float
    count: int
    weight: float
    variance: float

    @property
    def std(self) -> float:
        """The weighted standard deviation of the training targets."""
        return math.sqrt(self.variance)

    def __str__(self) -> str:
        tests = [
            f"({test})" if len(self.conditions) > 1 and test.endswith("or missing") else test
            for test in map(str, self.conditions.values())
        ]
        return " and ".join(tests) or "all rows"

    def __repr__(self) -> str:
        return (
            f"<Region {self.leaf}: {self.prediction:.6g} (n={self.count}, std={self.std:.3g}) "
            f"for {self}>"
        )


def regions(tree: Tree) -> list[Region]:
    """Return the box of each leaf, from left to right. Every possible row lies in exactly one.

    Examples
    --------
    >>> import cartjit
    >>> tree = cartjit.grow(cartjit.Dataset([[1], [2], [3]]), [2, 3, 7]).tree
    >>> middle = tree.regions()[1]
    >>> middle
    <Region 4: 3 (n=1, std=0) for 1.5 < x0 <= 2.5 or missing>
    >>> interval = middle.conditions["x0"]
    >>> interval.lower, interval.upper, interval.missing
    (1.5, 2.5, True)
    """
    is_leaf, order = tree.children_left == NO_CHILD, outline_order(tree, tree.node_count)
    leaves = order[is_leaf[order]]
    boxes = _leaf_boxes(tree, np.flatnonzero(~is_leaf))
    columns = tree.value.ravel(), tree.n_node_samples, tree.weighted_n_node_samples, tree.impurity
    statistics = [column[leaves].tolist() for column in columns]
    return list(map(Region, leaves.tolist(), map(boxes.pop, leaves.tolist()), *statistics))


def _leaf_boxes(tree: Tree, splits: np.ndarray) -> dict[int, dict[str, Condition]]:
    """Hand each node's box down to its children, which share all its conditions but one."""
    wholes = {f: whole_column(tree.schema, f) for f in np.unique(tree.feature[splits]).tolist()}
    boxes: dict[int, dict[str, Condition]] = {0: {}}
    codes, left = seen_codes(tree, splits), 1
    for node, test in zip(splits.tolist(), split_tests(tree, splits), strict=True):
        feature, exact, short, missing_left = test
        box, name = boxes.pop(node), wholes[feature].name
        condition, other = box.get(name, wholes[feature]), box.copy()
        if isinstance(condition, LevelSet):
            box[name], other[name] = condition.divide(*next(codes), missing_left)
        else:
            box[name], other[name] = condition.divide(exact, short, missing_left)
        boxes[left], boxes[left + 1] = box, other
        left += 2
    return boxes

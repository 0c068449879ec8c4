"""A slow, plain CART in exact arithmetic, written from docs/rules.md.

It imports nothing from cartjit. Every candidate split is listed with its rows and scored from
scratch in fractions, so there is no rounding, no running sum and no order of summation.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise


def exact(number):
    """The number without rounding; whole numbers stay ints, which add far sooner."""
    fraction = Fraction(number)
    return fraction.numerator if fraction.denominator == 1 else fraction


def midpoint(lower, upper):
    """The threshold between two neighbouring values."""
    if math.isinf(lower) or math.isinf(upper):
        return lower
    middle = float((Fraction(lower) + Fraction(upper)) / 2)
    return middle if middle < upper else lower


@dataclass
class Split:
    feature: int
    test: float | frozenset  # a threshold, or the levels that go left
    missing_go_to_left: bool
    left: list
    right: list
    gain: Fraction


@dataclass
class Node:
    rows: list
    path: str  # "LR" is the right child of the root's left child
    split: Split | None = None

    @property
    def place(self):
        """Sorts nodes shallowest first, then leftmost first."""
        return len(self.path), self.path


class Reference:
    """The rules of the tree, applied to one table.

    `bins` gives the "hist" variant: for each numeric feature, it maps a value to the lowest and
    highest value of its bin.
    """

    def __init__(
        self,
        X,
        y,
        weights=None,
        categorical=(),
        bins=None,
        *,
        max_depth=None,
        min_samples_split=2,
        min_samples_leaf=1,
        min_weight_fraction_leaf=0,
        max_leaf_nodes=None,
        min_impurity_decrease=0,
    ):
        self.columns = X.T.tolist()
        self.y = [exact(target) for target in y.tolist()]
        self.weights = [1] * len(y) if weights is None else [exact(w) for w in weights.tolist()]
        self.weighted_y = [w * target for w, target in zip(self.weights, self.y, strict=True)]
        self.categorical = categorical
        self.bins = bins
        self.rows = [row for row, weight in enumerate(self.weights) if weight > 0]
        self.max_depth = math.inf if max_depth is None else max_depth
        self.max_leaf_nodes = math.inf if max_leaf_nodes is None else max_leaf_nodes
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_leaf_weight = exact(min_weight_fraction_leaf) * self.weight(self.rows)
        self.min_gain = exact(min_impurity_decrease) * self.weight(self.rows)

    def weight(self, rows):
        return sum(self.weights[row] for row in rows)

    def mean(self, rows):
        return Fraction(sum(self.weighted_y[row] for row in rows), self.weight(rows))

    def squared_error(self, rows):
        mean = self.mean(rows)
        return sum(self.weights[row] * (self.y[row] - mean) ** 2 for row in rows)

    def gain(self, left, right):
        """The squared error that goes when the two sides get a mean each."""
        on_left, on_right = self.weight(left), self.weight(right)
        step = self.mean(left) - self.mean(right)
        return step * step * Fraction(on_left * on_right, on_left + on_right)

    def groups(self, feature, rows):
        """The rows by level or by (lowest, highest) value, in search order; and those missing."""
        groups, missing = {}, []
        for row in rows:
            value = self.columns[feature][row]
            if math.isnan(value):
                missing.append(row)
            elif feature in self.categorical:
                groups.setdefault(value, []).append(row)
            else:
                extremes = self.bins[feature][value] if self.bins else (value, value)
                groups.setdefault(extremes, []).append(row)
        order = sorted(groups)
        if feature in self.categorical:
            order.sort(key=lambda level: self.mean(groups[level]))
        return {key: groups[key] for key in order}, missing

    def candidates(self, feature, rows):
        """Every split on a feature that the leaf limits allow; of two that tie, the first wins."""
        groups, missing = self.groups(feature, rows)
        keys = list(groups)
        if feature in self.categorical:
            tests = [frozenset(keys[: count + 1]) for count in range(len(keys))]
        else:
            tests = [midpoint(below[1], above[0]) for below, above in pairwise(keys)] + [math.inf]
        for count, test in enumerate(tests, start=1):
            low = [row for key in keys[:count] for row in groups[key]]
            high = [row for key in keys[count:] for row in groups[key]]
            if missing:
                sides = [(False, low, high + missing), (True, low + missing, high)]
            else:
                sides = [(self.weight(low) > self.weight(high), low, high)]
            for missing_go_to_left, left, right in sides:
                if self.may_be_leaf(left) and self.may_be_leaf(right):
                    gain = self.gain(left, right)
                    yield Split(feature, test, missing_go_to_left, left, right, gain)

    def may_be_leaf(self, rows):
        return len(rows) >= self.min_samples_leaf and self.weight(rows) >= self.min_leaf_weight

    def may_split(self, rows, depth):
        is_pure = len({self.y[row] for row in rows}) == 1
        return depth < self.max_depth and len(rows) >= self.min_samples_split and not is_pure

    def best_split(self, node):
        """The split that the node would take, or None."""
        if not self.may_split(node.rows, len(node.path)):
            return None
        splits = [
            split
            for feature in range(len(self.columns))
            for split in self.candidates(feature, node.rows)
            if split.gain >= self.min_gain
        ]
        return max(splits, key=lambda split: split.gain, default=None)

    def grow(self):
        """The nodes of the tree, breadth-first. Growth is strictly best-first."""
        nodes = [Node(self.rows, "")]
        offers = [(nodes[0], self.best_split(nodes[0]))]  # one for each leaf
        while len(offers) < self.max_leaf_nodes and any(split for _, split in offers):
            offers.sort(key=lambda offer: (-offer[1].gain if offer[1] else 1, offer[0].place))
            node, split = offers.pop(0)
            node.split = split
            for child in Node(split.left, node.path + "L"), Node(split.right, node.path + "R"):
                nodes.append(child)
                offers.append((child, self.best_split(child)))
        return sorted(nodes, key=lambda node: node.place)

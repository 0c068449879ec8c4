"""Growing one tree on a `Dataset`."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from cartjit.cpu.backends import choose_backend
from cartjit.cpu.fixed_point import make_target
from cartjit.cpu.moments import cut_nodes, find_moments
from cartjit.cpu.problem import Problem
from cartjit.cpu.threads import Team
from cartjit.data.dataset import Dataset
from cartjit.data.targets import read_target
from cartjit.growth import parameters
from cartjit.growth.assembly import assemble
from cartjit.growth.best_first import LeafBudget
from cartjit.growth.levels import grow_levels
from cartjit.growth.progress import Progress
from cartjit.growth.records import BRANCH, OPEN, Branches, Limits, join_branches
from cartjit.growth.root import make_root, read_rows, scale_gain, weigh_root
from cartjit.tree.tree import Tree


class Growth:
    """A grown tree, and what growing it has shown.

    Attributes
    ----------
    tree : Tree
    max_features : int
        The number of features that each node could draw.
    """

    def __init__(
        self,
        tree: Tree,
        max_features: int,
        data: Dataset,
        selection: np.ndarray | None,
        rows: np.ndarray,
        starts: np.ndarray,
    ) -> None:
        self.tree, self.max_features = tree, max_features
        self._data, self._selection, self._rows, self._starts = data, selection, rows, starts

    @cached_property
    def leaves(self) -> np.ndarray:
        """The leaf of each row grown on, aligned with `rows` if that was given.

        It is read off the final partition. Only rows of zero weight, which had no part in that,
        need the tree to be traversed.
        """
        leaves = np.flatnonzero(self.tree.children_left < 0)
        leaves = leaves[self._starts[leaves].argsort()]
        by_row = np.full(self._data.n_rows, -1)
        by_row[self._rows] = leaves.repeat(self.tree.n_node_samples[leaves])
        selection = slice(None) if self._selection is None else self._selection
        found = by_row[selection]
        return found if len(found) == len(self._rows) else self.tree.apply(self._data)[selection]


def grow(
    data: Dataset,
    y: Any,
    *,
    sample_weight: Any = None,
    rows: Any = None,
    splitter: str = "best",
    max_depth: int | None = None,
    min_samples_split: float = 2,
    min_samples_leaf: float = 1,
    min_weight_fraction_leaf: float = 0.0,
    max_features: float | str | None = None,
    max_leaf_nodes: int | None = None,
    min_impurity_decrease: float = 0.0,
    random_state: Any = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Growth:
    """Grow a regression tree that minimises the weighted squared error.

    Parameters
    ----------
    data : Dataset
    y : array-like
        One number for each row of `data`.
    sample_weight : array-like, optional
        One weight for each row of `data`, in place of its own. Rows of zero weight are absent.
    rows : array-like, optional
        The rows to grow on, as a mask or as numbers. A repeated row counts each time.
    splitter : {"best", "sorted", "screened", "hist"}
        The first three give the same exact tree, and "best" picks the faster search for each
        node. "hist" cuts only between the bins of `data`.
    max_depth : int, optional
    min_samples_split, min_samples_leaf : int or float
        The fewest rows in a node that is split, and in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float
        The least share of the whole weight in a leaf.
    max_features : int, float, "sqrt" or "log2", optional
        How many features each node draws, from those that vary in it.
    max_leaf_nodes : int, optional
        Give the tree that splitting the best leaf first would give, with so many leaves.
    min_impurity_decrease : float
        The least fall in squared error, over the whole weight, for which a node is split.
    random_state : int, RandomState or Generator, optional
        Seeds the draws of features, and the order in which tied features win.
    n_jobs : int, optional
        Threads, by default all that the process may use. The tree does not depend on it.
    verbose : bool
        Show a progress bar.

    Returns
    -------
    Growth

    Examples
    --------
    >>> growth = grow(Dataset([[1], [2], [3]]), [2, 3, 7], max_depth=1)
    >>> growth.tree.predict([[0], [9]]).tolist(), growth.leaves.tolist()
    ([2.5, 7.0], [1, 1, 2])
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"data must be a Dataset, not {type(data).__name__}. Pass Dataset(X).")
    y, weights = read_target(y, data.n_rows, n_jobs), data.resolve_weights(sample_weight, n_jobs)
    selection = None if rows is None else read_rows(rows, data.n_rows)
    splitter = parameters.check_splitter(splitter)
    leaf_share = parameters.check_real("min_weight_fraction_leaf", min_weight_fraction_leaf, 0.5)
    decrease = parameters.check_real("min_impurity_decrease", min_impurity_decrease, math.inf)
    max_features = parameters.check_max_features(max_features, data.n_features)
    seed = parameters.choose_seed(random_state, is_needed=max_features < data.n_features)

    with Team(n_jobs) as team:
        rows = data.present_rows(selection, weights, team)
        min_split = parameters.check_row_count("min_samples_split", min_samples_split, 2, len(rows))
        min_leaf = parameters.check_row_count("min_samples_leaf", min_samples_leaf, 1, len(rows))
        limits = Limits(
            max_depth=parameters.check_max_depth(max_depth),
            min_split=max(min_split, 2 * min_leaf),
            min_leaf=min_leaf,
            max_features=max_features,
            max_leaves=parameters.check_max_leaves(max_leaf_nodes),
            min_gain=0.0,
            is_seeded=seed is not None,
        )
        target = make_target(y, weights, len(rows))
        root = make_root(target, rows, seed or 0, team)
        if leaf_share or decrease:
            weight = weigh_root(target, rows, root, team)
            root["min_leaf_weight"] = leaf_share * weight
            limits = limits._replace(min_gain=scale_gain(decrease, weight, root))

        problem = Problem(data.matrix, data.schema.level_counts, target, limits, rows)
        tree, starts = assemble(
            _find_branches(problem, root, splitter, data, team, verbose),
            len(rows),
            limits.max_leaves,
            data.schema,
            lambda starts, counts: find_moments(target, rows, cut_nodes(starts, counts, team)),
        )
    return Growth(tree, max_features, data, selection, rows, starts)


def _find_branches(
    problem: Problem, root: np.ndarray, splitter: str, data: Dataset, team: Team, verbose: bool
) -> Branches:
    if root["status"][0] != OPEN or len(problem.rows) < problem.limits.min_split:
        return Branches(np.empty(0, BRANCH), np.empty(0, np.uint32))
    progress = Progress(root, problem.limits.max_depth) if verbose else None
    try:
        backend = choose_backend(problem, root, splitter, data, team)
        budget = LeafBudget(problem.limits.max_leaves)
        return join_branches(grow_levels(backend, root, problem.limits, budget, progress))
    finally:
        if progress:
            progress.close()

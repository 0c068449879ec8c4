"""What `random_state` and `max_features` decide, and what they leave alone."""

from collections import Counter

import numpy as np
import pytest

from tests.audit import split_of
from tests.strategies import Case, mixed_case

X = np.arange(16.0)[:, None]
COPIES = Case(np.tile(X, 4), X[:, 0])


def splits_by_path(tree):
    paths, splits = {0: ""}, {}
    for node in np.flatnonzero(tree.children_left >= 0):
        splits[paths[node]] = split_of(tree, node)
        paths[tree.children_left[node]] = paths[node] + "L"
        paths[tree.children_right[node]] = paths[node] + "R"
    return splits


def test_the_seed_decides_the_tree(splitter):
    case = mixed_case(300, max_features=2)
    tree = case.tree(splitter, random_state=1)
    assert tree == case.tree(splitter, random_state=1)
    assert tree != case.tree(splitter, random_state=2)


def test_without_a_seed_each_fit_draws_anew(splitter):
    case = mixed_case(300, max_features=1)
    assert case.tree(splitter) != case.tree(splitter)


def test_a_random_state_instance_is_a_source_of_seeds(splitter):
    case, source = mixed_case(300, max_features=1), np.random.RandomState(0)
    tree = case.tree(splitter, random_state=source)
    assert tree != case.tree(splitter, random_state=source)
    assert tree == case.tree(splitter, random_state=np.random.RandomState(0))


def test_without_a_seed_ties_go_to_the_lowest_feature(splitter):
    assert set(COPIES.tree(splitter).feature) == {0, -2}


def test_with_a_seed_tied_features_take_turns(splitter):
    trees = [COPIES.tree(splitter, random_state=seed) for seed in range(100)]
    roots = Counter(tree.feature[0] for tree in trees)
    assert min(roots[feature] for feature in range(4)) >= 10
    assert all(len(set(tree.feature) - {-2}) > 1 for tree in trees)


def test_a_seed_changes_nothing_where_no_features_tie(splitter):
    case = mixed_case(2000, max_depth=3)
    assert case.tree(splitter, random_state=3) == case.tree(splitter)


def test_each_feature_is_drawn_about_equally_often(splitter):
    case = mixed_case(50, max_depth=1, max_features=1)
    roots = Counter(case.tree(splitter, random_state=seed).feature[0] for seed in range(200))
    assert min(roots[feature] for feature in range(5)) >= 20


def test_exactly_max_features_are_searched(splitter):
    """Of five ever weaker features, the best of three can be any of the first three."""
    y = np.repeat([0.0, 1.0], 20)
    table = np.column_stack([np.where(np.arange(40) < 3 * k, 1, y) for k in range(5)])
    case = Case(table, y, limits={"max_depth": 1, "max_features": 3})
    assert {case.tree(splitter, random_state=seed).feature[0] for seed in range(100)} == {0, 1, 2}


def test_constant_features_do_not_use_up_max_features(splitter):
    """Each bit of the row number is constant below the node that splits on it."""
    bits = (np.arange(64)[:, None] >> np.arange(6)) & 1
    table = np.column_stack([bits, np.full((64, 5), 3.0), np.full((64, 5), np.nan)])
    case = Case(table, np.arange(64.0), categorical=(0, 6))
    for seed in range(10):
        assert case.tree(splitter, max_features=1, random_state=seed).n_leaves == 64


@pytest.mark.parametrize(
    "limit", [{"max_depth": 4}, {"max_leaf_nodes": 25}, {"min_samples_split": 60}], ids=str
)
def test_a_node_draws_by_its_path_whatever_else_is_grown(splitter, limit):
    case = mixed_case(1000, max_features=2, random_state=5)
    full, limited = case.tree(splitter), case.tree(splitter, **limit)
    assert 10 < limited.n_leaves < full.n_leaves
    assert splits_by_path(limited).items() <= splits_by_path(full).items()


def test_draws_still_vary_far_below_the_root(splitter):
    x = np.arange(250.0)[:, None]
    tree = Case(np.tile(x, 4), x[:, 0] % 2).tree(splitter, max_features=1, random_state=0)
    assert tree.max_depth == 249
    assert set(tree.feature[-100:]) == {-2, 0, 1, 2, 3}

"""Every splitter against the reference in exact arithmetic."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cartjit
from tests.audit import Audit, assert_identical, observed_bins, splits_of
from tests.reference import Reference, midpoint
from tests.strategies import (
    LIMITS,
    SPLITTERS,
    Case,
    cases,
    seeds,
    whole_cases,
    with_few_bins,
)

pytestmark = pytest.mark.usefixtures("any_tuning")


def assert_all_identical(case):
    reference = case.reference()
    nodes = reference.grow()
    for splitter in SPLITTERS:
        assert_identical(case.tree(splitter), reference, nodes)


def audit_all(case, **options):
    """Audit one splitter's tree; with a bin for each value, all others must equal it."""
    first, *others = (case.tree(splitter, **options) for splitter in SPLITTERS)
    Audit(first, case.reference(), options.get("max_features")).run()
    for splitter, tree in zip(SPLITTERS[1:], others, strict=True):
        assert tree == first, splitter


@given(whole_cases(limits={}))
def test_full_trees_on_whole_numbers_are_identical(case):
    assert_all_identical(case)


@given(whole_cases())
def test_limited_trees_on_whole_numbers_are_identical(case):
    assert_all_identical(case)


@given(whole_cases(limits={}), LIMITS["max_leaf_nodes"])
def test_best_first_trees_on_whole_numbers_are_identical(case, max_leaf_nodes):
    assert_all_identical(replace(case, limits={"max_leaf_nodes": max_leaf_nodes}))


@given(with_few_bins(whole_cases()))
def test_few_bins_confine_hist_to_their_edges_and_no_other_splitter(case):
    binned, reference = case.reference(observed_bins(case)), case.reference()
    assert_identical(case.tree("hist"), binned, binned.grow())
    nodes = reference.grow()
    for splitter in "best", "screened":
        assert_identical(case.tree(splitter), reference, nodes)


@given(cases())
def test_each_node_on_real_numbers_follows_the_rules(case):
    audit_all(case)


@given(with_few_bins(cases()))
def test_each_hist_node_on_real_numbers_follows_the_rules(case):
    Audit(case.tree("hist"), case.reference(observed_bins(case))).run()


@given(cases(), st.integers(1, 4), seeds)
def test_each_node_is_the_best_of_some_draw_of_varying_features(case, max_features, seed):
    audit_all(case, max_features=min(max_features, case.X.shape[1]), random_state=seed)


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=12, unique=True))
def test_thresholds_are_midpoints_of_any_floats(values):
    values = sorted(values)
    case = Case(np.array(values)[:, None], np.arange(len(values), dtype=float))
    for splitter in SPLITTERS:
        tree = case.tree(splitter)
        thresholds = sorted(tree.threshold[tree.feature == 0])
        assert thresholds == list(map(midpoint, values, values[1:]))
        assert tree.predict(case.X).tolist() == case.y.tolist()


@given(seeds, st.integers(2, 6), st.booleans())
def test_no_subset_of_levels_beats_the_chosen_prefix(seed, n_levels, has_missing):
    rng = np.random.default_rng(seed)
    codes = np.append(np.arange(n_levels), rng.integers(0, n_levels, 12))
    X = np.where(has_missing & (codes == 0), np.nan, codes)[:, None]
    y, weights = rng.permutation(len(X)).astype(float), rng.integers(1, 4, len(X)).astype(float)
    case = Case(X, y, weights, categorical=(0,), limits={"max_depth": 1})
    reference = case.reference()

    def gain(goes_left):
        return reference.gain(np.flatnonzero(goes_left), np.flatnonzero(~goes_left))

    subsets = (s for size in range(1, n_levels) for s in combinations(range(n_levels), size))
    best = max(gain(np.isin(codes, subset)) for subset in subsets)
    for splitter in SPLITTERS:
        assert gain(case.tree(splitter).apply(X) == 1) == best


@pytest.mark.parametrize(
    ("x", "y", "root"),
    [
        ([0, 1, 2], [0, 1, 0], (0, 0.5, False)),
        ([0, 1, 2, 3], [0, 0, 1, 1], (0, 1.5, False)),
        ([0, 1, 2], [0, 0, 1], (0, 1.5, True)),
        ([0, 1, math.nan], [0, 2, 1], (0, 0.5, False)),
        ([0, 1, math.nan], [1, 2, 0], (0, 0.5, True)),
        ([0, math.inf, math.nan], [0, 0, 1], (0, math.inf, False)),
    ],
    ids=[
        "lowest threshold",
        "equal children: right is heavier",
        "heavier left",
        "missing to the right",
        "a threshold before missing against present",
        "missing against present",
    ],
)
def test_tie_rules_on_worked_examples(splitter, x, y, root):
    X, y = np.array(x, float)[:, None], np.array(y, float)
    split = Reference(X, y).grow()[0].split
    assert (split.feature, split.test, split.missing_go_to_left) == root
    assert splits_of(cartjit.grow(cartjit.Dataset(X), y, splitter=splitter).tree)[0] == root


@pytest.mark.parametrize(("decrease", "n_leaves"), [(0.25, 2), (np.nextafter(0.25, 1), 1)])
def test_a_split_that_just_reaches_min_impurity_decrease_is_taken(splitter, decrease, n_leaves):
    case = Case(np.arange(4.0)[:, None], np.array([0.0, 0, 1, 1]))
    assert case.tree(splitter, min_impurity_decrease=decrease).n_leaves == n_leaves


@pytest.mark.parametrize("max_leaf_nodes", [3, 5, 11, 23])
def test_equal_leaves_split_shallowest_then_leftmost(max_leaf_nodes):
    x = np.arange(32.0)
    assert_all_identical(Case(x[:, None], x, limits={"max_leaf_nodes": max_leaf_nodes}))


def test_best_first_growth_follows_one_deep_branch():
    x = np.arange(60.0)
    case = Case(x[:, None], 4.0 ** (x // 2) + x % 2, limits={"max_leaf_nodes": 25})
    audit_all(case)
    assert case.tree("best").max_depth == 24


@pytest.mark.parametrize("limits", [{"max_leaf_nodes": 4}, {"min_impurity_decrease": 5e-41}])
def test_limits_on_gain_still_hold_far_below_an_outlier(limits):
    y = np.array([0, 1e-20, 10e-20, 13e-20, 1e150])
    assert_all_identical(Case(np.arange(5.0)[:, None], y, limits=limits))


@pytest.mark.parametrize("margin", [2.0**-34, -(2.0**-34)])
@pytest.mark.parametrize("weight", [None, 0.3])
def test_gains_that_differ_in_the_tenth_digit_are_told_apart(margin, weight):
    y = np.array([0, 1, margin])
    assert_all_identical(Case(np.arange(3.0)[:, None], y, weight and np.full(3, weight)))


@pytest.mark.parametrize(
    "limits",
    [{"min_weight_fraction_leaf": 3e-8}, {"min_impurity_decrease": 3e-8}, {"max_leaf_nodes": 15}],
    ids=str,
)
def test_limits_keep_their_meaning_in_nodes_that_are_rounded_afresh(limits):
    """Three blocks of rows: one is far heavier than the second, the third far more spread out."""
    rng = np.random.default_rng(0)
    x = np.arange(36.0)
    y = rng.normal(size=36) * np.repeat([1e-3, 1, 1e6], 12) + np.repeat([0, 1e2, 1e7], 12)
    weights = rng.uniform(1, 2, 36) * np.repeat([1e6, 0.1, 0.1], 12)
    assert_all_identical(Case(x[:, None], y, weights, limits=limits))

"""Changes to the input, or to how the work is done, that must leave the tree as it was."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cartjit
from tests.audit import splits_of
from tests.strategies import (
    LIMITS,
    REAL_WEIGHTS,
    SPLITTERS,
    Case,
    cases,
    mixed_case,
    seeds,
    whole_cases,
    with_few_bins,
)

tables = cases(max_rows=80) | with_few_bins(cases(max_rows=80))
LIMITS_NOT_IN_ROWS = {name: LIMITS[name] for name in LIMITS if not name.startswith("min_samples")}
LIMITS_NOT_IN_Y = {name: LIMITS[name] for name in LIMITS if name != "min_impurity_decrease"}
UNWEIGHTED = {"none": REAL_WEIGHTS["none"]}


@given(tables, seeds)
def test_row_order(case, seed):
    shuffled = case.take(np.random.default_rng(seed).permutation(len(case.y)))
    for splitter in SPLITTERS:
        assert shuffled.tree(splitter) == case.tree(splitter), splitter


def assert_weights_equal_repeats(case, counts, splitter):
    weighted = replace(case, weights=counts.astype(float)).tree(splitter)
    repeated = case.take(np.repeat(np.arange(len(counts)), counts)).tree(splitter)
    assert splits_of(weighted) == splits_of(repeated), splitter
    assert weighted.weighted_n_node_samples.tolist() == repeated.n_node_samples.tolist()
    tolerance = 2e-12 * np.abs(case.y).max()
    np.testing.assert_allclose(weighted.value, repeated.value, rtol=0, atol=tolerance)


@given(with_few_bins(cases(weights=UNWEIGHTED, limits=LIMITS_NOT_IN_ROWS)), seeds)
def test_whole_weights_equal_repeated_rows(case, seed):
    counts = np.random.default_rng(seed).integers(1, 4, len(case.y))
    for splitter in SPLITTERS:
        assert_weights_equal_repeats(case, counts, splitter)


@pytest.mark.parametrize("step", [1, 0.1])
def test_whole_weights_equal_repeated_rows_among_many_near_ties(splitter, step):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        case = Case(rng.random((15, 30)), step * rng.integers(0, 4, 15))
        assert_weights_equal_repeats(case, rng.integers(0, 5, 15), splitter)


@given(tables, seeds)
def test_rows_of_zero_weight_are_absent(case, seed):
    rng = np.random.default_rng(seed)
    n_rows = len(case.y)
    case = replace(case, weights=np.ones(n_rows) if case.weights is None else case.weights)
    extra = np.where(np.isnan(case.X), 1, rng.permuted(case.X, axis=0))
    numeric = [feature for feature in range(extra.shape[1]) if feature not in case.categorical]
    extra[:, numeric] = rng.choice([np.nan, -9.0, 0.25, 1.5], (n_rows, len(numeric)))
    padded = replace(
        case,
        X=np.vstack([extra, case.X]),
        y=np.append(1e40 * rng.normal(size=n_rows), case.y),
        weights=np.append(np.zeros(n_rows), case.weights),
    )
    for splitter in SPLITTERS:
        assert_same_nodes(padded.tree(splitter), case.tree(splitter))


def assert_same_nodes(tree, other):
    """Equality for trees whose tables may hold different levels."""
    assert splits_of(tree) == splits_of(other)
    for name in "value", "impurity", "n_node_samples", "weighted_n_node_samples":
        np.testing.assert_array_equal(getattr(tree, name), getattr(other, name), err_msg=name)


@given(cases(max_rows=80), seeds)
def test_rows_with_repeats_equal_a_gathered_table(case, seed):
    last = len(case.y) - 1  # its weight is never zero
    rows = np.append(np.random.default_rng(seed).integers(0, last + 1, 2 * last), last)
    for splitter in SPLITTERS:
        assert_same_nodes(case.tree(splitter, rows=rows), case.take(rows).tree(splitter))


@given(cases(max_rows=80))
def test_weights_given_to_grow_replace_those_of_the_dataset(case):
    weights = np.ones(len(case.y)) if case.weights is None else case.weights
    other = replace(case, weights=np.arange(1.0, len(case.y) + 1))
    for splitter in SPLITTERS:
        expected = replace(case, weights=weights).tree(splitter)
        assert other.tree(splitter, sample_weight=weights) == expected


@given(cases(weights=UNWEIGHTED, max_rows=80))
def test_weights_of_one_equal_no_weights(case):
    for splitter in SPLITTERS:
        assert case.tree(splitter, sample_weight=np.ones(len(case.y))) == case.tree(splitter)


@given(
    whole_cases(limits=LIMITS_NOT_IN_Y),
    st.integers(-(2**50), 2**50),
    st.integers(-1000, 440),
    st.integers(-1000, 440),
)
def test_exact_shifts_and_scales_keep_even_the_ties(case, shift, y_exponent, weight_exponent):
    weights = np.ones(len(case.y)) if case.weights is None else case.weights
    moved = replace(
        case, y=np.ldexp(case.y + shift, y_exponent), weights=np.ldexp(weights, weight_exponent)
    )
    for splitter in SPLITTERS:
        assert splits_of(moved.tree(splitter)) == splits_of(case.tree(splitter)), splitter


@pytest.mark.parametrize("limits", [{}, {"max_leaf_nodes": 20}], ids=["full", "best-first"])
@pytest.mark.parametrize(
    ("shift", "scale", "weight_scale"),
    [
        (1e5, 1, 1),
        (0, 1e-300, 1),
        (0, 1e-300, 1e-300),
        (-2, 2e149, 4e149),
        (0, 1, 1e-300),
        (0, 1, 4e149),
        (-40, 0.37, 1 / 3),
    ],
)
def test_any_shift_and_scale_keeps_the_splits(splitter, limits, shift, scale, weight_scale):
    case = replace(mixed_case(200, **limits), weights=np.random.default_rng(1).uniform(1, 2, 200))
    moved = replace(case, y=(case.y + shift) * scale, weights=case.weights * weight_scale)
    tree, moved_tree = case.tree(splitter), moved.tree(splitter)
    assert splits_of(moved_tree) == splits_of(tree)
    tolerance = 1e-11 * np.abs(case.y + shift).max()
    np.testing.assert_allclose(moved_tree.value / scale, tree.value + shift, atol=tolerance, rtol=0)


@pytest.mark.parametrize(("target", "weight"), [(1e15, 1), (-1e150, 1), (1e6, 1e30)])
def test_an_outlier_does_not_blur_the_other_rows(splitter, target, weight):
    case = mixed_case(250)
    X = np.column_stack([np.zeros(250), case.X])
    clean = Case(X, case.y, np.ones(250), categorical=(5,))
    outlier = np.append(1, case.X[0])
    spoiled = Case(
        np.vstack([X, outlier]), np.append(case.y, target), np.append(clean.weights, weight), (5,)
    )
    tree = spoiled.tree(splitter)
    assert tree.n_node_samples[:3].tolist() == [251, 250, 1]
    splits = splits_of(tree)
    assert [splits[1], *splits[3:]] == splits_of(clean.tree(splitter))


@pytest.mark.parametrize(
    "options",
    [{}, {"max_leaf_nodes": 100}, {"max_depth": 9, "max_features": 2, "random_state": 0}],
    ids=["full", "best-first", "random features"],
)
def test_thread_count(splitter, options):
    case = mixed_case(40_000, **options)
    case = replace(case, weights=np.random.default_rng(1).random(40_000))
    alone = case.tree(splitter, n_jobs=1)
    for n_jobs in 2, 3, 7:
        assert case.tree(splitter, n_jobs=n_jobs) == alone, n_jobs


@pytest.mark.usefixtures("any_tuning")
@given(tables, st.sampled_from([2, 3, 7]))
def test_thread_count_on_small_tables(case, n_jobs):
    for splitter in SPLITTERS:
        assert case.tree(splitter, n_jobs=n_jobs) == case.tree(splitter, n_jobs=1), splitter


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "float32": lambda X: X.astype(np.float32),
    "float16": lambda X: X.astype(np.float16),
    "int64": lambda X: X.astype(np.int64),
    "int8": lambda X: X.astype(np.int8),
    "big-endian": lambda X: X.astype(">f8"),
    "Fortran order": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "lists": np.ndarray.tolist,
    "frame": pd.DataFrame,
}


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_dtype_and_layout_of_x(form, copy):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-100, 100, (500, 3)).astype(float), rng.normal(size=500)
    plain, other = (cartjit.Dataset(table, max_bins=16, copy=copy) for table in (X, FORMS[form](X)))
    for splitter in SPLITTERS:
        tree = cartjit.grow(other, y, splitter=splitter).tree
        expected = cartjit.grow(plain, y, splitter=splitter).tree
        assert_same_nodes(tree, expected)
        np.testing.assert_array_equal(tree.apply(FORMS[form](X)), expected.apply(X))


@pytest.mark.parametrize("form", [form for form in FORMS if form != "frame"])
def test_dtype_and_layout_of_targets_and_weights(splitter, form):
    rng = np.random.default_rng(0)
    data, columns = cartjit.Dataset(rng.random((50, 2))), rng.integers(1, 99, (2, 50)).astype(float)
    trees = [
        cartjit.grow(data, y, sample_weight=weights, splitter=splitter).tree
        for y, weights in (columns, FORMS[form](columns))
    ]
    assert trees[0] == trees[1]


@given(tables, seeds, st.booleans())
def test_leaves_are_where_apply_sends_the_rows(case, seed, has_rows):
    last = len(case.y) - 1
    drawn = np.append(np.random.default_rng(seed).integers(0, last + 1, last), last)
    rows = drawn if has_rows else None
    for splitter in SPLITTERS:
        growth = cartjit.grow(case.dataset(), case.y, rows=rows, splitter=splitter, **case.limits)
        expected = growth.tree.apply(case.X[drawn] if has_rows else case.X)
        np.testing.assert_array_equal(growth.leaves, expected)


@pytest.mark.parametrize("limits", [{}, {"max_depth": 6}, {"max_leaf_nodes": 70}], ids=str)
def test_leaves_and_their_statistics_on_a_large_table(splitter, limits):
    case = mixed_case(30_000)
    growth = cartjit.grow(case.dataset(), case.y, splitter=splitter, **limits)
    tree, leaves = growth.tree, growth.leaves
    np.testing.assert_array_equal(leaves, tree.apply(case.X))
    groups = pd.Series(case.y).groupby(leaves)
    is_leaf = tree.children_left < 0
    np.testing.assert_array_equal(tree.n_node_samples[is_leaf], groups.size())
    np.testing.assert_allclose(tree.value[is_leaf, 0, 0], groups.mean(), rtol=0, atol=1e-12)
    np.testing.assert_allclose(tree.impurity[is_leaf], groups.var(ddof=0), rtol=0, atol=1e-11)


def test_growing_changes_neither_the_inputs_nor_the_dataset():
    case = replace(mixed_case(3000), weights=np.arange(3000.0))
    rows = np.arange(3000)[::-1].copy()
    inputs = case.X, case.y, case.weights, rows
    copies = [array.copy() for array in inputs]
    data = case.dataset(copy=False)
    for splitter in SPLITTERS * 2:
        cartjit.grow(data, -case.y, sample_weight=case.weights, rows=rows, splitter=splitter)
        assert cartjit.grow(data, case.y, splitter=splitter).tree == case.tree(splitter)
    for array, copy in zip(inputs, copies, strict=True):
        np.testing.assert_array_equal(array, copy)


def test_a_dataset_keeps_its_own_copy(splitter):
    case = replace(mixed_case(300), weights=np.arange(300.0))
    data, expected = case.dataset(), case.tree(splitter)
    case.X[:] = 0
    case.weights[:] = 1
    assert cartjit.grow(data, case.y, splitter=splitter).tree == expected

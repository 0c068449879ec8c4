"""Bins as "hist" shows them: a full tree on one column has a leaf for each."""

import numpy as np
import pytest

import cartjit
from tests.reference import midpoint


def bin_tree(x, **options):
    ranks = np.unique(x, return_inverse=True)[1]
    return cartjit.grow(cartjit.Dataset(x[:, None], **options), ranks, splitter="hist").tree


def edges(tree):
    return sorted(tree.threshold[tree.feature == 0])


@pytest.mark.parametrize("max_bins", [2, 3, 17, 255])
@pytest.mark.parametrize("has_missing", [False, True])
def test_up_to_max_bins_values_get_a_bin_each(max_bins, has_missing):
    x = np.concatenate([np.zeros(5000), np.arange(max_bins), [np.nan] * has_missing])
    assert bin_tree(x, max_bins=max_bins).n_leaves == max_bins + has_missing


@pytest.mark.parametrize("rare", [-1.0, 4.5, 99.0, np.nan])
@pytest.mark.parametrize("row", [0, 123_457, -1])
def test_one_rare_value_among_many_rows_gets_its_bin(rare, row):
    x = np.arange(300_000.0) % 10
    x[row] = rare
    assert bin_tree(x).n_leaves == 11


def test_many_rare_values_fill_every_bin():
    x = np.zeros(300_000)
    x[np.random.default_rng(0).choice(len(x), 254, replace=False)] = np.arange(1, 255)
    assert bin_tree(x).n_leaves == 255


@pytest.mark.parametrize("max_bins", [2, 16, 255])
def test_one_value_too_many_does_not_add_a_bin(max_bins):
    assert 2 <= bin_tree(np.arange(max_bins + 1.0), max_bins=max_bins).n_leaves <= max_bins


@pytest.mark.filterwarnings("error")
def test_the_most_extreme_floats_are_binned_without_a_warning():
    largest = np.finfo(float).max
    x = np.repeat([-np.inf, -largest, 0, 1, 2, 3, largest, np.inf], [1, 20, 1, 1, 1, 1, 20, 1])
    assert 2 <= bin_tree(x, max_bins=6).n_leaves <= 6


@pytest.mark.parametrize("n_rows", [4000, 300_000])
@pytest.mark.parametrize("order", ["shuffled", "sorted", "periodic"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_edges_are_weighted_quantiles(n_rows, order, is_weighted):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=n_rows)
    x = {"shuffled": x, "sorted": np.sort(x), "periodic": x + 9 * (np.arange(n_rows) % 60)}[order]
    weights = np.where(x > np.median(x), 5.0, 1.0) if is_weighted else None
    tree = bin_tree(x, max_bins=8, sample_weight=weights)
    shares = tree.weighted_n_node_samples[tree.feature < 0] / tree.weighted_n_node_samples[0]
    np.testing.assert_allclose(shares, np.full(8, 1 / 8), atol=0.015)


def test_edges_lie_midway_between_the_extremes_of_all_rows_not_of_a_sample():
    x = np.random.default_rng(0).normal(size=300_000)
    thresholds, x = edges(bin_tree(x, max_bins=32)), np.sort(x)
    above = np.searchsorted(x, thresholds, side="right")
    assert len(thresholds) == 31
    assert thresholds == list(map(midpoint, x[above - 1], x[above]))


def test_values_of_zero_weight_take_no_bin():
    weights = np.zeros(1000)
    weights[[3, 500, 501, 990]] = 1000, 1, 1, 1
    tree = bin_tree(np.arange(1000.0), max_bins=4, sample_weight=weights)
    assert edges(tree) == [251.5, 500.5, 745.5]


def test_a_few_rows_of_positive_weight_among_many_still_get_their_bins():
    weights = np.zeros(300_000)
    weights[np.random.default_rng(0).choice(len(weights), 64, replace=False)] = 1
    tree = bin_tree(np.arange(300_000.0), max_bins=64, sample_weight=weights)
    assert tree.n_leaves == 64


@pytest.mark.parametrize(
    "options",
    [{"rows": [0, 1, 6]}, {"sample_weight": [9, 1, 0, 0, 0, 0, 1, 0]}],
    ids=["rows", "weights"],
)
def test_bins_belong_to_the_dataset_and_not_to_the_fit(options):
    x = np.arange(8.0)
    data = cartjit.Dataset(x[:, None], max_bins=4)  # 0 1 | 2 3 | 4 5 | 6 7
    assert edges(cartjit.grow(data, x, splitter="hist", **options).tree) == [3.5]


def test_levels_are_not_limited_by_max_bins(splitter):
    levels = np.arange(2000.0) % 1000
    y = np.random.default_rng(0).integers(0, 2, 1000)[levels.astype(int)]
    data = cartjit.Dataset(levels[:, None], categorical_features=[0], max_bins=2)
    tree = cartjit.grow(data, y, splitter=splitter).tree
    assert tree.n_leaves == 2
    np.testing.assert_array_equal(tree.predict(levels[:, None]), y)

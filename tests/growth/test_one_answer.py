"""The exact splitters give the same bits, on inputs chosen to strain screening's bounds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cartjit
from tests.strategies import Case, cases, mixed_case, seeds, whole_cases, with_few_bins

N_ROWS = 20_000


def assert_one_answer(case, **options):
    data = case.dataset()
    expected = cartjit.grow(data, case.y, splitter="sorted", **case.limits | options)
    for splitter in "screened", "best":
        growth = cartjit.grow(data, case.y, splitter=splitter, **case.limits | options)
        assert growth.tree == expected.tree, splitter
        np.testing.assert_array_equal(growth.leaves, expected.leaves)
    return expected.tree


@pytest.mark.usefixtures("any_tuning")
@given(with_few_bins(cases(max_rows=300) | whole_cases(max_rows=300)), st.none() | seeds)
def test_small_tables(case, seed):
    assert_one_answer(case, random_state=seed)


@pytest.mark.usefixtures("any_tuning")
@given(with_few_bins(cases(max_rows=300)), seeds)
def test_small_tables_with_random_features(case, seed):
    assert_one_answer(case, max_features=0.5, random_state=seed)


@pytest.mark.usefixtures("any_tuning")
@pytest.mark.parametrize("max_leaf_nodes", [4, 8, 20])
def test_best_first_growth_where_weak_splits_hide_strong_ones(max_leaf_nodes):
    """In noise a node that is never reached often gains more than one that is."""
    for seed in range(12):
        rng = np.random.default_rng(seed)
        case = Case(rng.random((400, 2)), rng.normal(size=400), max_bins=32)
        assert_one_answer(case, max_leaf_nodes=max_leaf_nodes)


@pytest.mark.usefixtures("any_tuning")
def test_best_first_growth_where_a_waiting_batch_loses_its_parent():
    rng = np.random.default_rng(257)  # one table in 400 shows it
    assert_one_answer(Case(rng.random((200, 4)), rng.normal(size=200)), max_leaf_nodes=9)


def pure_noise(rng, X):
    return Case(X, rng.normal(size=len(X)))


def cauchy_tails(rng, X):
    return Case(X, X[:, 0] + rng.standard_cauchy(len(X)))


def far_from_zero(rng, X):
    return Case(X, 1e12 + X[:, 0] + rng.normal(size=len(X)))


def tight_clusters(rng, X):
    """Sums of squares about a distant centre cancel, yet the range falls too little to recentre."""
    return Case(X, 1500 * (X[:, 0] > 0.5) + rng.random(len(X)))


def spike_inside_a_bin(rng, X):
    """Ten rows up and the next ten down: no bin edge shows any of it."""
    y, order = rng.normal(size=len(X)) / 100, np.argsort(X[:, 2])
    y[order[10_020:10_040]] += np.repeat([50, -50], 10)
    return Case(X, y)


def first_few_rows(rng, X):
    y = rng.normal(size=len(X)) + X[:, 0] / 10
    y[np.argsort(X[:, 1])[:6]] = np.repeat([9, -9], 3)
    y[np.argsort(X[:, 3])[-2:]] = -8, 8
    return Case(X, y)


def heavy_ties(rng, X):
    """Half of each column is one value, the targets are two, and two columns are copies."""
    X = np.where(X < 0.5, 0, X.round(3))
    return Case(np.column_stack([X, -X[:, 0], X[:, 0]]), (rng.random(len(X)) < X[:, 0]) * 1.0)


def no_gain_anywhere(rng, X):
    X = np.repeat(X[: len(X) // 2], 2, axis=0)
    return Case(X, np.arange(len(X)) % 2.0)


def weights_of_all_magnitudes(rng, X):
    return Case(X, X[:, 0] + rng.normal(size=len(X)), 10.0 ** rng.uniform(-12, 12, len(X)))


def light_rows_with_huge_targets(rng, X):
    weights = 10.0 ** rng.uniform(-8, 0, len(X))
    return Case(X, rng.normal(size=len(X)) / np.sqrt(weights), weights)


def two_bins(rng, X):
    return replace(mixed_case(len(X)), max_bins=2)


def missing_values(rng, X):
    y = X[:, 0] + X[:, 1] + rng.normal(size=len(X))
    X[rng.random(X.shape) < [0.01, 0.3, 0.6, 0.99]] = np.nan
    return Case(X, y + np.isnan(X[:, 1]) / 4, rng.integers(0, 3, len(X)) * 1.0)


def thousands_of_levels(rng, X):
    levels = rng.zipf(1.1, len(X)) % 5000
    y = rng.normal(size=5000)[levels] + 4 * X[:, 0] + rng.normal(size=len(X))
    levels = np.where(X[:, 1] < 0.05, np.nan, levels)
    return Case(np.column_stack([X, levels]), y.round(), categorical=(4,))


def skewed_float32(rng, X):
    y = X[:, 0] * X[:, 1] + rng.normal(size=len(X))
    X = np.tan(np.pi * (X - 0.5)) ** 5
    X[rng.random(X.shape) < 0.01] = np.inf
    return Case(X.astype(np.float32), y)


STRAINS = [
    pure_noise,
    cauchy_tails,
    far_from_zero,
    tight_clusters,
    spike_inside_a_bin,
    first_few_rows,
    heavy_ties,
    no_gain_anywhere,
    weights_of_all_magnitudes,
    light_rows_with_huge_targets,
    two_bins,
    missing_values,
    thousands_of_levels,
    skewed_float32,
]


def strained_case(strain, n_rows):
    rng = np.random.default_rng(0)
    return strain(rng, rng.random((n_rows, 4)))


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 12},
        {"max_depth": 8, "min_samples_leaf": 37},
        {"min_weight_fraction_leaf": 0.013, "max_depth": 8},
        {"max_depth": 8, "max_features": 2, "random_state": 0},
        {"max_leaf_nodes": 40},
    ],
    ids=lambda limits: "-".join(limits),
)
@pytest.mark.parametrize("strain", STRAINS)
def test_tables_that_strain_the_bounds(strain, limits):
    assert assert_one_answer(strained_case(strain, N_ROWS), **limits).n_leaves > 2


@pytest.mark.parametrize("strain", STRAINS)
def test_large_tables_that_strain_the_bounds(strain):
    assert assert_one_answer(strained_case(strain, 100_000), max_depth=6).n_leaves > 2


@pytest.mark.parametrize("strain", [pure_noise, cauchy_tails, spike_inside_a_bin, first_few_rows])
def test_the_shared_answer_is_the_best_root_split(strain):
    case = strained_case(strain, 100_000)
    order = np.argsort(case.X, axis=0)
    sums = np.cumsum((case.y - case.y.mean())[order], axis=0)[:-1]
    on_left = np.arange(1, len(order))[:, None]
    gains = sums**2 / (on_left * (len(order) - on_left))
    place, feature = np.unravel_index(gains.argmax(), gains.shape)
    tree = assert_one_answer(case, max_depth=1)
    assert (tree.feature[0], tree.n_node_samples[1]) == (feature, place + 1)


def test_a_bootstrap_sample_grown_in_full():
    rows = np.random.default_rng(0).integers(0, N_ROWS, N_ROWS)
    assert assert_one_answer(mixed_case(N_ROWS), rows=rows).n_leaves == len(set(rows))

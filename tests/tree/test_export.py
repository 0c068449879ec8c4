"""The SHAP and Treelite exports, judged by what those libraries compute from them."""

import numpy as np
import pytest
import shap
import treelite
from numpy.testing import assert_allclose, assert_array_equal

from cartjit import Dataset, grow

# Only float64 separates the values of the first column.
FINE = np.column_stack([1e9 + np.arange(60) / 8, np.random.default_rng(0).normal(size=60)])
FINE[::7, 1] = np.nan
Y = np.random.default_rng(1).normal(size=60)


def treelite_predictions(tree, X):
    return treelite.gtil.predict(tree.to_treelite(), tree.encode(X)).ravel()


def test_treelite_routes_levels_times_and_missing_values(mixed_tree, mixed_frame):
    rows = mixed_frame.apply(lambda c: c.sample(frac=1, random_state=len(c.name)).array)
    rows.loc[::5, "<kind>"] = "unseen"
    for X in mixed_frame, rows:
        assert_array_equal(treelite_predictions(mixed_tree, X), mixed_tree.predict(X))


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (FINE, Y),
        (FINE, np.ones(60)),
        ([[-np.inf], [0], [np.inf], [np.nan]], np.arange(4.0)),
        ([["a"], ["b"], [None]], [0, 0, 1]),
        ([[f"level {i}"] for i in range(1000)], np.arange(1000) % 7),
        (np.arange(1200)[:, None], np.arange(1200) % 2),
    ],
)
def test_treelite_fits_what_the_tree_fits(X, y):
    assert_array_equal(treelite_predictions(grow(Dataset(X), y).tree, X), y)


def expectation(tree, row, known, node=0):
    """Follow the row on known features, and average by weight over the others."""
    left, feature = tree.children_left[node], tree.feature[node]
    if left < 0:
        return tree.value[node, 0, 0]
    sides = [expectation(tree, row, known, child) for child in (left, left + 1)]
    if feature not in known:
        return np.average(sides, weights=tree.weighted_n_node_samples[left : left + 2])
    if np.isnan(row[feature]):
        return sides[1 - tree.missing_go_to_left[node]]
    return sides[int(row[feature] > tree.threshold[node])]


def test_shap_values_of_a_float64_tree_are_the_shapley_values():
    tree = grow(Dataset(FINE), Y, sample_weight=np.arange(1, 61)).tree
    values = shap.TreeExplainer(tree.to_shap()).shap_values(FINE)
    for row, found in zip(FINE, values, strict=True):
        none, first, second, both = (expectation(tree, row, k) for k in ([], [0], [1], [0, 1]))
        exact = [(first - none + both - second) / 2, (second - none + both - first) / 2]
        assert_allclose(found, exact, atol=1e-12)


def test_shap_takes_times_through_encode(mixed_frame):
    X = mixed_frame[["größe", "flag", "when"]]
    y = np.random.default_rng(0).normal(size=len(X))
    tree = grow(Dataset(X), y).tree
    explainer = shap.TreeExplainer(tree.to_shap())
    assert_allclose(explainer.shap_values(tree.encode(X)).sum(axis=1) + y.mean(), y)


def test_shap_with_background_rows_leaves_the_tree_alone():
    X = FINE[:, 1:].astype(np.float32)
    tree = grow(Dataset(X), Y).tree
    explainer = shap.TreeExplainer(tree.to_shap(), X[1:7])
    assert_allclose(explainer.expected_value, Y[1:7].mean())
    assert tree == grow(Dataset(X), Y).tree


def test_shap_refuses_categorical_splits(mixed_tree):
    with pytest.raises(ValueError, match="splits the levels of"):
        mixed_tree.to_shap()

"""The copy for scikit-learn predicts the same, or is refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor, export_text, plot_tree

from cartjit import Dataset, grow

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

HAS_LEVELS = hasattr(DecisionTreeRegressor(), "categorical_features")
needs_levels = pytest.mark.skipif(not HAS_LEVELS, reason="needs scikit-learn 1.10")
Y = np.random.default_rng(2).normal(size=200)


@pytest.fixture
def X(mixed_frame):
    return mixed_frame[["größe", "flag"]]


def test_the_copy_is_the_same_tree(X):
    tree = grow(Dataset(X), Y, sample_weight=np.arange(1, 201)).tree
    model = pickle.loads(pickle.dumps(tree.to_sklearn()))
    assert type(model) is DecisionTreeRegressor
    assert_array_equal(model.predict(X), tree.predict(X))
    assert (model.decision_path(X) != tree.decision_path(X)).nnz == 0
    assert_allclose(model.feature_importances_, tree.feature_importances())
    assert (model.get_depth(), model.get_n_leaves()) == (tree.max_depth, tree.n_leaves)
    assert model.feature_names_in_.tolist() == list(X)


def test_plot_tree_export_text_and_shap(X):
    tree = grow(Dataset(X), Y, max_depth=3).tree
    model = tree.to_sklearn()
    boxes = plot_tree(model, feature_names=list(X), ax=FigureCanvasAgg(Figure()).figure.subplots())
    assert sum("samples" in box.get_text() for box in boxes) == tree.node_count
    assert export_text(model).count("value") == tree.n_leaves
    values = shap.TreeExplainer(model).shap_values(X)
    assert_allclose(values.sum(axis=1) + Y.mean(), tree.predict(X))
    assert_allclose(values, shap.TreeExplainer(tree.to_shap()).shap_values(X))


@given(st.lists(st.integers(-20, 20), min_size=1, max_size=6, unique=True), st.floats(-1e6, 1e6))
def test_it_is_refused_exactly_when_the_cast_moves_a_training_row(steps, centre):
    X = (centre + np.array(steps)[:, None] * 0.3 * float(np.spacing(np.float32(centre)))).copy()
    tree = grow(Dataset(X), range(len(X))).tree
    if (tree.apply(X.astype(np.float32)) == tree.apply(X)).all():
        assert_array_equal(tree.to_sklearn().predict(X), tree.predict(X))
    else:
        with pytest.raises(ValueError, match="float32"):
            tree.to_sklearn()


@pytest.mark.parametrize("x", [[20260103, 20260104], [1e-60, 2e-60], [0, 1e300]])
def test_the_refusal_names_the_values(x):
    with pytest.raises(ValueError, match=r"could not separate .* in column 'day'.*to_shap"):
        grow(Dataset(pd.DataFrame({"day": x})), [0, 1]).tree.to_sklearn()


def test_other_rows_are_checked_if_given():
    tree = grow(Dataset([[0], [1]]), [0, 1]).tree
    assert tree.to_sklearn([[0.6]]).predict([[0.6]]) == 1
    with pytest.raises(ValueError, match="row 1 of X"):
        tree.to_sklearn([[0.6], [0.5 + 1e-9]])


def test_times_are_refused(mixed_frame):
    with pytest.raises(ValueError, match="'when' holds datetime"):
        grow(Dataset(mixed_frame[["when"]]), Y).tree.to_sklearn()


@needs_levels
def test_levels_keep_their_sides(mixed_frame):
    X = mixed_frame.drop(columns="when")
    tree = grow(Dataset(X), Y).tree
    rows = X.apply(lambda column: column.sample(frac=1, random_state=len(column.name)).array)
    rows.loc[::5, "<kind>"] = "unseen"
    for table in X, rows, pl.from_pandas(rows.astype({"grade": int})):
        assert_array_equal(tree.to_sklearn().predict(table), tree.predict(table))


@needs_levels
@pytest.mark.parametrize("dtype", [float, object])
def test_levels_that_are_numbers(dtype):
    tree = grow(Dataset([[3, 0.5], [7, 0.5], [9, 2], [7, 2]], [0, 1]), [5, 0, 9, 2]).tree
    rows = np.array([[a, b] for a in (3, 7, 9, 8, 7.5, np.nan) for b in (0.5, 2, np.nan)], dtype)
    assert_array_equal(tree.to_sklearn().predict(rows), tree.predict(rows))


@needs_levels
def test_the_limits_on_levels():
    X = np.array([[f"level {i}"] for i in range(257)], object)
    y = np.arange(257) % 5
    assert_array_equal(grow(Dataset(X[:256]), y[:256]).tree.to_sklearn().predict(X[:256]), y[:256])
    with pytest.raises(ValueError, match="257 levels"):
        grow(Dataset(X), y).tree.to_sklearn()
    with pytest.raises(ValueError, match="mix text and numbers"):
        grow(Dataset([["a"], [1]], [0]), [0, 1]).tree.to_sklearn()


@needs_levels
def test_levels_that_may_not_be_text_need_rows_to_check():
    X = pd.DataFrame({"band": pd.cut([1, 2, 3], 3)})
    tree = grow(Dataset(X), [1, 5, 9]).tree
    with pytest.raises(ValueError, match=r"Call to_sklearn\(X\)"):
        tree.to_sklearn()
    with pytest.raises(ValueError, match="would change the prediction"):
        tree.to_sklearn(X)
    assert tree.to_sklearn(X.astype(str)).predict(X.astype(str)).tolist() == [1, 5, 9]


@pytest.mark.skipif(HAS_LEVELS, reason="needs scikit-learn before 1.10")
def test_levels_are_refused_where_scikit_learn_has_none():
    with pytest.raises(ValueError, match=r"needs scikit-learn 1\.10"):
        grow(Dataset([["a"], ["b"]]), [0, 1]).tree.to_sklearn()

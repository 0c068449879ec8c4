"""Real tables, against the trees that R's rpart grows on them."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cartjit

RPART_TABLES = ["airquality", "california_housing", "car_test_frame", "diamonds", "hitters"]


@pytest.mark.parametrize("splitter", ["best", "sorted", "screened"])
@pytest.mark.parametrize("name", RPART_TABLES)
def test_rpart_grows_the_same_tree(real_data, name, splitter):
    rpart = json.loads((real_data / "rpart" / f"{name}.json").read_text())
    features, target, controls = rpart["features"], rpart["target"], rpart["controls"]
    frame = pd.read_parquet(real_data / f"{name}.parquet").dropna(subset=features)
    model = cartjit.CARTRegressor(
        splitter=splitter,
        max_depth=controls["maxdepth"],
        min_samples_split=controls["minsplit"],
        min_samples_leaf=controls["minbucket"],
    ).fit(frame[features], frame[target])
    fitted, tree = pd.Series(model.predict(frame[features]), frame.index), model.tree_
    assert tree.n_leaves == rpart["leaves"]
    assert ((frame[target] - fitted) ** 2).sum() == pytest.approx(rpart["training_sse"], rel=1e-10)
    np.testing.assert_allclose(fitted[rpart["fitted_rows"]], rpart["fitted"], rtol=1e-10)
    # rpart orders children by their means, so the nodes are compared as a sorted collection.
    errors = tree.impurity * tree.n_node_samples
    nodes = sorted(zip(tree.n_node_samples, tree.value[:, 0, 0].round(6), errors, strict=True))
    expected = sorted((node["n"], round(node["mean"], 6), node["sse"]) for node in rpart["nodes"])
    np.testing.assert_allclose(nodes, expected, rtol=1e-9, atol=2e-6)


def test_the_textbook_tree_of_hitters(real_data, splitter):
    frame = pd.read_parquet(real_data / "hitters.parquet")
    model = cartjit.CARTRegressor(splitter=splitter, max_leaf_nodes=3)
    tree = model.fit(frame[["Years", "Hits"]], frame["LogSalary"]).tree_
    assert tree.feature.tolist() == [0, -2, 1, -2, -2]
    assert tree.threshold[[0, 2]].tolist() == [4.5, 117.5]
    assert tree.n_node_samples.tolist() == [263, 90, 173, 90, 83]
    assert tree.value[[1, 3, 4], 0, 0] == pytest.approx([5.106790, 5.998380, 6.739687], abs=5e-7)


def test_flights_give_one_tree_from_either_library_and_any_exact_splitter(real_data):
    features = json.loads((real_data / "datasets.json").read_text())["flights"]["features"]
    frame = pd.read_parquet(real_data / "flights.parquet")
    X, y = frame[features], frame["arr_delay"]
    model = cartjit.CARTRegressor(max_depth=12).fit(X, y)
    tree, is_leaf = model.tree_, model.tree_.children_left < 0
    leaves = y.groupby(model.apply(X))
    np.testing.assert_array_equal(tree.n_node_samples[is_leaf], leaves.size())
    np.testing.assert_allclose(tree.value[is_leaf, 0, 0], leaves.mean(), rtol=0, atol=1e-9)

    other = pl.read_parquet(real_data / "flights.parquet")
    for splitter in "sorted", "screened":
        model = cartjit.CARTRegressor(max_depth=12, splitter=splitter)
        assert model.fit(other[features], other["arr_delay"]).tree_ == tree

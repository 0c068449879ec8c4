import sys

import narwhals as nw
import numpy as np
import pandas as pd
import pytest

from cartjit.tree.frame import to_frame
from tests.tree.tables import grow, mixed_table


def test_the_frame_holds_the_nodes():
    tree = grow(*mixed_table(0))
    frame = tree.to_frame()
    splits, children = frame[~frame["is_leaf"]], frame[1:]
    np.testing.assert_array_equal(frame["prediction"], tree.value.ravel())
    np.testing.assert_array_equal(frame["std"], np.sqrt(tree.impurity))
    np.testing.assert_array_equal(splits["threshold"], tree.threshold[splits["node"]])
    assert list(splits["feature"]) == [tree.schema.names[f] for f in tree.feature[splits["node"]]]
    for side in ("left", "right"):
        np.testing.assert_array_equal(frame["parent"][splits[side]], splits["node"])
    np.testing.assert_array_equal(frame["depth"][children["parent"]], children["depth"] - 1)
    assert frame.loc[frame["is_leaf"], ["feature", "threshold"]].isna().all(axis=None)
    text = tree.to_text()
    assert all(f" {condition}: " in text for condition in children["condition"])


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize(
    ("labels", "left", "right"),
    [
        ([1, 2, 3], [1, 2], [3]),
        (["a", "b", "c"], ["a", "b"], ["c"]),
        ([1, 2, "c"], ["1", "2"], ["c"]),
    ],
)
def test_each_library_gets_the_levels(backend, labels, left, right):
    frame = to_frame(grow(pd.DataFrame({"x": pd.Categorical(labels)}), [0, 0, 1]), backend)
    assert type(frame).__module__.startswith(backend)
    columns = nw.from_native(frame).to_dict(as_series=False)
    assert (columns["left_levels"], columns["right_levels"][0]) == ([left, None, None], right)


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
def test_a_single_leaf_is_one_row(backend):
    assert len(to_frame(grow([[1]], [1]), backend)) == 1


def test_the_frame_can_be_changed_and_the_tree_stays():
    tree = grow([[1], [2]], [0, 1])
    frame = tree.to_frame()
    frame.loc[0, ["prediction", "count", "left"]] = 9
    assert tree == grow([[1], [2]], [0, 1])


def test_an_absent_or_unknown_library_is_named(monkeypatch):
    tree = grow([[1], [2]], [0, 1])
    with pytest.raises(ValueError, match="backend must be"):
        to_frame(tree, "excel")
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(ImportError, match="to_frame needs polars"):
        to_frame(tree, "polars")

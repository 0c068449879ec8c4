import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.tree.tables import grow, meets, mixed_table


@pytest.mark.parametrize("seed", range(3))
def test_new_rows_lie_in_the_region_of_their_leaf_alone(seed):
    tree = grow(*mixed_table(seed), min_samples_leaf=3)
    X, _ = mixed_table(seed + 10, 1000)
    X.loc[::9, "kind"] = "never seen"
    leaves = tree.apply(X)
    assert len(tree.regions()) == tree.n_leaves
    for region in tree.regions():
        inside = [condition.contains(X[name]) for name, condition in region.conditions.items()]
        np.testing.assert_array_equal(np.all(inside, axis=0), leaves == region.leaf)


@pytest.mark.parametrize("seed", range(2))
def test_printed_regions_hold_their_training_rows(seed):
    X, y = mixed_table(seed)
    tree = grow(X, y, min_samples_leaf=4)
    leaves = tree.apply(X)
    for region in tree.regions():
        tests = [test[1:-1] if test[0] == "(" else test for test in str(region).split(" and ")]
        inside = np.all([meets(test, X) for test in tests if " more}" not in test], axis=0)
        assert inside[leaves == region.leaf].all()
        assert " more}" in str(region) or inside.sum() == region.count


def test_statistics_are_those_of_the_rows():
    X, y = mixed_table(0)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    tree = grow(X, y, sample_weight=weights, max_depth=4)
    for region in tree.regions():
        rows = tree.apply(X) == region.leaf
        mean = np.average(y[rows], weights=weights[rows])
        variance = np.average((y[rows] - mean) ** 2, weights=weights[rows])
        found = region.count, region.weight, region.prediction, region.variance, region.std
        expected = rows.sum(), weights[rows].sum(), mean, variance, variance**0.5
        assert found == pytest.approx(expected)


def test_bounds_are_exact_and_run_from_left_to_right():
    x = np.float32([0.1, 0.2, 0.4, 0.7])
    tree = grow(x[:, None], [0, 1, 5, 20])
    cuts = [-np.inf, *(x[1:].astype(float) + x[:-1]) / 2, np.inf]
    intervals = [region.conditions["x0"] for region in tree.regions()]
    assert [interval.lower for interval in intervals] == cuts[:-1]
    assert [interval.upper for interval in intervals] == cuts[1:]
    assert str(intervals[2]) == "0.3 < x0 <= 0.55"
    assert intervals[2].contains([cuts[2], cuts[3], None]).tolist() == [False, True, False]


def test_bounds_of_times_are_times():
    instants = pd.to_datetime(["2024-07-01 10:00", "2024-07-01 11:00"]).tz_localize("Asia/Tokyo")
    left, _ = grow(pd.DataFrame({"t": instants}), [0, 1]).regions()
    lower, upper = left.conditions["t"].bounds
    assert (lower, upper) == (None, dt.datetime(2024, 7, 1, 10, 30, tzinfo=ZoneInfo("Asia/Tokyo")))
    assert upper.hour == 10
    _, right = grow(pd.DataFrame({"t": pd.to_timedelta([1, 2], "h")}), [0, 1]).regions()
    assert right.conditions["t"].bounds == (dt.timedelta(minutes=90), None)


def test_a_level_that_a_node_did_not_see_is_where_missing_values_are():
    X = pd.DataFrame({"x": [0, 0, 0, 1], "kind": ["a", "b", "b", "c"]})
    a, b, _ = (region.conditions.get("kind") for region in grow(X, [0, 1, 1, 9]).regions())
    assert (a.levels, a.missing, b.levels, b.missing) == (("a",), False, ("b", "c"), True)
    for labels in (["a", "z", None], pl.Series(["a", "z", None])):
        assert b.contains(labels).tolist() == [False, True, True]


def test_nearly_all_levels_are_written_by_their_exceptions():
    X = pd.DataFrame({"x": [f"id{i}" for i in range(100)]})
    assert list(map(str, grow(X, np.arange(100) > 0).regions())) == ["x in {id0}", "x not in {id0}"]


def test_a_single_leaf_holds_all_rows():
    (region,) = grow([[1], [2]], [5, 5]).regions()
    assert (region.conditions, str(region), region.prediction) == ({}, "all rows", 5)


def test_a_deep_tree_has_one_interval_a_leaf():
    regions = grow(np.arange(1200.0)[:, None], np.arange(1200) % 2).regions()
    assert [region.conditions["x0"].upper for region in regions[:-1]] == [*np.arange(1199) + 0.5]


def test_regions_may_be_read_in_any_order():
    tree = grow(*mixed_table(0))
    forwards, backwards = tree.regions(), tree.regions()[::-1]
    assert list(map(str, backwards))[::-1] == list(map(str, forwards))
    assert forwards == backwards[::-1]
    assert grow([[1], [2]], [0, 1]).regions() != grow([[1], [3]], [0, 1]).regions()

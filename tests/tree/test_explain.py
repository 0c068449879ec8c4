import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tests.tree.tables import grow, meets, mixed_table


def only_step(x, value):
    (step,) = grow(pd.DataFrame({"x": x}), [0, 1]).explain([value]).steps
    return step.value, step.condition


def test_the_steps_are_the_path_and_the_row_meets_each():
    tree = grow(*mixed_table(0), max_depth=9)
    X, _ = mixed_table(1, 60)
    paths, predictions, leaves = tree.decision_path(X), tree.predict(X), tree.apply(X)
    for i in range(len(X)):
        explanation = tree.explain(X.iloc[i])
        assert (explanation.prediction, explanation.leaf) == (predictions[i], leaves[i])
        assert [0] + [step.node for step in explanation.steps] == sorted(paths[i].indices)
        for step in explanation.steps:
            if step.value.endswith("(unseen here)"):
                assert step.condition.endswith("unseen or missing")
            else:
                assert meets(step.condition.replace(", ... ", ", more "), X[i : i + 1]).all()


def test_a_row_may_come_in_any_form():
    X = pd.DataFrame(
        {"n": [1, 1, 2, 2], "kind": list("abab"), "day": pd.date_range("2024", periods=4)}
    )
    tree = grow(X, [0, 1, 5, 3])
    cells = X.iloc[2].to_dict()
    forms = [
        X.iloc[2, ::-1],
        dict(reversed(cells.items())) | {"target": 5},
        list(cells.values()),
        [list(cells.values())],
        X.to_numpy()[2],
        X.to_records(index=False)[2],
        list(X.itertuples())[2],
        pl.from_pandas(X)[2],
        pl.from_pandas(X).row(2),
        pa.table(X).slice(2, 1),
    ]
    expected = tree.explain(X[2:3])
    assert expected.prediction == 5
    for form in forms:
        assert tree.explain(form) == expected


def test_a_row_is_read_by_printed_names_and_by_names_that_are_not_text():
    rows = np.array([[1, 9], [2, 8]])
    assert grow(rows, [0, 1]).explain({"x1": 9, "x0": 1}).prediction == 0
    assert grow(rows, [0, 1]).explain({"a": 1, "b": 9}).prediction == 0
    years = pd.DataFrame(rows, columns=[2020, 2021])
    assert grow(years, [0, 1]).explain(years.iloc[0, ::-1]).prediction == 0
    assert grow(years, [0, 1]).explain(pd.Series([1, 9])).prediction == 0


def test_cells_of_interval_and_period_columns_are_read_as_their_columns_were():
    X = pd.DataFrame(
        {"band": pd.cut([1, 1, 9, 9], 2), "month": pd.period_range("2024-01", periods=4, freq="M")}
    )
    tree = grow(X, [0, 1, 5, 7])
    assert [tree.explain(row).prediction for _, row in X.iterrows()] == [0, 1, 5, 7]


@pytest.mark.parametrize(
    ("row", "error", "message"),
    [
        ([[1, 2], [3, 4]], ValueError, "one row, but got 2"),
        (np.empty((0, 2)), ValueError, "one row, but got 0"),
        ([1], ValueError, "1 features"),
        ({"a": 1}, ValueError, "lacks 'b'"),
        (pd.DataFrame({"b": [1], "a": [1]}), ValueError, "order"),
        (["one", 2], TypeError, "text"),
    ],
)
def test_bad_rows_are_refused(row, error, message):
    with pytest.raises(error, match=message):
        grow(pd.DataFrame({"a": [1, 2], "b": [1, 2]}), [0, 1]).explain(row)


@pytest.mark.parametrize(
    ("x", "value", "expected"),
    [
        (np.float32([0.1, 0.2]), np.float32(0.1), ("0.1", "x <= 0.15")),
        ([20.1, 20.2], 20.15, ("20.15", "x <= 20.15")),
        ([0.123456789, 0.987654321], 0.555558, ("0.555558", "x > 0.555555555")),
        ([0, 0.2], np.float32(0.1), ("0.10000000149011612", "x > 0.1")),
        ([0, 1], None, ("missing", "x > 0.5 or missing")),
        ([False, True], False, ("False", "x is False")),
        ([False, True], 0.25, ("0.25", "x <= 0.5")),
        (["a", "b"], "z", ("z (unseen here)", "x in {b}, unseen or missing")),
        (["a", "b"], "b", ("b", "x in {b}")),
        (["a", "b"], None, ("missing", "x in {b}, unseen or missing")),
        (
            [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
            dt.datetime(2024, 1, 1, 6),
            ("2024-01-01 06:00", "x <= 2024-01-01 12:00"),
        ),
    ],
)
def test_the_shown_value_never_contradicts_the_shown_condition(x, value, expected):
    assert only_step(x, value) == expected


def test_the_rows_level_is_among_those_that_are_named():
    X = pd.DataFrame({"x": [f"id{i:03}" for i in range(200)]})
    (step,) = grow(X, np.arange(200) >= 100).explain("id099").steps
    assert step.condition.startswith("x in {id099, id000, ")


def test_no_path_is_too_short_or_too_long():
    assert str(grow([[1]], [5]).explain([1])) == "all rows: 5 (n=1)\nprediction: 5 (leaf 0, std 0)"
    deep = grow(np.arange(1200.0)[:, None], np.arange(1200) % 2)
    assert len(deep.explain(1199).steps) == 1199

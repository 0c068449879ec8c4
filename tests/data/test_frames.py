"""pandas, polars and pyarrow give the same matrix and schema for the same table."""

import datetime as dt
import json
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from cartjit.data.features import encode_features, read_features

NAN = np.nan
NULLABLE = {
    pa.int8(): pd.Int8Dtype(),
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.float32(): pd.Float32Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.string(): pd.StringDtype("python"),
}
LIBRARIES = {
    "pyarrow": lambda table: table,
    "batch": lambda table: table.combine_chunks().to_batches()[0],
    "pandas": lambda table: table.to_pandas(),
    "pandas-nullable": lambda table: table.to_pandas(types_mapper=NULLABLE.get),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-object": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    "polars": lambda table: pl.from_arrow(table, rechunk=False),
    "narwhals": nw.from_native,
}
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
MINUTE = dt.timedelta(minutes=1)
# The Arrow type, two cells, the column's kind, and what the cells become.
COLUMNS = [
    (pa.int8(), [-3, 4], "number", [-3, 4]),
    (pa.int64(), [2**40 + 1, 4], "number", [2**40 + 1, 4]),
    (pa.uint64(), [2**63, 4], "number", [2.0**63, 4]),
    (pa.float32(), [0.5, np.inf], "number", [0.5, np.inf]),
    (pa.float64(), [0.1, -1], "number", [0.1, -1]),
    (pa.decimal128(5, 2), [Decimal("0.1"), Decimal(7)], "number", [0.1, 7]),
    (pa.bool_(), [True, False], "boolean", [1, 0]),
    (pa.date32(), [dt.date(1970, 1, 2), dt.date(1969, 12, 31)], "date", [86400, -86400]),
    (pa.date64(), [dt.date(1970, 1, 2), dt.date(1970, 1, 1)], None, [86400, 0]),
    (pa.timestamp("ms"), [EPOCH + MINUTE, EPOCH], "datetime", [60, 0]),
    (pa.timestamp("ns", "Asia/Tokyo"), [EPOCH + MINUTE, EPOCH], "datetime", [60, 0]),
    (pa.duration("us"), [MINUTE, -MINUTE / 120], "duration", [60, -0.5]),
    (pa.time32("s"), [dt.time(1), dt.time(0, 0, 1)], "duration", [3600, 1]),
    (pa.string(), ["é", "b"], "category", [1, 0]),
    (pa.large_string(), ["z", "b"], "category", [1, 0]),
    (pa.string_view(), ["z", "b"], "category", [1, 0]),
    (pa.binary(), [b"z", b"b"], "category", [1, 0]),
    (pa.dictionary(pa.int8(), pa.string()), ["z", "b"], "category", [1, 0]),
    (pa.null(), [None, None], None, [NAN, NAN]),
]


def read(X):
    return read_features(X, "from_dtype", copy=False)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("dtype", "cells", "kind", "expected"), COLUMNS, ids=[str(case[0]) for case in COLUMNS]
)
def test_every_dtype_in_every_library(library, dtype, cells, kind, expected):
    # Short and long columns, and those with nulls, take different paths.
    for repeats, nulls in [(1, 0), (1, 1), (50, 0), (50, 1)]:
        chunks = [pa.array([cell] * repeats + [None] * nulls, dtype) for cell in cells]
        X = LIBRARIES[library](pa.table({"a": pa.chunked_array(chunks)}))
        floats = [[value] for cell in expected for value in [cell] * repeats + [NAN] * nulls]
        matrix, schema = read(X)
        assert_array_equal(matrix, floats)
        assert_array_equal(encode_features(X, schema), floats)
        assert schema.names == ("a",)
        assert kind in (None, schema.columns[0].kind)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("null", [[], [None]])
def test_mixed_numbers_are_not_narrowed(library, null):
    cells = {"float32": 0.5, "int32": 2**24 + 1, "uint8": 255, "bool": True}
    table = pa.table({name: pa.array([cell, *null], name) for name, cell in cells.items()})
    matrix, schema = read(LIBRARIES[library](table))
    assert_array_equal(matrix, [list(cells.values())] + [[NAN] * 4] * len(null))
    assert [column.kind for column in schema.columns] == ["number"] * 3 + ["boolean"]


@pytest.mark.parametrize("library", ["pyarrow", "pandas", "polars"])
def test_narrow_columns_stay_float32(library):
    table = pa.table({"a": pa.array([0.5], "float32"), "b": ["x"], "c": [True]})
    assert read(LIBRARIES[library](table))[0].dtype == np.float32


@pytest.mark.parametrize("repeats", [1, 50])
def test_levels_match_by_label_whatever_the_declared_order(repeats):
    cells, declared = ["c", "z", None] * repeats, ["z", "unused", "c"]
    codes = pa.array([2, 0, None] * repeats, "uint8")
    schema = read([["a"], ["b"], ["c"]])[1]
    for X in [
        pd.DataFrame({"a": pd.Categorical(cells, declared, ordered=True)}),
        pl.DataFrame({"a": cells}, {"a": pl.Enum(declared)}),
        pl.DataFrame({"a": cells}, {"a": pl.Categorical}),
        pa.table({"a": pa.DictionaryArray.from_arrays(codes, declared)}),
    ]:
        assert read(X)[1].columns[0].levels == ("c", "z")
        assert_array_equal(encode_features(X, schema)[:, 0], [2, NAN, NAN] * repeats)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("dtype", [pa.string(), pa.dictionary(pa.int32(), pa.string())], ids=str)
def test_text_that_is_all_null_has_no_levels(library, dtype):
    matrix, schema = read(LIBRARIES[library](pa.table({"a": pa.nulls(100, dtype)})))
    assert np.isnan(matrix).all()
    assert schema.level_counts.tolist() == [0]


def test_periods_and_sparse_columns_of_pandas():
    X = pd.DataFrame({"a": pd.PeriodIndex(["1970-02", None], freq="M")})
    X["b"] = pd.arrays.SparseArray([0, 2])
    assert_array_equal(read(X)[0], [[31 * 86400, 0], [NAN, 2]])


def test_a_copy_outlives_changes_to_the_frame():
    X = pd.DataFrame(np.zeros((2, 2)))
    matrix = read_features(X, "from_dtype", copy=True)[0]
    X.iloc[0, 0] = 1
    assert not matrix.any()


def test_column_names():
    assert read(pd.DataFrame([[1, "a"]], columns=[7, 7]))[1].names is None
    assert read(pd.DataFrame([[1, 2]], columns=["a", 7]))[1].names == ("a", "7")
    for X in (pd.DataFrame([[1, 2]], columns=["a", "a"]), pa.table([[1], [2]], ["a", "a"])):
        with pytest.raises(ValueError, match="several columns named 'a'"):
            read(X)


def test_lazy_frames_are_refused():
    with pytest.raises(TypeError, match=r"lazy frame \(LazyFrame\)"):
        read(pl.LazyFrame({"a": [1]}))


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_first_bad_column_is_named(library):
    nested = pa.repeat(pa.scalar([1, 2]), 100)
    table = pa.table({"good": np.zeros(100), "first": nested, "second": nested})
    with pytest.raises(TypeError, match="Column 'first' of X holds a"):
        read(LIBRARIES[library](table))


@pytest.mark.parametrize("name", ["flights", "diamonds", "airquality"])
def test_real_tables_read_the_same_in_every_library(real_data, name):
    about = json.loads((real_data / "datasets.json").read_text())[name]
    path, features = real_data / f"{name}.parquet", about["features"]
    frame = pd.read_parquet(path, columns=features)
    matrix, schema = read_features(frame, "from_dtype", copy=False, n_jobs=1)
    for feature in about["categorical"]:
        index = features.index(feature)
        labels = pd.Series(matrix[:, index]).map(dict(enumerate(schema.columns[index].levels)))
        assert labels.fillna("").tolist() == frame[feature].astype(object).fillna("").tolist()
    for X in (pl.read_parquet(path, columns=features), pq.read_table(path, columns=features)):
        other_matrix, other_schema = read_features(X, "from_dtype", copy=False, n_jobs=2)
        assert other_schema == schema
        assert_array_equal(other_matrix, matrix)
        assert_array_equal(encode_features(X[5:6], schema), matrix[5:6])

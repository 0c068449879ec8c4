"""Arrays and lists, `categorical_features`, and agreement between training and prediction."""

import datetime as dt
import tracemalloc
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from cartjit.data.features import encode_features, read_features

NAN = np.nan
GRID = np.arange(12.0).reshape(4, 3)


def read(X, categorical_features="from_dtype", copy=False):
    """Read X, and check the layout and that prediction reads it the same."""
    matrix, schema = read_features(X, categorical_features, copy)
    for result in (matrix, encode_features(X, schema)):
        assert type(result) is np.ndarray
        assert result.dtype in (np.float32, np.float64)
        assert result.flags.aligned
        assert all(step >= 0 and step % result.itemsize == 0 for step in result.strides)
        assert_array_equal(result, matrix)
    return matrix, schema


def unaligned(array):
    result = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    result[...] = array
    return result


@pytest.mark.parametrize(
    "X",
    [GRID, GRID.astype("f4"), np.asfortranarray(GRID), GRID[::2, 1:], np.broadcast_to(1.0, (4, 3))],
)
def test_float_arrays_are_copied_only_on_request(X):
    matrix, schema = read(X)
    assert matrix is X
    assert encode_features(X, schema) is X
    assert not np.shares_memory(read(X, copy=True)[0], X)


@pytest.mark.parametrize(("mode", "is_shared"), [("r", True), ("r+", False), ("c", False)])
def test_only_a_read_only_map_counts_as_a_copy(tmp_path, mode, is_shared):
    np.save(tmp_path / "X.npy", GRID)
    X = np.load(tmp_path / "X.npy", mmap_mode=mode)[1:]
    X.flags.writeable = False
    assert np.shares_memory(read(X, copy=True)[0], X) == is_shared


@pytest.mark.parametrize(
    ("dtype", "result"),
    [(dtype, "f4") for dtype in ("i1", "u1", "i2", ">u2", "f2", ">f4")]
    + [(dtype, "f8") for dtype in ("i4", "u4", "i8", ">i8", "u8", ">f8", np.longdouble, object)],
)
def test_every_real_dtype_is_widened(dtype, result):
    matrix, schema = read(GRID.astype(dtype))
    assert matrix.dtype == result
    assert_array_equal(matrix, GRID)
    assert schema == read(GRID)[1]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "hold",
    [
        lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
        unaligned,
        np.matrix,
        np.ma.masked_array,
        np.ndarray.tolist,
        lambda X: tuple(X),
        lambda X: np.rec.fromarrays(X.T, formats="i1,f8,>f4"),
        lambda X: [[Decimal(a), Fraction(b), np.int8(c)] for a, b, c in X],
    ],
)
def test_every_container_gives_the_same_cells(hold):
    assert_array_equal(read(hold(GRID))[0], GRID)


@pytest.mark.parametrize(
    "X",
    [
        np.ma.masked_equal([[1], [2**62], [3]], 2**62),
        np.ma.masked_equal([[1.0], [2.0], [3.0]], 2),
        np.ma.masked_array(np.array([(1,), (2,), (3,)], [("a", int)]), [(0,), (1,), (0,)]),
        *([[1], [blank], [3]] for blank in (None, NAN, pd.NA, pd.NaT, Decimal("nan"))),
    ],
)
def test_every_kind_of_missing_is_nan(X):
    assert_array_equal(read(X)[0], [[1], [NAN], [3]])


@pytest.mark.parametrize("dtype", ["U", "S", "T", object])
def test_text_arrays_are_categorical(dtype):
    X = np.array([["b"], ["a"], [""], ["c"]], dtype)
    matrix, schema = read(X)
    assert schema.columns[0].levels == ("a", "b", "c")
    assert_array_equal(matrix[:, 0], [1, 0, NAN, 2])
    assert read(np.ma.masked_array(X, [1, 0, 0, 0]))[1].columns[0].levels == ("a", "c")


def test_each_column_of_a_list_keeps_its_own_kind():
    day = dt.date(1970, 1, 2)
    matrix, schema = read([[0.1, "b", True, day], [2, "a", None, None]])
    assert [column.kind for column in schema.columns] == ["number", "category", "boolean", "date"]
    assert_array_equal(matrix, [[0.1, 1, 1, 86400], [2, 0, NAN, NAN]])


@pytest.mark.parametrize("listed", [[1], np.array([1]), (False, True), ["b"], pd.Index(["b"])])
def test_listed_columns_become_codes_in_our_own_memory(listed):
    X = np.array([[5.0, 30], [6, -10], [7, NAN], [8, 30]])
    matrix, schema = read(pd.DataFrame(X, columns=["a", "b"], copy=False), listed)
    assert_array_equal(matrix, [[5, 1], [6, 0], [7, NAN], [8, 1]])
    assert schema.level_counts.tolist() == [-1, 2]
    assert_array_equal(encode_features(X, schema), matrix)
    assert_array_equal(X[:, 1], [30, -10, NAN, 30])


@pytest.mark.parametrize(
    ("listed", "error", "message"),
    [
        ([2], ValueError, "numbered 0 to 1"),
        ([-1], ValueError, "numbered 0 to 1"),
        ([True], ValueError, "mask of 1 entries"),
        (["c"], ValueError, "lists 'c'"),
        ("auto", TypeError, "not 'auto'"),
        (1, TypeError, "not 1"),
        ([0.5], TypeError, "must be"),
        ([0, "b"], TypeError, "must be"),
        (None, TypeError, "Column 'b' of X holds text. List it"),
        (["a"], TypeError, "Column 'b' of X holds text. List it"),
    ],
)
def test_bad_categorical_features(listed, error, message):
    with pytest.raises(error, match=message):
        read(pd.DataFrame({"a": [1], "b": ["x"]}), listed)


def test_listing_names_needs_names():
    with pytest.raises(ValueError, match="X has none"):
        read(GRID, ["a"])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([1, 2], ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, r"shape is \(2, 2, 2\)"),
        (np.ones((0, 2)), ValueError, "no rows"),
        (np.ones((2, 0)), ValueError, "0 feature"),
        ([[1, 2], [3]], ValueError, "same length"),
        (None, TypeError, "not a NoneType"),
        ("table.csv", TypeError, "not a str"),
        ({"a": [1]}, TypeError, "not a dict"),
        (GRID * 1j, ValueError, "Complex data"),
        ([[1, 2], [3, {}]], TypeError, "Column 1 of X .* type dict in row 1"),
        ([[1], [dt.date.min]], TypeError, "mixes date and number"),
        ([[10**400]], ValueError, "too large"),
        ([[dt.timedelta.max]], ValueError, "too long"),
        ([[np.datetime64(1, "ns")], [dt.datetime.max]], ValueError, "9999.* too fine"),
        (scipy.sparse.csr_array(GRID), TypeError, "sparse"),
    ],
)
def test_bad_input_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        read(X)


@pytest.mark.parametrize("dtype", ["f8", "i1"])
def test_limits_are_checked_before_any_allocation(dtype):
    schema, cell = read([[0.0]])[1], np.zeros(1, dtype)
    tracemalloc.start()
    for shape in [(2**31, 1), (1, 2**24 + 1)]:
        with pytest.raises(ValueError, match="past the limit"):
            read(np.broadcast_to(cell, shape), copy=True)
        with pytest.raises(ValueError, match="past the limit"):
            encode_features(np.broadcast_to(cell, shape), schema)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


@pytest.mark.parametrize(
    ("names", "message"),
    [("bac", "'b', 'a' in another order"), ("ac", "lacks 'b'"), ("abcd", "also has 'd'")],
)
def test_other_columns_at_prediction_are_named(names, message):
    schema = read(pd.DataFrame(GRID, columns=list("abc")))[1]
    with pytest.raises(ValueError, match=message):
        encode_features(pd.DataFrame({name: [0] for name in names}), schema)


def test_columns_go_by_position_where_either_side_has_no_names():
    frame = pd.DataFrame(GRID, columns=list("abc"))
    assert_array_equal(encode_features(GRID, read(frame)[1]), GRID)
    assert_array_equal(encode_features(frame, read(GRID)[1]), GRID)
    with pytest.raises(ValueError, match=r"X has 2 features, but .* expecting 3"):
        encode_features(GRID[:, :2], read(frame)[1])


DAY, HOUR = dt.date(2020, 1, 1), dt.timedelta(hours=1)


@pytest.mark.parametrize(
    ("trained", "given"), [(1, "a"), ("a", 1), (1, DAY), (DAY, 1.0), (DAY, HOUR), (DAY, str(DAY))]
)
def test_a_column_may_not_change_its_kind(trained, given):
    schema = read(pd.DataFrame({"a": [trained]}))[1]
    with pytest.raises(TypeError, match=r"Column 'a' .* but in training held"):
        encode_features(pd.DataFrame({"a": [given]}), schema)


@pytest.mark.parametrize("trained", [1, True, "a", DAY, HOUR])
@pytest.mark.parametrize("dtype", [object, float, "string", "category", "M8[s]"])
def test_an_empty_column_stands_for_any_kind(trained, dtype):
    blank = pd.DataFrame({0: pd.Series([None], dtype=dtype)})
    assert_array_equal(encode_features(blank, read([[trained]])[1]), [[NAN]])


@pytest.mark.parametrize("given", [1, "a", DAY])
def test_a_column_of_no_known_kind_accepts_any(given):
    assert_array_equal(encode_features([[given]], read([[None]])[1]), [[NAN]])


def test_prediction_takes_no_rows():
    frame = pd.DataFrame({"a": [1], "b": ["x"], "c": [DAY], "d": pd.Categorical(["x"])})
    assert encode_features(frame[:0], read(frame)[1]).shape == (0, 4)

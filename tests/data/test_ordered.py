"""Numbers and times keep their order, and no two of them merge."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cartjit.data.features import encode_features, read_features

BIG = 2**53
NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "h": 3600 * 10**9}


def floats(X):
    return read_features(X, "from_dtype", copy=False)[0][:, -1].tolist()


@given(
    ticks=st.integers(-(2**63) + 1, 2**63 - 1) | st.integers(-(2**55), 2**55),
    unit=st.sampled_from(["ns", "us", "ms", "s"]),
    letter=st.sampled_from("Mm"),
)
def test_a_time_is_the_float_nearest_its_seconds(ticks, unit, letter):
    times = np.array([[ticks], ["NaT"]], f"{letter}8[{unit}]")
    seconds, blank = floats(times)
    assert seconds == float(Fraction(ticks * NANOSECONDS[unit], 10**9))
    assert np.isnan(blank)


@pytest.mark.parametrize("dtype", ["M8[M]", "M8[D]", "M8[h]", "M8[10ms]", ">M8[ns]", object])
def test_the_unit_does_not_matter(dtype):
    assert floats(np.array([["2001-02-01"]], "M8[D]").astype(dtype)) == [980985600]


def test_the_zone_does_not_matter():
    instant = pd.Timestamp("2021-06-01 12:00:00.123456", tz="UTC")
    tokyo = instant.tz_convert("Asia/Tokyo")
    tables = [
        [[tokyo]],
        [[tokyo.to_pydatetime()]],
        [[instant.tz_localize(None).to_pydatetime()]],
        pd.DataFrame({"a": [tokyo.as_unit("ns")]}),
        pl.DataFrame({"a": [tokyo.to_pydatetime()]}),
        pa.table({"a": [tokyo]}),
    ]
    assert [floats(table) for table in tables] == [[1622548800.123456]] * len(tables)
    assert read_features(tables[-1], None, False)[1].columns[0].time_zone == "Asia/Tokyo"


def test_a_date_is_its_midnight():
    schema = read_features([[dt.date(1970, 1, 1)]], None, copy=False)[1]
    assert encode_features([[dt.datetime(1970, 1, 1, 0, 1)]], schema).tolist() == [[60]]


@pytest.mark.parametrize(
    "hold",
    [
        lambda a, b: np.array([[a], [b]]),
        lambda a, b: np.array([[-a], [-b]]),
        lambda a, b: np.array([[a], [b]], "u8"),
        lambda a, b: np.array([[a * 2**8], [a * 2**8 + (b - a) ** 10]], "M8[ns]"),
        lambda a, b: [[0.5, a], [0.5, b]],
        lambda a, b: [[np.float64(a)], [b], [None]],
        lambda a, b: [[Decimal(a)], [Decimal(b)]],
        lambda a, b: pd.DataFrame({"w": 0.5, "x": [a, b]}),
        lambda a, b: pd.DataFrame({"x": pd.array([a, b, None], "Int64")}),
        lambda a, b: pl.DataFrame({"w": 0.5, "x": [a, b, None]}),
        lambda a, b: pl.DataFrame({"x": [a, b, None]}, {"x": pl.Int128}),
        lambda a, b: pa.table({"x": [a, b, None]}),
    ],
)
def test_large_integers_are_refused_only_if_they_merge(hold):
    first, second = floats(hold(BIG, BIG + 2))[:2]
    assert first != second
    with pytest.raises(ValueError, match=r"Column .* would merge as float64"):
        floats(hold(BIG, BIG + 1))


@pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="longdouble is float64 here")
def test_long_doubles_are_refused_if_they_merge_or_overflow():
    one = np.longdouble(1)
    with pytest.raises(ValueError, match="would merge"):
        floats(np.array([[one], [np.nextafter(one, 2)]]))
    with pytest.raises(ValueError, match="too large"):
        floats(np.array([[np.finfo(np.longdouble).max]]))


def test_infinities_and_tiny_steps_are_kept():
    values = [-np.inf, 1.0, np.nextafter(1, 2), np.inf]
    assert floats([[value] for value in values]) == values
    assert floats(pd.DataFrame({"w": 1, "x": values})) == values

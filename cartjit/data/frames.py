"""Columns of pandas, polars and pyarrow, read without a copy where they allow it.

Narwhals tells the libraries apart. Their own calls do the reading, because it has no access to
dictionary codes or exact nullable integers, and adds more per column than one row can afford.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cartjit.data.cells import (
    Cells,
    Labels,
    Values,
    number_objects,
    read_array,
    read_dictionary,
    read_objects,
)

# Up to this many rows, the fixed cost of a library's bulk operations outweighs their speed.
FEW_ROWS = 64


def read_pandas(series: Any) -> Cells:
    """Read a pandas Series or Index."""
    import pandas as pd

    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return read_array(series.to_numpy())
    array = series.array
    if isinstance(dtype, pd.CategoricalDtype):
        levels = dtype.categories.array
        return read_dictionary(
            array.codes, len(levels), lambda keys: list(levels.take(keys).astype(object)), True
        )
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Values("datetime", array.to_numpy(f"M8[{dtype.unit}]"), None, str(dtype.tz))
    if isinstance(dtype, pd.PeriodDtype):
        return read_array(array.to_timestamp().to_numpy())
    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return read_arrow(array.__arrow_array__())
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        values = array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0))
        return Values("boolean" if dtype.kind == "b" else "number", values, array.isna())
    return read_array(np.asarray(array))


def read_polars(series: Any) -> Cells:
    """Read a polars Series."""
    import polars as pl

    dtype = series.dtype
    base = type(dtype)
    if base in (pl.String, pl.Categorical, pl.Enum):
        return _read_polars_labels(series, declared=base is not pl.String)
    if base is pl.Datetime:
        return Values("datetime", series.to_numpy(), None, dtype.time_zone)
    if base is pl.Time:
        return read_array(series.cast(pl.Duration("ns")).to_numpy())
    if dtype.is_temporal():
        return read_array(series.to_numpy())
    if dtype.is_float():
        if len(series) > FEW_ROWS and series.has_nulls():
            series = series.fill_null(np.nan)  # as to_numpy would, but several times sooner
        return Values("number", series.to_numpy())
    if base is pl.Boolean or (dtype.is_integer() and "128" not in base.__name__):
        kind = "boolean" if base is pl.Boolean else "number"
        if not series.has_nulls():
            return Values(kind, series.to_numpy())
        filled = series.fill_null(False if base is pl.Boolean else 0)
        return Values(kind, filled.to_numpy(), series.is_null().to_numpy())
    return read_objects(series.to_list())


def _read_polars_labels(series: Any, declared: bool) -> Labels:
    import polars as pl

    if len(series) <= FEW_ROWS:
        return number_objects(series.to_list(), declared)
    if not declared:  # a dictionary of its own leaves the process-wide one as it was
        series = series.cast(pl.Categorical(pl.Categories.random()))
    physical, levels = series.to_physical(), series.dtype.categories
    codes = (physical.cast(pl.Int32).fill_null(-1) if series.has_nulls() else physical).to_numpy()
    size = int(codes.max()) + 1
    return read_dictionary(codes, size, lambda keys: [levels[k] for k in keys.tolist()], declared)


def read_arrow(array: Any) -> Cells:
    """Read a pyarrow Array or ChunkedArray."""
    import pyarrow as pa

    dtype, types = array.type, pa.types
    if types.is_floating(dtype) or types.is_duration(dtype):
        return read_array(array.to_numpy(zero_copy_only=False))
    if types.is_integer(dtype) or types.is_boolean(dtype):
        kind = "number" if types.is_integer(dtype) else "boolean"
        if not array.null_count:
            return Values(kind, array.to_numpy(zero_copy_only=False))
        filled = array.fill_null(0 if kind == "number" else False)
        return Values(kind, np.asarray(filled), np.asarray(array.is_null()))
    if types.is_timestamp(dtype):
        return Values("datetime", array.to_numpy(zero_copy_only=False), None, dtype.tz)
    if types.is_date(dtype):
        return Values("date", array.to_numpy(zero_copy_only=False))
    if types.is_time(dtype):
        ticks = array.cast(pa.time64("ns")).cast(pa.int64())
        return read_arrow(ticks.cast(pa.duration("ns")))
    if types.is_dictionary(dtype):
        return _read_arrow_dictionary(array, declared=True)
    if len(array) > FEW_ROWS and dtype in (pa.string(), pa.large_string(), pa.string_view()):
        return _read_arrow_dictionary(array.dictionary_encode(), declared=False)
    return read_objects(array.to_pylist())


def _read_arrow_dictionary(array: Any, declared: bool) -> Labels:
    import pyarrow as pa

    if len(array) <= FEW_ROWS:
        return number_objects(array.to_pylist(), declared)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()  # each chunk may have its own dictionary
    codes, levels = array.indices.cast(pa.int32()), array.dictionary
    codes = codes.fill_null(-1) if codes.null_count else codes
    if levels.type == pa.string_view():  # which has no take
        levels = levels.cast(pa.large_string())
    return read_dictionary(
        codes.to_numpy(), len(levels), lambda keys: levels.take(keys).to_pylist(), declared
    )

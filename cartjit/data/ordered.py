"""Ordered columns as floats, with no two distinct values merged."""

from __future__ import annotations

import numpy as np

from cartjit.data.cells import (
    EXACT_INTEGERS,
    CellError,
    Cells,
    Labels,
    Values,
    kind_of,
    read_objects,
)

_TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_TICKS_PER_SECOND |= {"ps": 10**12, "fs": 10**15, "as": 10**18}


def float_type(dtype: np.dtype) -> type[np.floating]:
    """Return float32 if it holds every value of the dtype, and float64 otherwise."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def may_round(dtype: np.dtype) -> bool:
    """Return whether the dtype has values that float64 lacks."""
    return dtype.itemsize > 8 if dtype.kind == "f" else dtype.itemsize == 8 or dtype.kind == "O"


def to_values(cells: Cells) -> Values | None:
    """Return a column as ordered values, or None if it holds text. Kind "missing" has no value."""
    if isinstance(cells, Values):
        return cells
    if any(kind_of(label) in ("text", "unknown") for label in cells.labels):
        return None
    labels = read_objects(cells.labels)
    if isinstance(labels, Labels):
        return Values("missing", np.full(len(cells.codes), np.nan, np.float32))
    places = np.empty(len(cells.codes))
    cells.spread(np.arange(len(cells.keys)), places)
    missing = np.isnan(places)
    rows = np.where(missing, 0, places).astype(np.intp)
    if labels.missing is not None:
        missing |= labels.missing[rows]
    return labels._replace(values=labels.values[rows], missing=missing)


def write_values(cells: Values, out: np.ndarray) -> bool:
    """Write a column into the float array `out`. Return whether values may have merged."""
    values = cells.values
    if values.dtype.kind in "Mm":
        is_coarse = _write_seconds(values, out)
    elif may_round(values.dtype):
        is_coarse = _write_wide(values, out)
    else:
        out[:] = values
        is_coarse = False
    if cells.missing is not None:
        out[cells.missing] = np.nan
    return is_coarse


def refuse_merged(cells: Values, floats: np.ndarray) -> None:
    """Refuse two distinct values that have the same float."""
    present = ~np.isnan(floats)
    # Rounding keeps the order, so the two sorted arrays line up.
    exact, rounded = np.sort(cells.values[present]), np.sort(floats[present])
    merged = np.flatnonzero((rounded[1:] == rounded[:-1]) & (exact[1:] != exact[:-1]))
    if merged.size:
        fix = (
            "Subtract an offset, round it, or list it in categorical_features."
            if cells.kind == "number"
            else "Round it to a coarser unit, or subtract a starting time."
        )
        first, second = exact[merged[0] : merged[0] + 2]
        raise CellError(
            ValueError, f"holds {first!s} and {second!s}, which would merge as float64. {fix}"
        )


def _write_wide(values: np.ndarray, out: np.ndarray) -> bool:
    if values.dtype.kind in "iu":
        out[:] = values
        return _largest(values) > EXACT_INTEGERS
    try:
        with np.errstate(over="raise"):
            out[:] = values
    except (OverflowError, FloatingPointError):
        raise CellError(ValueError, "holds a number too large for float64. Rescale it.") from None
    return True


def _write_seconds(times: np.ndarray, out: np.ndarray) -> bool:
    """Write the float nearest to each time in seconds, which is the same in every unit."""
    unit = np.datetime_data(times.dtype)[0]
    per_second = _TICKS_PER_SECOND.get(unit, 1)
    plain = f"{times.dtype.kind}8[{unit if per_second > 1 else 's'}]"
    ticks = times.astype(plain, copy=False).view(np.int64)
    largest, missing = _largest(ticks), None
    if largest == 2**63:  # NaT is the lowest int64
        missing = np.isnat(times)
        ticks = np.where(missing, 0, ticks)
        largest = _largest(ticks)
    np.divide(ticks, per_second, out=out)
    if largest > EXACT_INTEGERS:
        # Such ticks were rounded before the division. Whole seconds and their fraction are not.
        whole = ticks // per_second
        fraction = (ticks - whole * per_second) / per_second
        np.add(whole, fraction, out=out, where=np.abs(ticks) > EXACT_INTEGERS)
    if missing is not None:
        out[missing] = np.nan
    return largest > EXACT_INTEGERS // 2  # below this, floats lie closer together than ticks


def _largest(integers: np.ndarray) -> int:
    return max(-int(integers.min(initial=0)), int(integers.max(initial=0)))

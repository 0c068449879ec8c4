"""The two forms that every library's columns are read into, and NumPy's way into them."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

EXACT_INTEGERS = 2**53  # float64 holds every integer up to here

_LONGEST = dt.timedelta(microseconds=2**63 - 1)  # past this, NumPy wraps around in silence
_KIND_OF_DTYPE = {"b": "boolean", "i": "number", "u": "number", "f": "number", "m": "duration"}


class Values(NamedTuple):
    """An ordered column, still exact. NaN and NaT are missing whatever `missing` says."""

    kind: str
    values: np.ndarray  # real numbers, datetime64, timedelta64, or objects that are numbers
    missing: np.ndarray | None = None
    time_zone: str | None = None


class Labels(NamedTuple):
    """A column of codes into a dictionary, as its library numbered them."""

    codes: np.ndarray  # integers, and -1 where missing
    keys: np.ndarray  # the codes that occur
    labels: list[Any]  # what each key stands for; labels may repeat or be missing values
    declared: bool = False  # whether the dtype is categorical, as opposed to text

    def spread(self, by_key: Any, out: np.ndarray) -> None:
        """Give each row of the float array `out` its key's entry in `by_key`, or NaN."""
        by_code = np.full(self.keys.max(initial=-1) + 2, np.nan, out.dtype)
        by_code[self.keys] = by_key
        by_code.take(self.codes, out=out, mode="wrap")


Cells = Values | Labels


class CellError(Exception):
    """A fault in a column, worded to follow the column's name, which only its caller knows."""

    def __init__(self, cls: type[Exception], fault: str) -> None:
        self.cls, self.fault = cls, fault

    def about(self, subject: str) -> Exception:
        """Return the error to show the user."""
        return self.cls(f"{subject} {self.fault}")


def read_array(array: np.ndarray) -> Cells:
    """Read a 1-D array of any dtype, masked or not."""
    missing = None
    if type(array) is not np.ndarray:
        missing = np.ma.getmaskarray(array) if np.ma.is_masked(array) else None
        array = np.asarray(array)
    letter = array.dtype.kind
    if letter in _KIND_OF_DTYPE:
        return Values(_KIND_OF_DTYPE[letter], array, missing)
    if letter == "M":
        is_date = np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D")
        return Values("date" if is_date else "datetime", array, missing)
    if letter == "c":
        raise CellError(
            ValueError, "holds complex numbers. Complex data not supported: pass real ones."
        )
    return read_objects((array if missing is None else np.ma.array(array, mask=missing)).tolist())


def read_objects(objects: list[Any]) -> Cells:
    """Read Python objects: as labels if any is text, else as values of one kind."""
    types = set(map(type, objects))
    kinds = set(map(_kind_of_type, types))
    if "unknown" in kinds:
        row = next(i for i, cell in enumerate(objects) if kind_of(cell) == "unknown")
        raise CellError(
            TypeError,
            f"holds an object of type {type(objects[row]).__name__} in row {row}. Each cell of the "
            "argument must be a string, a real number, a date, a duration or a missing value.",
        )
    if "text" in kinds or kinds <= {"missing"}:
        return number_objects(objects)
    if types <= {float, int, type(None)}:
        floats = _small_floats(objects)
        if floats is not None:
            return Values("number", floats)
    return _order_objects(objects)


def read_dictionary(
    codes: np.ndarray, size: int, look_up: Callable[[np.ndarray], list[Any]], declared: bool
) -> Labels:
    """Read codes from -1 to `size` - 1, and look up the labels of only those that occur."""
    occurs = np.zeros(size + 1, bool)
    occurs[codes.astype(np.intp)] = True
    keys = occurs[:size].nonzero()[0]
    return Labels(codes, keys, look_up(keys), declared)


def kind_of(cell: Any) -> str:
    """Return a column kind, "text", "missing" or "unknown", going by an object's type."""
    return _kind_of_type(cell.__class__)


@lru_cache
def _kind_of_type(cls: type) -> str:
    if cls.__name__ in ("NoneType", "NAType", "NaTType", "MaskedConstant"):
        return "missing"
    for kind, bases in (
        ("text", (str, bytes)),
        ("boolean", (bool, np.bool_)),
        ("duration", (dt.timedelta, dt.time, np.timedelta64)),  # timedelta64 is also an integer
        ("number", (Real, Decimal)),
        ("datetime", (dt.datetime, np.datetime64)),
        ("date", dt.date),
    ):
        if issubclass(cls, bases):
            return kind
    return "unknown"


def is_missing(cell: Any) -> bool:
    """Return whether an object is None, NaN, NaT or a library's own missing value."""
    return kind_of(cell) == "missing" or bool(cell != cell)


def to_numpy_time(cell: Any) -> Any:
    """Convert an instant to UTC, and a time of day to the time since midnight."""
    if hasattr(cell, "to_numpy"):  # pandas' scalars, which have nanoseconds
        return cell.to_numpy()
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date.min, cell, tzinfo=None) - dt.datetime.min
    if isinstance(cell, dt.timedelta) and abs(cell) > _LONGEST:
        raise CellError(ValueError, f"holds a duration of {cell}, which is too long. Clip it.")
    if isinstance(cell, dt.timedelta | np.timedelta64):
        return np.timedelta64(cell)
    if getattr(cell, "tzinfo", None) is not None:
        return np.datetime64(cell.replace(tzinfo=None)) - np.timedelta64(cell.utcoffset())
    return np.datetime64(cell)


def number_objects(objects: list[Any], declared: bool = False) -> Labels:
    """Give each distinct object a code."""
    labels = list(dict.fromkeys(objects))
    code_of = {label: code for code, label in enumerate(labels)}
    codes = np.fromiter(map(code_of.__getitem__, objects), np.intp, len(objects))
    return Labels(codes, np.arange(len(labels)), labels, declared)


def _small_floats(numbers: list[Any]) -> np.ndarray | None:
    """Convert floats, integers and None in one step, unless an integer might be rounded."""
    try:
        floats = np.array(numbers, np.float64)
    except OverflowError:
        return None
    return None if (np.abs(floats) >= EXACT_INTEGERS).any() else floats


def _in_one_unit(times: list[Any]) -> np.ndarray:
    """Put NumPy times in the finest of their units, where a far one would wrap around."""
    exact = np.array(times)
    days = f"{exact.dtype.kind}8[D]"
    wrapped = np.flatnonzero(exact.astype(days) != np.array(times, days))
    if wrapped.size:
        fault = f"holds {times[wrapped[0]]} beside times in a unit too fine to reach it."
        raise CellError(ValueError, f"{fault} Round them to microseconds.")
    return exact


def _order_objects(objects: list[Any]) -> Cells:
    missing = np.fromiter(map(is_missing, objects), bool, len(objects))
    present = [cell for cell, absent in zip(objects, missing, strict=True) if not absent]
    if not present:
        return number_objects([None] * len(objects))
    kinds = set(map(_kind_of_type, set(map(type, present))))
    if len(kinds) > 1 and kinds not in ({"boolean", "number"}, {"date", "datetime"}):
        raise CellError(
            TypeError, f"mixes {' and '.join(sorted(kinds))} values. Convert it to one kind."
        )
    kind = max(kinds)  # the more general of either pair
    if kind in ("boolean", "number"):
        # NumPy's scalars would round a Python integer before comparing with it.
        exact = np.array([c.item() if isinstance(c, np.generic) else c for c in present], object)
    else:
        exact = _in_one_unit([to_numpy_time(cell) for cell in present])
    values = np.zeros(len(objects), exact.dtype)
    values[~missing] = exact
    zone = getattr(present[0], "tzinfo", None) if kind == "datetime" else None
    return Values(kind, values, missing, None if zone is None else str(zone))

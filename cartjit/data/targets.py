"""Targets, weights and groups as checked float64 vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cartjit.cpu.threads import Team
from cartjit.data import categories, ordered
from cartjit.data.cells import CellError, Cells, read_array
from cartjit.data.tables import open_table, read_series, to_array

LARGEST = 1e150  # squares, and products of two such numbers, stay finite
_CHECK_COST = 0.1  # nanoseconds a value, set low since a pool must be started for it


def read_target(y: Any, n_rows: int, n_jobs: int | None = 1) -> np.ndarray:
    """Read one finite number for each row.

    Parameters
    ----------
    y : array, list, series or table of one column
    n_rows : int
    n_jobs : int or None
        Threads that check the values.

    Returns
    -------
    ndarray
        Contiguous float64. It is y itself if y is already so.

    Examples
    --------
    >>> read_target([[1], [True], [2.5]], 3).tolist()
    [1.0, 1.0, 2.5]
    """
    if y is None:
        raise ValueError("A regression tree requires y to be passed, but the target y is None.")
    target = _read_vector(y, n_rows, "y", _to_floats)
    _check_range(target, -LARGEST, "y", n_jobs)
    return target


def read_weights(sample_weight: Any, n_rows: int, n_jobs: int | None = 1) -> np.ndarray | None:
    """Read one finite, non-negative weight for each row, not all of them zero.

    Parameters
    ----------
    sample_weight : None, number, array, list, series or table of one column
    n_rows : int
    n_jobs : int or None
        Threads that check the values.

    Returns
    -------
    ndarray or None
        Contiguous float64. It is `sample_weight` itself if that is already so.

    Examples
    --------
    >>> read_weights(2, 3).tolist()
    [2.0, 2.0, 2.0]
    """
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight) or getattr(sample_weight, "shape", None) == ():
        sample_weight = np.full(n_rows, sample_weight)
    weights = _read_vector(sample_weight, n_rows, "sample_weight", _to_floats)
    if _check_range(weights, 0.0, "sample_weight", n_jobs) == 0:
        raise ValueError("sample_weight is zero in every row. Give some row a positive weight.")
    return weights


def read_groups(groups: Any, n_rows: int) -> np.ndarray:
    """Read a label of any type for each row, and return its rank among them, or NaN.

    Examples
    --------
    >>> read_groups(["b", "a", None, "b"], 4).tolist()
    [1.0, 0.0, nan, 1.0]
    """
    return _read_vector(groups, n_rows, "groups", _to_ranks)


def _read_vector(
    data: Any, n_rows: int, argument: str, convert: Callable[[Cells], np.ndarray]
) -> np.ndarray:
    try:
        vector = convert(_read_column(data, argument))
    except CellError as error:
        raise error.about(argument) from None
    if len(vector) != n_rows:
        raise ValueError(f"{argument} has {len(vector)} rows, but X has {n_rows}.")
    return vector


def _read_column(data: Any, argument: str) -> Cells:
    if not isinstance(data, np.ndarray) and (cells := read_series(data)) is not None:
        return cells
    if len(getattr(data, "shape", ())) != 2:
        data = to_array(data, argument)
        if data.ndim == 1:
            return read_array(data)
        if data.ndim != 2:
            raise ValueError(f"{argument} must have one number a row, not shape {data.shape}.")
    if data.shape[1] != 1:
        raise ValueError(
            f"{argument} has {data.shape[1]} columns, but several outputs are not supported. "
            "Pass one column."
        )
    return open_table(data, argument).column(0)


def _to_floats(cells: Cells) -> np.ndarray:
    values = ordered.to_values(cells)
    if values is None or values.kind not in ("number", "boolean", "missing"):
        kind = "text" if values is None else values.kind
        raise CellError(TypeError, f"holds {kind} values. Convert it to numbers.")
    vector = values.values
    is_ready = vector.dtype == np.float64 and vector.flags.c_contiguous and vector.flags.aligned
    if not is_ready or values.missing is not None:
        vector = np.empty(len(vector))
        ordered.write_values(values, vector)
    return vector


def _to_ranks(cells: Cells) -> np.ndarray:
    labels = categories.to_labels(cells)
    ranks = np.empty(len(labels.codes))
    categories.write_codes(labels, categories.find_levels(labels), ranks)
    return ranks


def _check_range(vector: np.ndarray, lowest: float, argument: str, n_jobs: int | None) -> float:
    """Return the largest entry, or raise ValueError naming the first that is out of range."""
    extremes: list[tuple[float, float]] = []
    with Team(n_jobs) as team:
        cost = len(vector) * _CHECK_COST
        parts = [vector[part] for part in team.ranges(len(vector), cost)]
        team.each(lambda part: extremes.append((part.min(), part.max())), parts, cost)
    if all(lowest <= low and high <= LARGEST for low, high in extremes):  # false if there is a NaN
        return max(high for _, high in extremes)
    row = np.argmin((lowest <= vector) & (vector <= LARGEST))
    if np.isnan(vector[row]):
        raise ValueError(f"{argument} is missing (NaN) in row {row}. Drop or fill such rows.")
    raise ValueError(
        f"{argument} is {vector[row]} in row {row}, but must be finite and between {lowest:g} "
        f"and {LARGEST:g}. Correct or drop such rows."
    )

"""One row, in any of the forms in which it comes out of a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from cartjit.data.cells import kind_of
from cartjit.data.schema import Column, Schema
from cartjit.data.tables import column_names, listing


def as_table(row: Any, schema: Schema) -> Any:
    """Return a row in a form that `predict` takes."""
    if isinstance(row, np.ndarray | np.void) and row.dtype.names:
        return np.reshape(row, -1)
    if len(getattr(row, "shape", ())) > 1:
        return row
    cells = _cells(row, schema)
    if cells and all(
        isinstance(cell, list | tuple | np.ndarray) and np.ndim(cell) for cell in cells
    ):
        return cells  # a list of rows
    table = np.empty((1, len(cells)), object)
    for feature, cell in enumerate(cells):
        table[0, feature] = cell
    for feature, column in enumerate(schema.columns[: len(cells)]):
        table[0, feature] = _plain_cell(cells[feature], column)
    return table


def _cells(row: Any, schema: Schema) -> list[Any]:
    row = row._asdict() if hasattr(row, "_asdict") else row
    if not hasattr(row, "items"):
        return list(row) if np.iterable(row) and not isinstance(row, str | bytes) else [row]
    keys, cells = [key for key, _ in row.items()], [cell for _, cell in row.items()]
    by_name = dict(zip(column_names(keys) or (), cells, strict=False))
    names = list(map(schema.name, range(schema.n_features)))
    absent = [name for name in names if name not in by_name]
    # A tree on an array has only the names that it prints, such as x0.
    if not by_name or (absent and schema.names is None):
        return cells
    if absent:
        raise ValueError(f"row lacks {listing(absent)}. Give None for a missing value.")
    return [by_name[name] for name in names]


def _plain_cell(cell: Any, column: Column) -> Any:
    """Convert what pandas takes out of a column of periods or intervals, as that column was."""
    if kind_of(cell) != "unknown":
        return cell
    if column.kind == "category" and str(cell) in column.codes:
        return str(cell)
    return getattr(cell, "start_time", cell)

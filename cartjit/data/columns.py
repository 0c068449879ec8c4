"""A table's columns, matched with those that `categorical_features` lists or training had."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from cartjit.data.schema import Schema
from cartjit.data.tables import Table, listing


def listed_columns(choice: Any, table: Table) -> set[int] | None:
    """Return the columns that `categorical_features` lists, or None if dtypes decide."""
    if choice is None:
        return set()
    if isinstance(choice, str) and choice == "from_dtype":
        return None
    is_list = isinstance(choice, Iterable) and not isinstance(choice, str | bytes | dict)
    items = list(choice) if is_list else [None]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != table.n_features:
            raise ValueError(
                f"categorical_features is a mask of {len(items)} entries, but X has "
                f"{table.n_features} columns."
            )
        return {feature for feature, is_listed in enumerate(items) if is_listed}
    if all(isinstance(item, Integral) and not isinstance(item, bool) for item in items):
        return _listed_indices(items, table)
    if all(isinstance(item, str) for item in items):
        return _listed_names(items, table)
    raise TypeError(
        'categorical_features must be "from_dtype", None, or a list of column indices, of column '
        f"names or of booleans, not {choice!r}."
    )


def _listed_indices(indices: list[Any], table: Table) -> set[int]:
    for index in indices:
        if not 0 <= index < table.n_features:
            raise ValueError(
                f"categorical_features lists column {index}, but those of X are numbered 0 to "
                f"{table.n_features - 1}."
            )
    return set(map(int, indices))


def _listed_names(names: list[Any], table: Table) -> set[int]:
    if table.names is None:
        raise ValueError("categorical_features lists names, but X has none. List column indices.")
    index_of = {name: index for index, name in enumerate(table.names)}
    if unknown := [str(name) for name in names if name not in index_of]:
        raise ValueError(
            f"categorical_features lists {listing(unknown)}, but the columns of X are "
            f"{listing(table.names)}."
        )
    return {index_of[name] for name in names}


def check_same_columns(table: Table, schema: Schema) -> None:
    given, known = table.names, schema.names
    if given is not None and known is not None and given != known:
        given_set, known_set = set(given), set(known)
        faults = []
        if missing := [name for name in known if name not in given_set]:
            faults.append(f"lacks {listing(missing)}")
        if extra := [name for name in given if name not in known_set]:
            faults.append(f"also has {listing(extra)}")
        if not faults:
            moved = [name for name, other in zip(given, known, strict=True) if name != other]
            faults.append(f"has {listing(moved)} in another order")
        raise ValueError(
            f"X must have the columns of training, in their order, but it {' and '.join(faults)}. "
            f"Select {listing(known)}."
        )
    if table.n_features != schema.n_features:
        raise ValueError(
            f"X has {table.n_features} features, but cartjit is expecting {schema.n_features} "
            "features as input, as in training."
        )

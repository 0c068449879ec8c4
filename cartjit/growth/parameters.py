"""Checking the growth parameters, which have scikit-learn's names and meanings."""

from __future__ import annotations

import math
import secrets
from numbers import Integral, Real
from typing import Any

import numpy as np

from cartjit.growth.best_first import UNLIMITED

SPLITTERS = ("best", "sorted", "screened", "hist")
_DEEPEST = 2**31 - 1


def _is_whole(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def _is_fraction(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and 0 < float(value) <= 1


def _refuse(name: str, value: Any, allowed: str) -> ValueError:
    return ValueError(f"{name} must be {allowed}, not {value!r}.")


def check_splitter(splitter: Any) -> str:
    if not isinstance(splitter, str) or splitter not in SPLITTERS:
        raise _refuse("splitter", splitter, "one of " + ", ".join(map(repr, SPLITTERS)))
    return splitter


def check_whole(name: str, value: Any, least: int, most: int) -> int:
    if not (_is_whole(value) and least <= value <= most):
        raise _refuse(name, value, f"an integer from {least} to {most}")
    return int(value)


def _check_cap(name: str, value: Any, least: int, unlimited: int) -> int:
    if value is None:
        return unlimited
    if not (_is_whole(value) and value >= least):
        raise _refuse(name, value, f"None or an integer of at least {least}")
    return min(int(value), unlimited)


def check_max_depth(value: Any) -> int:
    return _check_cap("max_depth", value, 1, _DEEPEST)


def check_max_leaves(value: Any) -> int:
    return _check_cap("max_leaf_nodes", value, 2, UNLIMITED)


def check_row_count(name: str, value: Any, least: int, n_rows: int) -> int:
    """Resolve a number of rows, or a share of them."""
    if _is_whole(value) and value >= least:
        return min(int(value), n_rows + 1)
    if _is_fraction(value):
        return max(least, math.ceil(value * n_rows))
    raise _refuse(name, value, f"an integer of at least {least}, or a fraction in (0, 1]")


def check_real(name: str, value: Any, most: float) -> float:
    if not ((type(value) is float or isinstance(value, Real)) and 0 <= float(value) <= most):
        raise _refuse(name, value, f"a number from 0 to {most}")
    return float(value)


def check_max_features(value: Any, n_features: int) -> int:
    if value is None:
        return n_features
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return max(1, int(math.sqrt(n_features) if value == "sqrt" else math.log2(n_features)))
    if _is_whole(value) and value >= 1:
        return min(int(value), n_features)
    if _is_fraction(value):
        return max(1, int(value * n_features))
    allowed = "None, 'sqrt', 'log2', a positive integer or a fraction in (0, 1]"
    raise _refuse("max_features", value, allowed)


def choose_seed(random_state: Any, is_needed: bool) -> int | None:
    """Return the tree's seed: the one given, one drawn from a generator, or a new one."""
    if random_state is None:
        return secrets.randbits(64) if is_needed else None
    if _is_whole(random_state) and 0 <= random_state < 2**64:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    allowed = "None, an integer from 0 to 2**64 - 1, a RandomState or a Generator"
    raise _refuse("random_state", random_state, allowed)

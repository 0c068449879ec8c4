"""Features that are checked and binned once, to grow many trees on."""

from __future__ import annotations

import math
import os
import threading
from typing import Any

import numpy as np

from cartjit.cpu.binning import Bins
from cartjit.cpu.jit import kernel
from cartjit.cpu.matrix import Matrix, read_only, view_matrix
from cartjit.cpu.threads import Team
from cartjit.data.bins import Binner
from cartjit.data.features import read_features
from cartjit.data.schema import Schema
from cartjit.data.targets import read_weights
from cartjit.growth.parameters import check_whole

MOST_BINS = 2**16 - 1  # with the missing values' bin, codes of ordered columns fit 16 bits


class Dataset:
    """An immutable table of features, which threads may share.

    Parameters
    ----------
    X : array, list of rows or data frame
    categorical_features : "from_dtype", None, or column indices, names or a boolean mask
        "from_dtype" takes category, enum and text columns.
    max_bins : int
        The most bins of an ordered column. Exact trees do not depend on it.
    sample_weight : array-like, optional
        Weights that place the bins, and that trees use unless given others. A row of zero
        weight is absent from the dataset.
    copy : bool
        If False, X may be used in place, and must then not change. A read-only memory map of
        floats is never copied.
    n_jobs : int, optional
        Threads that convert a data frame. Bins are made by the first tree that needs them.

    Examples
    --------
    >>> data = Dataset([[0.5, "a"], [1.5, "b"], [None, "a"]])
    >>> data.n_rows, data.n_features, data.schema.columns[1].levels
    (3, 2, ('a', 'b'))
    """

    def __init__(
        self,
        X: Any,
        categorical_features: Any = "from_dtype",
        max_bins: int = 255,
        *,
        sample_weight: Any = None,
        copy: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        max_bins = check_whole("max_bins", max_bins, 2, MOST_BINS)
        cells, schema = read_features(X, categorical_features, copy, n_jobs)
        self._hold(cells, schema, max_bins, read_weights(sample_weight, len(cells), n_jobs))

    def _hold(
        self, cells: np.ndarray, schema: Schema, max_bins: int, weights: np.ndarray | None
    ) -> None:
        if not schema.is_numeric:  # then the cells are ours, and kernels trust their codes
            cells.setflags(write=False)
        self._cells, self._matrix = cells, view_matrix(cells)
        self._schema, self._max_bins = schema, max_bins
        self._weights = None if weights is None else read_only(weights.copy())
        self._bins: dict[int, Bins] = {}
        # One lock for each process, since a fork may copy a lock that another thread holds.
        self._locks: dict[int, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._cells, self._schema, self._max_bins, self._weights)

    @property
    def n_rows(self) -> int:
        return len(self._cells)

    @property
    def n_features(self) -> int:
        return self._schema.n_features

    @property
    def max_bins(self) -> int:
        return self._max_bins

    @property
    def schema(self) -> Schema:
        """The columns' names, kinds and levels."""
        return self._schema

    @property
    def matrix(self) -> Matrix:
        """The cells, as kernels read them."""
        return self._matrix

    def __repr__(self) -> str:
        return f"<Dataset of {self.n_rows} rows and {self.n_features} features>"

    def bins(self, team: Team) -> Bins:
        """Return the bins and codes, which the first caller's team makes."""
        return self._bins_up_to(self._max_bins, team)

    def finer_bins(self, team: Team) -> Bins:
        """Return bins that are fine enough to screen pure noise.

        There, the slack in a bin's bound is about sqrt(rows) / bins standard errors.
        """
        max_bins = min(max(self._max_bins, 2 * math.isqrt(self.n_rows)), MOST_BINS)
        if max_bins not in self._bins:
            self._bins.clear()  # one tree never holds both; a later one makes the others again
        return self._bins_up_to(max_bins, team)

    def _bins_up_to(self, max_bins: int, team: Team) -> Bins:
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            bins = self._bins.get(max_bins)
            if bins is None:
                rows = self.present_rows(None, self._weights, team)
                levels = self._schema.level_counts
                binner = Binner(self._matrix, self.n_rows, rows, levels, max_bins, team)
                bins = self._bins[max_bins] = binner.make_bins(self._weights)
        return bins

    def resolve_weights(self, sample_weight: Any, n_jobs: int | None = 1) -> np.ndarray | None:
        """Return the checked weights of a tree: those given, or else the dataset's own."""
        if sample_weight is None:
            return self._weights
        weights = read_weights(sample_weight, self.n_rows, n_jobs)
        if weights is not None and self._weights is not None:
            revived = np.flatnonzero((weights > 0) & (self._weights == 0))
            if len(revived):
                raise ValueError(
                    f"sample_weight is positive in row {revived[0]}, which the Dataset's own "
                    "weights made absent. Give it zero weight, or build the Dataset with it."
                )
        return weights

    def present_rows(
        self, selection: np.ndarray | None, weights: np.ndarray | None, team: Team
    ) -> np.ndarray:
        """Return a new array of the selected rows, by default all, that have some weight."""
        if selection is None:
            rows = np.empty(self.n_rows, np.uint32)
            parts = team.ranges(len(rows), len(rows))
            team.each(lambda part: _count_from(part.start, rows[part]), parts, len(rows))
        else:
            rows = selection.copy()
        if weights is not None and weights.min() == 0:
            rows = rows[(weights > 0)[rows]]
        if len(rows) == 0:
            raise ValueError("sample_weight is zero in every row that rows selects.")
        return rows


def _restore(cells: np.ndarray, *rest: Any) -> Dataset:
    data = Dataset.__new__(Dataset)
    data._hold(np.require(cells, requirements=["A", "O"]), *rest)
    return data


@kernel
def _count_from(first: int, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        rows[i] = first + i

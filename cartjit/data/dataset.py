"""Features that are checked and binned once, to grow many trees on."""

from __future__ import annotations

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
        self._max_bins = check_whole("max_bins", max_bins, 2, MOST_BINS)
        cells, self._schema = read_features(X, categorical_features, copy, n_jobs)
        self._n_rows, self._matrix = len(cells), view_matrix(cells)
        weights = read_weights(sample_weight, self._n_rows, n_jobs)
        self._weights = None if weights is None else read_only(weights.copy())
        self._bins: Bins | None = None
        # One lock for each process, since a fork may copy a lock that another thread holds.
        self._locks: dict[int, threading.Lock] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_bins": None, "_locks": {}}

    @property
    def n_rows(self) -> int:
        return self._n_rows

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
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self._bins is None:
                rows = self.present_rows(None, self._weights, team)
                levels = self._schema.level_counts
                binner = Binner(self._matrix, self.n_rows, rows, levels, self._max_bins, team)
                self._bins = binner.make_bins(self._weights)
        return self._bins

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


@kernel
def _count_from(first: int, rows: np.ndarray) -> None:
    for i in range(len(rows)):
        rows[i] = first + i

"""What the estimators of one tree share: growing it from their parameters, and using it."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from cartjit import Dataset, Growth, Tree, grow

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from sklearn.utils import Tags

_GROWTH_PARAMETERS = (
    "splitter",
    "max_depth",
    "min_samples_split",
    "min_samples_leaf",
    "min_weight_fraction_leaf",
    "max_features",
    "max_leaf_nodes",
    "min_impurity_decrease",
    "random_state",
    "n_jobs",
    "verbose",
)


class TreeEstimator(RegressorMixin, BaseEstimator):
    """A regressor whose `fit` leaves one tree in `tree_`."""

    tree_: Tree
    max_features_: int

    def _read_data(self, X: Any, y: Any, sample_weight: Any) -> Dataset:
        if self.criterion != "squared_error":
            raise ValueError(f'criterion must be "squared_error", not {self.criterion!r}.')
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(f"{message} Predictions are 1d.", DataConversionWarning, stacklevel=3)
        return Dataset(
            X,
            categorical_features=self.categorical_features,
            max_bins=self.max_bins,
            sample_weight=sample_weight,
            copy=False,
            n_jobs=self.n_jobs,
        )

    def _grow(self, data: Dataset, y: Any, **changes: Any) -> Growth:
        parameters = {name: getattr(self, name) for name in _GROWTH_PARAMETERS}
        return grow(data, y, **parameters | changes)

    def predict(self, X: Any) -> np.ndarray:
        """Return the value of each row's leaf."""
        return self._fitted_tree().predict(X, self.n_jobs)

    def apply(self, X: Any) -> np.ndarray:
        """Return the node number of each row's leaf."""
        return self._fitted_tree().apply(X, self.n_jobs)

    def decision_path(self, X: Any) -> csr_matrix:
        """Return a sparse matrix of rows by nodes, with 1 where the row passes through the node."""
        return self._fitted_tree().decision_path(X, self.n_jobs)

    def get_depth(self) -> int:
        """Return the most splits between the root and a leaf."""
        return self._fitted_tree().max_depth

    def get_n_leaves(self) -> int:
        """Return the number of leaves."""
        return self._fitted_tree().n_leaves

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in squared error."""
        return self._fitted_tree().feature_importances()

    @property
    def n_features_in_(self) -> int:
        """The number of columns in training."""
        return self._fitted_tree().schema.n_features

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns in training. Absent if they had none."""
        names = self._fitted_tree().schema.names
        if names is None:
            raise AttributeError("feature_names_in_ is absent: X had no column names in training.")
        return np.array(names, object)

    @property
    def n_outputs_(self) -> int:
        """The number of targets."""
        return self._fitted_tree().value.shape[1]

    def _fitted_tree(self) -> Tree:
        # check_is_fitted would take longer than predicting a row does.
        try:
            return self.tree_
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(f"This {name} is not fitted yet. Call fit first.") from None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

"""The scikit-learn estimator for one regression tree."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from cartjit import Dataset, Tree, grow

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix
    from sklearn.utils import Tags


class CARTRegressor(RegressorMixin, BaseEstimator):
    """An exact CART regression tree, with the interface of ``DecisionTreeRegressor``.

    It takes arrays and pandas, polars or pyarrow tables as they are, with missing values,
    categories and dates.

    Parameters
    ----------
    criterion : {"squared_error"}, default="squared_error"
        What a split lowers.
    splitter : {"best", "sorted", "screened", "hist"}, default="best"
        How splits are searched. The first three are exact and give the same tree; "best" is the
        fastest of them. "hist" tries only the edges of bins.
    max_depth : int, optional
        The most splits between the root and a leaf.
    min_samples_split : int or float, default=2
        The fewest rows in a node that is split. A float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows in a leaf. A float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The smallest share of the total weight in a leaf.
    max_features : int, float or {"sqrt", "log2"}, optional
        How many features each node draws at random. A float is a share of them.
    max_leaf_nodes : int, optional
        Grow best-first, up to this many leaves.
    min_impurity_decrease : float, default=0.0
        The smallest gain of a split: its fall in squared error over the total weight.
    random_state : int or RandomState, optional
        Seeds the draw of features and the order of tied ones. Without it, the first wins a tie.
    categorical_features : "from_dtype", None or array-like, default="from_dtype"
        The categorical columns, as indices, names or a boolean mask. "from_dtype" takes category,
        enum and text columns.
    max_bins : int, default=255
        The most bins of an ordered feature. It changes the tree only for "hist".
    n_jobs : int, optional
        The number of threads; by default, every core that the process may use. It never changes
        the tree.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    tree_ : Tree
        The fitted tree.
    max_features_ : int
        The number of features that each node draws.

    Examples
    --------
    >>> X = [[1.0, "red"], [2.0, "blue"], [3.0, "red"], [None, "blue"]]
    >>> model = CARTRegressor(max_depth=1).fit(X, [10, 20, 12, 22])
    >>> model.predict([[2.5, "red"], [2.5, "blue"]]).tolist()
    [11.0, 21.0]
    """

    tree_: Tree
    max_features_: int

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        random_state: Any = None,
        categorical_features: Any = "from_dtype",
        max_bins: int = 255,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.min_impurity_decrease = min_impurity_decrease
        self.random_state = random_state
        self.categorical_features = categorical_features
        self.max_bins = max_bins
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. If that fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        X : array, list of rows or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,) or float, optional
            A row of zero weight is absent.

        Returns
        -------
        self
        """
        if self.criterion != "squared_error":
            raise ValueError(f'criterion must be "squared_error", not {self.criterion!r}.')
        if getattr(y, "shape", ())[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected."
            warnings.warn(f"{message} Predictions are 1d.", DataConversionWarning, stacklevel=2)
        data = Dataset(
            X,
            categorical_features=self.categorical_features,
            max_bins=self.max_bins,
            sample_weight=sample_weight,
            copy=False,
            n_jobs=self.n_jobs,
        )
        growth = grow(
            data,
            y,
            splitter=self.splitter,
            max_depth=self.max_depth,
            min_samples_split=self.min_samples_split,
            min_samples_leaf=self.min_samples_leaf,
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            max_features=self.max_features,
            max_leaf_nodes=self.max_leaf_nodes,
            min_impurity_decrease=self.min_impurity_decrease,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        # One step, which Ctrl-C cannot split. All other fitted attributes derive from the tree.
        self.__dict__.update(tree_=growth.tree, max_features_=growth.max_features)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the value of each row's leaf."""
        return self._fitted_tree().predict(X, self.n_jobs)

    def apply(self, X: Any) -> np.ndarray:
        """Return the node number of each row's leaf."""
        return self._fitted_tree().apply(X, self.n_jobs)

    def decision_path(self, X: Any) -> csr_matrix:
        """Return a sparse matrix of rows by nodes, with 1 where the row passes through the node."""
        return self._fitted_tree().decision_path(X)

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

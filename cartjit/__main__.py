"""``python -m cartjit``: print a small tree, then time the splitters beside scikit-learn."""

from functools import partial

import numpy as np

import cartjit
from cartjit.lab import make_data, time_interleaved

SPLITTERS = ("best", "sorted", "screened", "hist")
PEER = "scikit-learn"


def show_tree() -> None:
    """Fit and print a tree of scikit-learn's diabetes data."""
    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(scaled=False)
    X = np.rec.fromarrays(diabetes.data.T, names=diabetes.feature_names)
    print(f"Disease progression in {len(X)} diabetes patients (a first run compiles the kernels).")
    model = cartjit.CARTRegressor(max_depth=3, min_samples_leaf=20).fit(X, diabetes.target)
    print(f"\n{model.tree_.to_text()}")


def show_timings(n_rows: int = 200_000, depth: int = 10) -> None:
    """Time whole fits, with the leaves and error that show the work to be the same."""
    from sklearn.tree import DecisionTreeRegressor

    X, y = make_data(n_rows)
    print(f"\nFitting {n_rows:,} rows of {X.shape[1]} features to depth {depth}.\n", flush=True)
    models = {}
    for splitter in SPLITTERS:
        model = cartjit.CARTRegressor(splitter=splitter, max_depth=depth)
        models[f'splitter="{splitter}"'] = model.fit(X, y)  # Compiles off the clock.
    models[PEER] = DecisionTreeRegressor(max_depth=depth)
    timings = time_interleaved(
        {name: partial(model.fit, X, y) for name, model in models.items()},
        worth_repeating=lambda name, _: name != PEER,  # It takes seconds, which vary little.
    )
    print(f"{'':20}{'seconds':>9}{'speed-up':>10}{'leaves':>8}{'training MSE':>14}")
    for name, model in models.items():
        seconds = timings[name].seconds
        speed_up = timings[PEER].seconds / seconds
        error = np.mean((model.predict(X) - y) ** 2)
        print(f"{name:20}{seconds:9.3f}{speed_up:9.1f}x{model.get_n_leaves():8}{error:14.6f}")


if __name__ == "__main__":
    show_tree()
    show_timings()

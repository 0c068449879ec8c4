"""The progress bar of one tree."""

import numpy as np
import pytest
import tqdm.auto

import cartjit
from cartjit.cpu.sorted_backend import SortedBackend


@pytest.fixture
def bars(monkeypatch):
    """Each bar that is shown, with the steps that it was moved by."""
    made = []

    class Recording(tqdm.auto.tqdm):
        def __init__(self, **options):
            super().__init__(**options)
            self.steps = []
            made.append(self)

        def update(self, n):
            self.steps.append(n)
            super().update(n)

    monkeypatch.setattr(tqdm.auto, "tqdm", Recording)
    return made


def grow(**options):
    X = np.random.default_rng(0).normal(size=(600, 3))
    y = np.maximum(X.sum(axis=1), 0)  # some nodes are pure long before they are small
    return cartjit.grow(cartjit.Dataset(X, max_bins=16), y, n_jobs=3, **options).tree


@pytest.mark.parametrize(
    "limits", [{}, {"max_depth": 3}, {"max_leaf_nodes": 9}, {"min_impurity_decrease": 0.01}]
)
def test_the_bar_moves_only_forwards_and_ends_full(bars, any_tuning, splitter, limits):
    assert grow(splitter=splitter, verbose=True, **limits) == grow(splitter=splitter, **limits)
    (bar,) = bars
    assert min(bar.steps) >= 0
    assert max(bar.steps) < sum(bar.steps) == bar.total


def test_nothing_is_printed_unless_asked(capfd):
    grow()
    assert capfd.readouterr() == ("", "")
    grow(verbose=True)
    out, err = capfd.readouterr()
    assert not out
    assert "100%" in err


def test_an_interrupted_fit_closes_its_bar(bars, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SortedBackend, "search", interrupt)
    with pytest.raises(KeyboardInterrupt):
        grow(splitter="sorted", verbose=True)
    (bar,) = bars
    assert bar.disable

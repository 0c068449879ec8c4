"""A table with every kind of column."""

import numpy as np
import pandas as pd
import pytest

from cartjit import Dataset, grow


@pytest.fixture(scope="session")
def mixed_frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "größe": np.where(rng.random(200) < 0.2, np.nan, rng.normal(size=200)),
            "<kind>": rng.choice(np.array([*"abcdefg", "é&'", None], object), 200),
            "grade": pd.Categorical(rng.choice([1, 2, 30], 200)),
            "flag": rng.random(200) < 0.5,
            "when": pd.to_datetime(rng.integers(1.6e9, 1.7e9, 200), unit="s", utc=True),
        }
    )


@pytest.fixture(scope="session")
def mixed_tree(mixed_frame):
    rng = np.random.default_rng(1)
    y = rng.normal(size=200) + 3 * mixed_frame["größe"].isna()
    return grow(Dataset(mixed_frame), y, sample_weight=rng.uniform(0.5, 2, 200), max_depth=7).tree

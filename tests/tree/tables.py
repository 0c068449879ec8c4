"""Tables with every kind of column, and a reader of printed conditions that shares no code."""

import ast
import re

import numpy as np
import pandas as pd

import cartjit

AWKWARD_NAME = "a<b> & \"c\" 'd' $x_$\nend"


def grow(X, y, **limits):
    return cartjit.grow(cartjit.Dataset(X), y, **limits).tree


def mixed_table(seed, n_rows=300):
    """Return a frame with gaps in every column, and noise for a target, so that all get split."""
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2021-03-27", tz="Europe/Berlin")  # the clocks change on the next day

    def seconds(most, unit="s"):
        return pd.to_timedelta(rng.integers(-most, most, n_rows), unit)

    X = pd.DataFrame(
        {
            "real": rng.standard_normal(n_rows) * 10.0 ** rng.integers(-30, 30, n_rows),
            "single": (rng.integers(-20, 20, n_rows) / 10).astype(np.float32),
            "endless": rng.choice([-np.inf, 0.1, 7, np.inf], n_rows),
            "flag": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "zoned": start + seconds(3 * 86400),
            "naive": pd.Timestamp("1970-01-01") + seconds(10**6, "us"),
            "date": (pd.Timestamp("1970-01-01") + seconds(40, "D")).date,
            "wait": seconds(3 * 86400),
            "kind": rng.choice(["a", "b, c", " d", "it's", "{e}", "f\ng", *"hijklmnopqrs"], n_rows),
            "size": pd.Categorical(rng.choice([1, 2, 30], n_rows)),
        }
    )
    return X.mask(rng.random(X.shape) < 0.15), rng.standard_normal(n_rows)


def meets(condition, X):
    """Return which rows of `mixed_table` meet a printed condition. It ignores "unseen"."""
    test = re.sub(r"(, unseen)? or missing$", "", condition)
    name = next(word for word in test.split() if word in X)
    cells, missing = X[name], X[name].isna().to_numpy()
    before, after = (part.strip() for part in re.split(rf"\b{name}\b(?= [<>in])", test, maxsplit=1))
    if after in ("is missing", "is unseen"):
        return missing
    if after.startswith("not in"):
        return ~cells.isin(_labels(after)).to_numpy()
    if after.startswith("in"):
        inside = cells.isin(_labels(after))
    elif after.startswith("is"):
        inside = (
            {"is True": cells, "is False": ~cells}[after] if "missing" not in after else ~missing
        )
    else:
        cells, read = _comparable(cells)
        sign, bound = after.split(" ", 1)
        inside = cells > read(bound) if sign == ">" else cells <= read(bound)
        if before:
            inside &= cells > read(before.removesuffix(" <"))
    return np.where(missing, test != condition, pd.Series(inside).fillna(False).astype(bool))


def _comparable(cells):
    if cells.dtype.kind == "f":
        return cells.astype(float), float
    if cells.dtype.kind == "m":
        return cells, lambda text: pd.Timedelta(text.strip("-()")) * (-1 if "-" in text else 1)
    return pd.to_datetime(cells), pd.Timestamp


def _labels(text):
    words = re.findall(r"""\s*('[^']*'|"[^"]*"|[^,]+),?""", text[text.index("{") + 1 : -1])
    return [word if word[0].isalpha() else ast.literal_eval(word) for word in words]

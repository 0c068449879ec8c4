"""Categorical columns as codes. Levels match by label, never by a library's own code."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from cartjit.data.cells import (
    EXACT_INTEGERS,
    CellError,
    Cells,
    Labels,
    is_missing,
    kind_of,
    read_dictionary,
    to_numpy_time,
)
from cartjit.data.schema import Column, Label, label_order

# Text is ambiguous when this share of its rows, or of its distinct values, reads as ordered.
_NEARLY_ALL = 0.9
# Whole numbers in a range this short serve as their own codes, which saves a sort.
_SHORT_RANGE = 2**16

_UNIT = r"[-+\u2212(%$€£¥₹'\s]*"
_NUMBER = rf"{_UNIT}(?:[.,]?\d[\d.,'\u2019\s]*+(?:e[-+]?\d+)?|inf(?:inity)?)[-)%$€£¥₹\s]*"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = (
    rf"\d{{1,4}}[-/. ]+(?:\d\d?|{_MONTH})[-/., ]+\d{{1,4}}|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)?"
_TIME = rf"\s*(?:(?:{_DAY})(?:[t, ]+{_CLOCK})?|(?:-?\d+ days? \+?)?{_CLOCK})\s*"
_ORDERED_TEXT = {"numbers": _NUMBER, "dates or times": _TIME}
# What people and programs write in place of a missing number.
_PLACEHOLDERS = {"", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "#n/a", "nan", "nat"}
_PLACEHOLDERS |= {"null", "none", "missing", "\\n"}


def to_labels(cells: Cells) -> Labels:
    """Return any column as codes with canonical labels, and None for a missing label."""
    if not isinstance(cells, Labels):
        present = cells.values == cells.values
        if cells.missing is not None:
            present &= ~cells.missing
        found = _number_values(cells.values[present])
        codes = np.full(len(present), -1, np.intp)
        codes[present] = found.codes
        cells = found._replace(codes=codes)
    if set(map(type, cells.labels)) <= {str} and "" not in cells.labels:
        return cells
    return cells._replace(labels=[_canonical(label) for label in cells.labels])


def find_levels(cells: Labels) -> Column:
    """Return the categorical column whose levels are the labels that occur."""
    labels = dict.fromkeys(cells.labels)  # not a set: labels often come sorted already
    labels.pop(None, None)
    is_text = set(map(type, labels)) == {str}
    return Column("category", tuple(sorted(labels, key=None if is_text else label_order)))


def write_codes(cells: Labels, column: Column, out: np.ndarray) -> None:
    """Write each row's code in `column` into `out`, and NaN for a missing or unseen label."""
    code_of = column.codes.get
    cells.spread([code_of(label, np.nan) for label in cells.labels], out)


def refuse_other_labels(cells: Labels, column: Column) -> None:
    """Refuse text where all levels are numbers, or the reverse: none could match."""
    given = {isinstance(label, str) for label in cells.labels if label is not None}
    known = {isinstance(label, str) for label in column.levels[:1] + column.levels[-1:]}
    if given and known and given.isdisjoint(known):
        example = next(label for label in cells.labels if label is not None)
        raise CellError(
            TypeError,
            f"holds labels like {example!r}, but in training held labels like "
            f"{column.levels[0]!r}. Convert it to the type that it had then.",
        )


def refuse_ordered_text(cells: Labels) -> None:
    """Refuse text that is nearly all numbers or dates, whose order would be lost."""
    texts = [str(label) for label in cells.labels]
    for what, pattern in _ORDERED_TEXT.items():
        matches = list(map(re.compile(pattern, re.IGNORECASE).fullmatch, texts))
        if not any(matches):
            continue
        reads = np.array([match is not None for match in matches])
        counted = np.array([text.strip().lower() not in _PLACEHOLDERS for text in texts])
        rows = np.bincount(cells.codes[cells.codes >= 0])[cells.keys]
        share = max(reads.sum() / counted.sum(), rows[reads].sum() / rows[counted].sum())
        if share >= _NEARLY_ALL:
            others = [text for text, match in zip(cells.labels, matches, strict=True) if not match]
            exception = next((f" but also {text!r}" for text in others if text is not None), "")
            raise CellError(
                ValueError,
                f"is text that holds {what} such as {texts[reads.argmax()]!r}{exception}. "
                f"Convert it to {what}, or list it in categorical_features if they are labels.",
            )


def _number_values(values: np.ndarray) -> Labels:
    """Give codes to values of which none is missing."""
    if values.dtype.kind in "iuf" and values.size:
        low, high = values.min().item(), values.max().item()
        if low > -EXACT_INTEGERS and high < min(EXACT_INTEGERS, low + _SHORT_RANGE):
            whole, start = values.astype(np.intp), int(low)
            if (whole == values).all():
                size = int(high) - start + 1
                return read_dictionary(whole - start, size, lambda k: (k + start).tolist(), True)
    distinct = np.unique(values)
    return Labels(distinct.searchsorted(values), np.arange(len(distinct)), list(distinct), True)


def _canonical(label: Any) -> Label | None:
    """Return the one plain Python value that stands for a label in every library and dtype."""
    kind = kind_of(label)
    if is_missing(label):
        return None
    if kind == "boolean":
        return bool(label)
    if kind == "number":
        return _canonical_number(label)
    if kind in ("date", "datetime"):
        return str(np.datetime_as_string(to_numpy_time(label), unit="auto"))
    if kind == "duration":
        return f"{to_numpy_time(label) / np.timedelta64(1, 's')} s"
    text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
    return text or None  # CSV readers disagree on whether an empty cell is "" or missing


def _canonical_number(number: Any) -> int | float:
    if isinstance(number, np.generic):
        number = number.item()
    if isinstance(number, int) or (abs(number) < 2**64 and number == int(number)):
        return int(number)
    return float(number)

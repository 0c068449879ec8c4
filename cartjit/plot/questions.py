"""Each split as a few short lines that fit in a box."""

from __future__ import annotations

import textwrap

import numpy as np

from cartjit.data.schema import Column
from cartjit.plot.common import shorten
from cartjit.tree.conditions import Interval, seen_codes, split_tests, whole_column
from cartjit.tree.tree import Tree
from cartjit.tree.wording import write_label

_LINE_LENGTH, _LONGEST_NAME, _LONGEST_LABEL, _MOST_LEVELS = 22, 44, 20, 5


def write_questions(grown: Tree, splits: np.ndarray) -> dict[int, str]:
    """Return the lines that ask, at each split, whether a row goes left."""
    questions, codes = {}, seen_codes(grown, splits)
    for node, split in zip(splits.tolist(), split_tests(grown, splits), strict=True):
        feature, exact, short, missing_left = split
        whole = whole_column(grown.schema, feature)
        name = shorten(whole.name, _LONGEST_NAME)
        if isinstance(whole, Interval):
            left = whole._replace(name="", missing=False).divide(exact, short, False)[0]
            test = [str(left).strip()]
        else:
            test = _level_test(whole.column, *next(codes), missing_left)
        questions[node] = _fill([*textwrap.wrap(name, _LINE_LENGTH), *test]) + "\n"
    return questions


def _level_test(column: Column, left: list[int], right: list[int], missing_left: bool) -> list[str]:
    """Name the left levels, or the right ones where that is both shorter and the whole truth."""
    is_negated = missing_left and len(right) < len(left)
    codes = right if is_negated else left
    if not codes:
        return ["is not missing" if is_negated else "is missing"]
    named = codes if len(codes) <= _MOST_LEVELS + 1 else codes[:_MOST_LEVELS]
    labels = [shorten(write_label(column.levels[code], column), _LONGEST_LABEL) for code in named]
    if len(named) < len(codes):
        labels.append(f"\N{HORIZONTAL ELLIPSIS} {len(codes) - len(named):,} more")
    pieces = [f"{label}," for label in labels[:-1]] + [labels[-1] + "}"]
    return ["not in" if is_negated else "in", "{" + pieces[0], *pieces[1:]]


def _fill(pieces: list[str]) -> str:
    """Fill lines without breaking a piece, so that no date or label is torn."""
    lines = pieces[:1]
    for piece in pieces[1:]:
        if len(lines[-1]) + len(piece) < _LINE_LENGTH:
            lines[-1] += f" {piece}"
        else:
            lines.append(piece)
    return "\n".join(lines)

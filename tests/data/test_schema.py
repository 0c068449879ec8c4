"""A schema is immutable, and survives JSON and pickling with its labels' types."""

import json
import math
import pickle

import pytest

from cartjit.data.schema import Column, Schema

LABELS = (-math.inf, False, 0.5, 2, 2**70, math.inf, "1", "inf", "é")
SCHEMA = Schema(
    (
        Column("number"),
        Column("category", LABELS),
        Column("datetime", time_zone="Asia/Tokyo"),
        Column("category"),
    ),
    ("a", "b", "c", "d"),
)


def test_names_and_level_counts():
    assert SCHEMA.n_features == 4
    assert SCHEMA.level_counts.tolist() == [-1, 9, -1, 0]
    assert SCHEMA.name(3) == "d"
    assert Schema(SCHEMA.columns).name(3) == "x3"
    assert Schema(SCHEMA.columns) != SCHEMA


def through_json(schema):
    return Schema.from_state(json.loads(json.dumps(schema.to_state(), allow_nan=False)))


@pytest.mark.parametrize("copy", [through_json, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_is_equal_and_immutable(copy):
    counts = SCHEMA.level_counts
    restored = copy(SCHEMA)
    assert restored == SCHEMA
    assert list(map(type, restored.columns[1].levels)) == list(map(type, LABELS))
    assert restored.columns[2].time_zone == "Asia/Tokyo"
    assert not counts.flags.writeable
    assert not restored.level_counts.flags.writeable
    with pytest.raises(AttributeError):
        restored.n_features = 9


@pytest.mark.parametrize(
    "change",
    [
        {"n_features": 0},
        {"n_features": 2**40},
        {"n_features": "4"},
        {"names": ["a"]},
        {"names": ["a", "a", "b", "c"]},
        {"names": [[], 1, 2, 3]},
        {"columns": None},
        {"columns": [3]},
        {"extra": 1},
    ],
)
def test_damaged_state_is_refused(change):
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_state(SCHEMA.to_state() | change)


@pytest.mark.parametrize(
    "change",
    [
        {"feature": -1},
        {"feature": 4},
        {"feature": 2},
        {"kind": "colour"},
        {"kind": "number"},
        {"levels": ["b", "a"]},
        {"levels": [1, 1.0]},
        {"levels": [math.nan]},
        {"levels": [None]},
        {"levels": [["a"]]},
        {"time_zone": "UTC"},
    ],
)
def test_damaged_column_is_refused(change):
    state = SCHEMA.to_state()
    state["columns"][0] |= change
    with pytest.raises(ValueError, match="damaged"):
        Schema.from_state(state)

"""The sort of 64-bit keys, against NumPy's stable sort."""

import numpy as np
import pytest

from cartjit.cpu.jit import kernel
from cartjit.cpu.matrix import key_of, value_of
from cartjit.cpu.sorting import sort_keys, sort_space


@kernel
def sort(keys, space):
    sort_keys(keys, space)


@kernel
def through_keys(values, keys, back):
    for i in range(len(values)):
        keys[i] = key_of(values[i])
        back[i] = value_of(keys[i])


def any_bits(rng, size):
    return rng.integers(2**64, size=size, dtype="u8")


KEYS = {
    "any": any_bits,
    "equal": lambda rng, size: np.full(size, 7),
    "the two extremes": lambda rng, size: rng.choice(np.array([0, 2**64 - 1], "u8"), size),
    "falling": lambda rng, size: np.arange(size)[::-1],
    # Each round can peel off only a few of these.
    "powers of two": lambda rng, size: np.uint64(1) << rng.integers(64, size=size, dtype="u8"),
    "nested": lambda rng, size: any_bits(rng, size) >> rng.integers(64, size=size, dtype="u8"),
    "one far away": lambda rng, size: np.where(np.arange(size), rng.integers(99, size=size), 2**62),
    # As many buckets as can ever wait to be dealt again.
    "runs of 25": lambda rng, size: rng.permutation(np.arange(size) // 25),
}


@pytest.mark.parametrize("kind", KEYS)
@pytest.mark.parametrize("size", [0, 1, 24, 25, 26, 1000, 50_000])
def test_the_sort_is_stable(kind, size):
    original = KEYS[kind](np.random.default_rng(size), size).astype("u8")
    keys, space = original.copy(), sort_space(size)
    sort(keys, space)
    np.testing.assert_array_equal(space.tags, original.argsort(kind="stable"))
    np.testing.assert_array_equal(keys, np.sort(original))


def test_keys_order_floats_with_one_zero_and_one_nan():
    positive = np.array([0.0, 5e-324, 1.0, np.nextafter(1, 2), np.finfo(float).max, np.inf])
    values = np.concatenate([-positive[::-1], positive, [np.nan, -np.nan]])
    keys, back = np.empty(len(values), "u8"), np.empty(len(values))
    through_keys(values, keys, back)
    ranks = [np.unique(array, return_inverse=True)[1] for array in (keys, values)]
    np.testing.assert_array_equal(*ranks)
    np.testing.assert_array_equal(back, values)

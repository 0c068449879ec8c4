"""A stable sort of 64-bit keys, for kernels to call on each node, bin or set of levels.

It deals the keys into buckets by the leading bits of their range, deals large buckets again,
and leaves small ones to one insertion sort. Ties and narrow ranges make it faster, and no input
takes more than a dozen rounds.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cartjit.cpu.intrinsics import bit_length, greater, lesser, signed, unsigned
from cartjit.cpu.jit import helper

_SMALL_BUCKET = 24
_MOST_BITS = 12  # more buckets than this have write positions that outgrow the cache


class SortSpace(NamedTuple):
    """Scratch space for one thread. `tags` travel with the keys."""

    tags: np.ndarray
    spare_keys: np.ndarray
    spare_tags: np.ndarray
    ends: np.ndarray
    stack: np.ndarray


def sort_space(size: int) -> SortSpace:
    return SortSpace(
        np.empty(size, np.uint32),
        np.empty(size, np.uint64),
        np.empty(size, np.uint32),
        np.empty(2**_MOST_BITS, np.uint32),
        np.empty(2 * (size // _SMALL_BUCKET + 1), np.uint32),
    )


@helper
def sort_keys(keys: np.ndarray, space: SortSpace) -> None:
    """Sort in place, and leave in ``space.tags`` the index that each key came from."""
    tags, spare_keys, spare_tags, ends, stack = space
    for i in range(len(keys)):
        tags[i] = i
    stack[0], stack[1] = 0, len(keys)
    height = 2 if len(keys) > _SMALL_BUCKET else 0
    while height:
        height -= 2
        start, stop = unsigned(stack[height]), unsigned(stack[height + 1])
        low = high = keys[start]
        for at in range(start, stop):
            low, high = lesser(low, keys[at]), greater(high, keys[at])
        if low == high:
            continue
        bits = lesser(bit_length(stop - start) + 1, _MOST_BITS)
        shift = unsigned(greater(bit_length(high - low) - bits, 0))
        bucket_count = signed((high - low) >> shift) + 1
        for bucket in range(bucket_count):
            ends[bucket] = 0
        for at in range(start, stop):
            spare_keys[at - start], spare_tags[at - start] = keys[at], tags[at]
            ends[(keys[at] - low) >> shift] += 1
        end = start
        for bucket in range(bucket_count):
            size = ends[bucket]
            ends[bucket] = end
            if size > _SMALL_BUCKET:
                stack[height], stack[height + 1] = end, end + size
                height += 2
            end += size
        for at in range(stop - start):
            key = spare_keys[at]
            place = ends[(key - low) >> shift]
            ends[(key - low) >> shift] = place + 1
            keys[place], tags[place] = key, spare_tags[at]

    one = unsigned(1)
    for at in range(one, unsigned(len(keys))):
        key, tag, hole = keys[at], tags[at], at
        while hole and keys[hole - one] > key:
            keys[hole], tags[hole] = keys[hole - one], tags[hole - one]
            hole -= one
        keys[hole], tags[hole] = key, tag

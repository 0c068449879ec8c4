"""Finishing, with the sorted scan, the nodes that a histogram search handed over."""

from __future__ import annotations

import numpy as np

from cartjit.cpu import tuning
from cartjit.cpu.problem import Problem
from cartjit.cpu.sorted_backend import KeyWriter, SortedBackend
from cartjit.cpu.threads import Team, weighted_ranges
from cartjit.growth.levels import Grower
from cartjit.growth.records import OPEN, Branches, join_branches

_TYPICAL_LEVELS = 8


def grow_subtrees(
    problem: Problem, nodes: np.ndarray, write_keys: KeyWriter, grow: Grower, team: Team
) -> list[Branches]:
    """Give each large node to the whole team, and each batch of small ones to one thread.

    A batch fits the cache, and only the batches being grown take memory.
    """
    if len(nodes) == 0:
        return []
    nodes["status"] = OPEN
    nodes = nodes.take(nodes["start"].argsort())
    cells = nodes["count"] * len(problem.level_counts)
    cell_cost = tuning.SORT_COST + _TYPICAL_LEVELS * tuning.LEVEL_COST
    grown: list[Branches] = []

    def grow_batch(roots: np.ndarray, team: Team) -> None:
        grown.append(join_branches(grow(SortedBackend(problem, roots, team, write_keys), roots)))

    def grow_alone(roots: np.ndarray) -> None:
        with Team(1) as alone:
            grow_batch(roots, alone)

    is_large = cells > max(
        tuning.SUBTREE_CELLS, cells.sum() / (team.size * tuning.TASKS_PER_THREAD)
    )
    for index in np.flatnonzero(is_large):
        grow_batch(nodes[index : index + 1], team)
    nodes, cells = nodes.compress(~is_large), cells[~is_large]
    if len(nodes):
        rounds = -(-int(cells.sum()) // (tuning.SUBTREE_CELLS * team.size))
        count = min(rounds * team.size, 1 + int(cells.sum()) * 16 // tuning.SUBTREE_CELLS)
        batches = [nodes[part] for part in weighted_ranges(cells, count)]
        team.each(grow_alone, batches, cells.sum() * cell_cost)
    return grown

"""A tree in the user's own terms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cartjit.tree.nodes import NO_CHILD

if TYPE_CHECKING:
    from cartjit.tree.tree import Tree


def to_text(tree: Tree, max_depth: int | None = None) -> str:
    """Return the tree as an outline, with one line for each node."""
    lines, stack = [], [(0, 0, "all rows")]
    children, values, counts = tree.children_left, tree.value.ravel(), tree.n_node_samples
    while stack:
        node, depth, condition = stack.pop()
        lines.append(f"{'|  ' * depth}{condition}: {values[node]:.6g} (n={counts[node]})")
        if children[node] != NO_CHILD and depth != max_depth:
            name, threshold = tree.schema.name(tree.feature[node]), tree.threshold[node]
            tests = f"<= {threshold}", f"> {threshold}"
            if threshold != threshold:
                tests = f"in {tree.left_levels(node)}", f"in {tree.right_levels(node)}"
            stack += [
                (children[node] + side, depth + 1, f"{name} {tests[side]}") for side in (1, 0)
            ]
    return "\n".join(lines)

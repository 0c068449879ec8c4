"""Pictures of a tree. Each function takes a `Tree` or a fitted estimator, and returns its axes."""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ImportError("cartjit.plot needs matplotlib. Install it, or cartjit's extra named plot.")

from cartjit.plot.charts import importances, pruning
from cartjit.plot.diagram import tree
from cartjit.plot.surfaces import partition, steps

__all__ = ["importances", "partition", "pruning", "steps", "tree"]

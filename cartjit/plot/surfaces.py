"""A tree's predictions over one feature, or over two."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from cartjit.data.features import encode_features
from cartjit.data.tables import listing
from cartjit.data.targets import read_target
from cartjit.plot.common import DIGITS, LITERAL, SHADES, new_axes, shading, shorten, tree_of
from cartjit.plot.scales import Scale, make_scale
from cartjit.tree.nodes import NO_CHILD
from cartjit.tree.regions import Region, regions
from cartjit.tree.tree import Tree
from cartjit.tree.wording import count_of, prediction_format

_MANY = 5000  # more shapes than this go into a vector file as one image
_MOST_LABELS = 64


class _Scene(NamedTuple):
    """The leaves, the features' scales, and the points that can be drawn."""

    leaves: list[Region]
    scales: list[Scale]
    places: np.ndarray  # a row for each scale
    y: np.ndarray | None
    is_drawn: np.ndarray


def steps(
    model: Any, X: Any = None, y: Any = None, *, residuals: bool = False, ax: Axes | None = None
) -> Axes:
    """Draw the staircase of a tree on one feature, with its leaf count and training MSE.

    Parameters
    ----------
    model : Tree or fitted estimator
        It must have one feature, or split on only one.
    X, y : optional
        Points to draw, as for ``fit``. They need not be the training rows. The title counts
        those that cannot be drawn, for a missing, unseen or infinite value.
    residuals : bool, default=False
        Whether to join each point to its prediction.
    ax : Axes, optional

    Examples
    --------
    >>> import cartjit.plot
    >>> from matplotlib.figure import Figure
    >>> X, y = [[1], [2], [3]], [2, 3, 7]
    >>> grown = cartjit.grow(cartjit.Dataset(X), y, max_depth=1).tree
    >>> cartjit.plot.steps(grown, X, y, residuals=True, ax=Figure().subplots()).get_title()
    '2 leaves, training MSE 0.1667'
    """
    tree = tree_of(model)
    if (X is None) != (y is None) or (residuals and X is None):
        raise ValueError("To draw points or their residuals, steps needs both X and y.")
    scene = _scene(tree, 1, X, y)
    (scale,), (x,) = scene.scales, scene.places
    ax = ax or new_axes()
    if scene.y is not None:
        ax.scatter(x, scene.y, color="C0", alpha=0.6, linewidths=0, **_point_style(len(x)))
        if residuals:
            fitted = tree.predict(X)[scene.is_drawn]
            ax.vlines(
                x, scene.y, fitted, "0.55", linewidth=0.6, zorder=1, rasterized=len(x) > _MANY
            )
    treads = sorted((*span, leaf.prediction) for leaf in scene.leaves for span in scale.spans(leaf))
    corners = np.reshape(treads, (-1, 3))
    ax.plot(corners[:, :2].ravel(), corners[:, 2].repeat(2), color="C3", zorder=3)
    ax.set(xlim=scale.limits, title=_title(tree, scene))
    ax.set_ylabel(shorten(_target_name(y)), **LITERAL)
    scale.label(ax.xaxis)
    return ax


def partition(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the leaves of a tree on two features as rectangles, shaded by prediction.

    Parameters
    ----------
    model : Tree or fitted estimator
        It must have two features, or split on only two.
    X : optional
        Points to draw, as for ``predict``.
    y : optional
        Their targets, which shade them on the same scale.
    ax : Axes, optional

    Examples
    --------
    >>> import cartjit.plot
    >>> from matplotlib.figure import Figure
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> grown = cartjit.grow(cartjit.Dataset(X), [0, 1, 1, 0]).tree
    >>> cartjit.plot.partition(grown, X, ax=Figure().subplots()).get_title()
    '4 leaves, training MSE 0'
    """
    tree = tree_of(model)
    if X is None and y is not None:
        raise ValueError("To draw points, partition needs X as well as y.")
    scene = _scene(tree, 2, X, y)
    across, up = scene.scales
    tiles = np.reshape(
        [
            (left, bottom, right, top, leaf.prediction)
            for leaf in scene.leaves
            for left, right in across.spans(leaf)
            for bottom, top in up.spans(leaf)
        ],
        (-1, 5),
    )
    ax = ax or new_axes()
    norm = shading(tree.value.ravel()[tree.children_left == NO_CHILD])
    _draw_tiles(ax, tiles, norm)
    if X is not None:
        colours = "0.4" if scene.y is None else SHADES(norm(scene.y))
        style = _point_style(scene.places.shape[1])
        ax.scatter(
            *scene.places, color=colours, edgecolors="0.15", linewidths=style["s"] / 25, **style
        )
    ax.set(xlim=across.limits, ylim=up.limits, title=_title(tree, scene))
    across.label(ax.xaxis)
    up.label(ax.yaxis)
    if len(tiles) <= _MOST_LABELS:
        form = prediction_format(tree, DIGITS)
        for *extents, prediction in tiles:
            ax.add_artist(_TileLabel(Bbox.from_extents(*extents), f"{prediction:{form}}"))
    return ax


def _draw_tiles(ax: Axes, tiles: np.ndarray, norm: Normalize) -> None:
    """Draw rows of left, bottom, right, top and prediction: filled below points, outlined above."""
    corners: Any = tiles[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)
    fills = PolyCollection(corners, array=tiles[:, 4], cmap=SHADES, norm=norm, linewidths=0)
    width = min(0.8, 8 / np.sqrt(len(tiles) or 1))
    borders = PolyCollection(
        corners, facecolors="none", edgecolors="0.2", linewidths=width, zorder=2.5
    )
    for shapes in (fills, borders):
        shapes.set_rasterized(len(tiles) > _MANY)
        ax.add_collection(shapes, autolim=False)
    ax.figure.colorbar(fills, ax=ax, label="prediction")


class _TileLabel(Text):
    """A label that keeps to the middle of what shows of its tile, and hides if it does not fit."""

    def __init__(self, tile: Bbox, text: str) -> None:
        backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1}
        style: dict[str, Any] = {"ha": "center", "va": "center", "size": "small", "color": "black"}
        super().__init__(text=text, bbox=backing, in_layout=False, **style)
        self._tile = tile

    def draw(self, renderer: Any) -> None:
        assert self.axes is not None
        shown = Bbox.intersection(self._tile, self.axes.viewLim)
        if shown is not None:
            self.set_position(tuple(shown.get_points().mean(axis=0)))
            room = np.abs(shown.transformed(self.get_transform()).size)
            if (self.get_window_extent(renderer).padded(2).size <= room).all():
                super().draw(renderer)


def _scene(tree: Tree, n_axes: int, X: Any, y: Any) -> _Scene:
    features, leaves = _features(tree, n_axes), regions(tree)
    cells = np.empty((n_axes, 0))
    if X is not None:
        cells = encode_features(X, tree.schema)[:, features].T.astype(np.float64)
    is_drawn = np.asarray(np.isfinite(cells).all(axis=0))
    targets = None if y is None else read_target(y, len(is_drawn))[is_drawn]
    columns = list(zip(features, cells[:, is_drawn], strict=True))
    scales = [make_scale(tree, feature, column) for feature, column in columns]
    places = [scale.place(column) for scale, (_, column) in zip(scales, columns, strict=True)]
    return _Scene(leaves, scales, np.array(places), targets, is_drawn)


def _features(tree: Tree, n_axes: int) -> list[int]:
    """Return the features that the tree splits on, and its first others if they are too few."""
    used = np.unique(tree.feature[tree.children_left != NO_CHILD]).tolist()
    if tree.n_features < n_axes:
        raise ValueError("partition needs a tree on two features. For one, use steps.")
    if len(used) > n_axes:
        wanted = "one feature" if n_axes == 1 else "two features"
        raise ValueError(
            f"This picture needs a tree on {wanted}, but this one splits on "
            f"{listing(map(tree.schema.name, used))}. Grow one on just {wanted}."
        )
    unused = [feature for feature in range(n_axes) if feature not in used]
    return sorted([*used, *unused][:n_axes])


def _target_name(y: Any) -> str:
    return "prediction" if y is None else str(getattr(y, "name", None) or "y")


def _title(tree: Tree, scene: _Scene) -> str:
    is_leaf = tree.children_left == NO_CHILD
    error = np.average(tree.impurity[is_leaf], weights=tree.weighted_n_node_samples[is_leaf])
    title = f"{count_of(tree.n_leaves, 'leaf', 'leaves')}, training MSE {error:.{DIGITS}g}"
    if hidden := int((~scene.is_drawn).sum()):
        title += f"\n{count_of(hidden, 'row has', 'rows have')} no place on the axes"
    return title


def _point_style(count: int) -> dict[str, Any]:
    """Return a size that shrinks as points grow many, so that they leave the tree visible."""
    area = np.clip(4000 / max(count, 1), 1.5, 18)
    return {"s": area, "zorder": 2, "rasterized": count > _MANY}

import importlib
import io
import sys
from itertools import combinations
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import cartjit
from cartjit import plot
from tests.tree.tables import AWKWARD_NAME, grow, mixed_table

PICTURES = [plot.tree, plot.steps, plot.partition, plot.pruning, plot.importances]
KINDS = ["single", "endless", "flag", "zoned", "naive", "date", "wait", "kind", "size"]


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def sample_tree(name):
    x = np.arange(1200.0)[:, None]
    long_names = pd.DataFrame({"W" * 200: ["M" * 90 + letter for letter in "abcdefgh"]})
    return {
        "mixed": lambda: grow(*mixed_table(0)),
        "balanced": lambda: grow(x, x),
        "deep": lambda: grow(x, x % 2),
        "long names": lambda: grow(long_names, range(8)),
        "stump": lambda: grow(x, x, max_depth=1),
        "leaf": lambda: grow(x, x * 0),
    }[name]()


def encloses(outer, inner):
    return outer.contains(*inner.min) and outer.contains(*inner.max)


@pytest.mark.parametrize("name", ["mixed", "balanced", "deep", "long names", "stump", "leaf"])
@pytest.mark.parametrize("is_given", [False, True])
def test_nothing_in_a_diagram_overlaps_or_is_clipped(name, is_given, ax):
    ax = plot.tree(sample_tree(name), ax=ax if is_given else None)
    ax.figure.draw_without_rendering()
    boxes = [patch.get_window_extent() for patch in ax.patches if isinstance(patch, Rectangle)]
    texts = [text.get_window_extent() for text in ax.texts]
    assert all(map(encloses, boxes, texts))
    shapes = boxes + texts[len(boxes) :]
    assert not any(first.overlaps(second) for first, second in combinations(shapes, 2))
    assert all(encloses(ax.figure.bbox, shape) for shape in shapes)
    assert min(text.get_fontsize() for text in ax.texts) > 6


def test_a_large_diagram_is_cut_and_says_so():
    tree = sample_tree("balanced")
    for max_depth, shown in ((None, 4), (2, 2), (6, 6)):
        ax = plot.tree(tree, max_depth=max_depth)
        assert len(ax.patches) == 2 ** (shown + 1) - 1
        assert f"1,200 leaves and depth 11, cut to depth {shown}" in ax.texts[-1].get_text()
    assert "cut to" in plot.tree(sample_tree("deep"), max_depth=1200).texts[-1].get_text()
    assert "cut to" not in plot.tree(sample_tree("stump")).texts[-1].get_text()


@pytest.mark.parametrize(
    ("x", "y", "question", "edges"),
    [
        ([1, 2, 3], [0, 0, 1], "x <= 2.5", ["yes •", "no"]),
        ([1, 2, None], [0, 0, 1], "x is not missing", ["yes", "no •"]),
        ([False, True, True], [0, 1, 1], "x is False", ["yes", "no •"]),
        (["a", "b", "c"], [0, 1, 1], "x in {a}", ["yes", "no •"]),
        (["a", "b", "c"], [0, 0, 1], "x not in {c}", ["yes •", "no"]),
    ],
)
def test_a_diagram_asks_whether_a_row_goes_left(x, y, question, edges, ax):
    texts = [text.get_text() for text in plot.tree(grow(pd.DataFrame({"x": x}), y), ax=ax).texts]
    assert (texts[0].splitlines()[0], texts[3:5]) == (question, edges)


@pytest.mark.parametrize("name", KINDS)
def test_the_staircase_passes_through_the_predictions(name, ax):
    X, y = mixed_table(0)
    tree = grow(X[[name]], y, max_depth=4)
    plot.steps(tree, X[[name]], y, residuals=True, ax=ax).figure.draw_without_rendering()
    drawn = (X[name].notna() & ~X[name].isin([-np.inf, np.inf])).to_numpy()
    points, residuals = ax.collections
    x, heights = points.get_offsets().T
    corners, predictions = ax.lines[0].get_xydata(), tree.predict(X[[name]])
    np.testing.assert_array_equal(heights, y[drawn])
    np.testing.assert_array_equal(corners[corners[:, 0].searchsorted(x), 1], predictions[drawn])
    np.testing.assert_array_equal(np.array(residuals.get_segments())[:, 1, 1], predictions[drawn])
    assert ax.get_title().splitlines() == [
        f"{tree.n_leaves} leaves, training MSE {np.mean((predictions - y) ** 2):.4g}",
        f"{(~drawn).sum()} rows have no place on the axes",
    ]


def test_dates_lie_where_matplotlib_puts_them(ax):
    days = np.array(["2024-01-01", "2024-01-03", "9999-12-31"], "M8[D]")
    plot.steps(grow(days[:, None], [0, 1, 1]), days[:, None], [0, 1, 1], ax=ax)
    ax.figure.draw_without_rendering()
    assert dates.num2date(ax.lines[0].get_xdata()[1]).date().isoformat() == "2024-01-02"


@pytest.mark.parametrize("names", [["single", "zoned"], ["kind", "wait"], ["size", "kind"]])
def test_each_point_lies_on_one_tile_with_its_prediction(names, ax):
    X, y = mixed_table(1)
    tree, complete = grow(X[names], y, max_depth=5), X[names].dropna()
    plot.partition(tree, complete, ax=ax).figure.draw_without_rendering()
    tiles, _, points = ax.collections
    inside = np.array([path.contains_points(points.get_offsets()) for path in tiles.get_paths()])
    assert (inside.sum(axis=0) == 1).all()
    np.testing.assert_array_equal(tiles.get_array()[inside.argmax(axis=0)], tree.predict(complete))


def test_a_wider_tree_is_drawn_on_the_features_that_it_uses(ax):
    X = pd.DataFrame({"a": 0, "b": [0, 0, 1, 1], "c": [0, 1, 0, 1]})
    plot.partition(grow(X, [0, 1, 2, 3]), X, [0, 1, 2, 3], ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("b", "c")
    assert plot.steps(grow(X, X["c"])).get_xlabel() == "c"
    with pytest.raises(ValueError, match="splits on 'b', 'c'"):
        plot.steps(grow(X, [0, 1, 2, 3]))


def test_the_pruning_curve_is_the_table(ax):
    X, y = mixed_table(0, 60)
    model = cartjit.CARTRegressorCV(cv=3, min_samples_leaf=3).fit(X, y + 5 * X["flag"].isna())
    table = model.cp_table_
    plot.pruning(model, ax=ax)
    bars = np.array(ax.collections[0].get_segments())
    np.testing.assert_array_equal(bars[:, 0, 0], table["nsplit"] + 1)
    np.testing.assert_allclose(bars[:, 1, 1], table["xerror"] + table["xstd"])
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), table["rel error"])
    assert ax.lines[-1].get_xdata()[0] == model.tree_.n_leaves


def test_importances_are_sorted_and_count_what_is_left_out(ax):
    tree = grow(*mixed_table(0))
    shares = pd.Series(tree.feature_importances(), tree.schema.names).sort_values(ascending=False)
    plot.importances(tree, max_features=4, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(shares.index[:4])
    assert [bar.get_width() for bar in ax.patches] == list(shares[:4])
    assert ax.get_xlabel().endswith(f"6 more features, with {shares[4:].sum():.1%}")


@pytest.mark.parametrize("picture", [plot.tree, plot.steps, plot.partition, plot.importances])
def test_names_and_labels_stay_text(picture, ax):
    X = pd.DataFrame({AWKWARD_NAME: ["$\\bad{$", "$<i>&_$"], "other": 0})
    with mpl.rc_context({"svg.fonttype": "none"}):
        picture(grow(X, [0, 1]), ax=ax).figure.savefig(svg := io.BytesIO(), format="svg")
    text = "".join("".join(ElementTree.fromstring(svg.getvalue()).itertext()).split())
    assert "a<b>&\"c\"'d'$x_$\\nend" in text
    assert picture is plot.importances or "$\\\\bad{$" in text


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("y", [[0, 1, 5], [2, 2, 2]])
def test_an_estimator_is_drawn_on_the_given_axes_alone(picture, y, ax):
    model, settings = cartjit.CARTRegressor().fit([[1, 0], [2, 0], [3, 0]], y), dict(mpl.rcParams)
    assert picture(model, ax=ax) is ax
    ax.figure.draw_without_rendering()
    assert not pyplot.get_fignums()
    assert dict(mpl.rcParams) == settings


@pytest.mark.parametrize("picture", PICTURES)
def test_what_is_no_tree_is_refused_before_a_figure_opens(picture):
    with pytest.raises(ValueError, match="not fitted"):
        picture(cartjit.CARTRegressor())
    with pytest.raises(TypeError, match="not a list"):
        picture([])
    assert not pyplot.get_fignums()


def test_incomplete_points_are_refused():
    tree = grow([[1], [2]], [0, 1])
    for arguments in ({"X": [[1]]}, {"y": [1]}, {"residuals": True}):
        with pytest.raises(ValueError, match="both X and y"):
            plot.steps(tree, **arguments)
    with pytest.raises(ValueError, match="2 rows, but X has 1"):
        plot.steps(tree, [[1]], [1, 2])
    with pytest.raises(ValueError, match="use steps"):
        plot.partition(tree)


def test_without_matplotlib_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="needs matplotlib"):
        importlib.reload(plot)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["category", "float64", "datetime64[s]", "timedelta64[s]"])
def test_a_column_with_no_values_leaves_an_empty_picture(dtype):
    X = pd.DataFrame({"a": pd.Series([None, None], dtype=dtype), "b": [0, 1]})
    for picture, table in ((plot.steps, X[["a"]]), (plot.partition, X)):
        ax = picture(grow(table, [0, 1]), table, [0, 1])
        ax.figure.draw_without_rendering()
        assert ax.get_title().endswith("2 rows have no place on the axes")


def test_the_staircase_names_its_target():
    X, y = [[1], [2]], pd.Series([0, 1], name="$cost_$")
    ax = cartjit.plot.steps(cartjit.grow(cartjit.Dataset(X), y).tree, X, y, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert ax.get_ylabel() == "$cost_$"

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.tree.tables import AWKWARD_NAME, grow, meets, mixed_table

LINE = re.compile(r"((?:\|  )*)(?:\[(\d+)\] )?(.*): (\S+) \(n=(\d+)\)")


def conditions(tree, **options):
    return [LINE.match(line)[3] for line in tree.to_text(**options).splitlines()[1:-1]]


@pytest.mark.parametrize("seed", range(3))
def test_the_text_routes_the_training_rows_as_the_tree_does(seed):
    X, y = mixed_table(seed)
    tree = grow(X, y, min_samples_leaf=2)
    lines = [LINE.fullmatch(line) for line in tree.to_text(max_levels=None).splitlines()[1:-1]]
    depths = [int(line[2] or len(line[1]) // 3) for line in lines]
    reached, second, predictions = {0: np.ones(len(X), bool)}, {}, np.zeros(len(X))
    for i, (line, depth) in enumerate(zip(lines, depths, strict=True)):
        if depth in second:
            reached[depth] = second.pop(depth)
        else:
            pair = line, lines[depths.index(depth, i + 1)]
            inside = [reached[depth - 1] & meets(branch[3], X) for branch in pair]
            unmarked = reached[depth - 1] & ~inside[0] & ~inside[1]
            assert X[next(word for word in line[3].split() if word in X)][unmarked].isna().all()
            inside[int(pair[0][5]) <= int(pair[1][5])] |= unmarked  # as the footnote says
            reached[depth], second[depth] = inside
        assert reached[depth].sum() == int(line[5]), line[0]
        predictions[reached[depth]] = float(line[4])
    np.testing.assert_allclose(predictions, tree.predict(X), rtol=1e-5)


def test_only_missing_values_that_take_the_smaller_branch_are_marked():
    X = pd.DataFrame({"x": [1, 1, 1, 2, None], "flag": [False] * 3 + [True, None]})
    X["kind"] = ["a", "a", "a", "b", None]
    assert [conditions(grow(X[[name]], [0, 0, 0, 1, 1])) for name in X] == [
        ["x <= 1.5", "x > 1.5 or missing"],
        ["flag is False", "flag is True or missing"],
        ["kind in {a}", "kind in {b}, unseen or missing"],
    ]
    assert conditions(grow(X[["x"]], [0, 0, 0, 1, 0])) == ["x <= 1.5", "x > 1.5"]
    heavy_first = grow([[1], [2]], [0, 1], sample_weight=[2, 1])
    assert conditions(heavy_first) == ["x0 <= 1.5 or missing", "x0 > 1.5"]


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([20.1, 20.2], ["x <= 20.15", "x > 20.15"]),
        ([1.0, np.nan], ["x is not missing", "x is missing"]),
        ([-np.inf, 0], ["x <= -inf", "x > -inf"]),
        ([3, np.inf], ["x <= 3", "x > 3"]),
        ([False, True], ["x is False", "x is True"]),
        (["a", "b,c"], ["x in {a}", "x in {'b,c'}"]),
        (pd.to_datetime(["2024", None], utc=True), ["x is not missing", "x is missing"]),
        (["a", None], ["x in {a}", "x is unseen or missing"]),
        (pd.Categorical([1, "one"]), ["x in {1}", "x in {'one'}"]),
    ],
)
def test_each_kind_of_split_has_its_words(x, expected):
    assert conditions(grow(pd.DataFrame({"x": x}), [0, 1])) == expected


def test_thousands_of_levels_are_counted_unless_all_are_asked_for():
    labels = [f"id{i:04}" for i in range(3000)]
    tree = grow(pd.DataFrame({"x": labels}), np.arange(3000) >= 1000)
    assert conditions(tree)[0].endswith("id0011, ... 988 more}")
    assert conditions(tree, max_levels=1)[0] == "x in {id0000, ... 999 more}"
    assert conditions(tree, max_levels=None)[0] == "x in {" + ", ".join(labels[:1000]) + "}"


def test_a_cut_says_how_many_leaves_it_hides():
    tree = grow([[1], [2], [3]], [2, 3, 7])
    assert tree.to_text(max_depth=0) == "all rows: 4 (n=3) ... 3 leaves below"
    assert tree.to_text(max_depth=1).splitlines()[1:-1] == [
        "|  x0 <= 2.5: 2.5 (n=2) ... 2 leaves below",
        "|  x0 > 2.5: 7 (n=1)",
    ]
    assert tree.to_text(max_depth=99) == tree.to_text()


@pytest.mark.parametrize("limit", [{"max_depth": -1}, {"max_depth": 1.5}, {"max_levels": 0}])
def test_bad_limits_are_refused(limit):
    with pytest.raises(ValueError, match=next(iter(limit))):
        grow([[1], [2]], [0, 1]).to_text(**limit)


@pytest.mark.parametrize("y", [[1e9, 1e9 + 1], [1e-9, 2e-9], [1234567, -7654321]])
def test_predictions_stay_apart_at_any_offset_and_scale(y):
    lines = grow([[1], [2]], y).to_text().splitlines()[1:-1]
    assert [float(LINE.match(line)[4]) for line in lines] == y


def test_a_deep_tree_prints_in_lines_of_bounded_length():
    tree = grow(np.arange(1200.0)[:, None], np.arange(1200) % 2)
    lines = tree.to_text().splitlines()
    assert len(lines) == tree.node_count + 1
    assert max(map(len, lines)) < 160
    assert sum("[1199] " in line for line in lines) == 2


def test_a_name_stays_on_its_line():
    tree = grow(pd.DataFrame({AWKWARD_NAME: [1, 2]}), [0, 1])
    assert conditions(tree)[0] == AWKWARD_NAME.replace("\n", "\\n") + " <= 1.5"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        assert tag in ("div", "p", "details", "summary", "code")
        self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, text):
        self.texts.append((self.open[-1], text))


def test_html_holds_the_lines_of_the_text_as_text():
    X = pd.DataFrame({AWKWARD_NAME: ["<script>", "</code>", "&amp;", "$1$"]})
    tree = grow(X, [0, 1, 2, 3])
    page = Page(tree._repr_html_())
    *outline, footnote = tree.to_text().splitlines()
    lines = [("code", line.lstrip("| ")) for line in outline]
    assert page.texts == [("p", "Tree of 4 leaves and depth 2"), *lines, ("p", footnote)]
    assert not page.open


def test_html_of_a_large_tree_is_cut_and_says_so():
    x = np.arange(4096.0)
    page = Page(grow(x[:, None], x)._repr_html_())
    assert page.texts[0][1] == "Tree of 4,096 leaves and depth 12, cut to depth 7"
    assert sum(text.endswith("32 leaves below") for _, text in page.texts) == 128


def test_the_manual_shows_what_its_examples_print(capsys):
    page = (Path(__file__).parents[2] / "docs" / "explaining.md").read_text(encoding="utf-8")
    code, shown = (
        re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL) for kind in ("python", "text")
    )
    exec("".join(code[: len(shown) + 1]), {})
    assert capsys.readouterr().out == "".join(shown)

import pytest

from cartjit.__main__ import show_timings, show_tree


def test_the_tree_is_printed_with_the_names_of_its_features(capsys):
    show_tree()
    conditions = [line for line in capsys.readouterr().out.splitlines() if "<=" in line]
    assert "s5" in conditions[0]
    assert any("bmi" in line for line in conditions)


def test_the_exact_splitters_report_the_work_that_scikit_learn_does(capsys):
    show_timings(n_rows=3000, depth=4)
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[-5:]]
    work = {name: (int(leaves), float(error)) for name, _, _, leaves, error in rows}
    for splitter in "best", "sorted", "screened":
        assert work[f'splitter="{splitter}"'] == pytest.approx(work["scikit-learn"])
    assert work['splitter="hist"'] == pytest.approx(work["scikit-learn"], rel=0.05)

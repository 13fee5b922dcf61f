import numpy as np
import pytest
from matplotlib.figure import Figure

from cqnn import QNN, plots
from cqnn.studies import Study, summarize
from tests.oracles import random_case

SMALL = {"draws": 3, "restarts": 2, "n_samples": 12, "max_iter": 3}


@pytest.fixture
def ax():
    return Figure().add_subplot()


def labels(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def test_each_family_gets_a_curve_of_its_mean_loss(ax):
    students = [QNN(depth, 2, 1, entangle) for depth in (2, 1) for entangle in ("none", "all")]
    table = Study(students, QNN(3, 2, 1), **SMALL).run()
    assert plots.loss_against_depth(table, ax=ax) is ax
    assert labels(ax) == ["A0", "A1", "held out"]
    best = table.query("family == 'A1'").groupby(["n_layers", "draw"]).loss.min().unstack().to_numpy()
    line, bars = next(line for line in ax.lines if line.get_label() == "A1"), ax.collections[1]
    np.testing.assert_allclose(line.get_xydata(), np.c_[[1, 2], best.mean(axis=1)])
    low, high = np.array(bars.get_segments())[:, :, 1].T
    np.testing.assert_allclose(high, best.mean(axis=1) + best.std(axis=1))
    assert (low > 0).all()


def test_circuits_without_layers_are_drawn_against_their_parameters(ax):
    summary = summarize(Study([random_case(0).network(), QNN(1, 3, 2)], QNN(1, 2, 2), **SMALL).run())
    with pytest.raises(ValueError, match="'circuit' has no n_layers"):
        plots.loss_against_depth(summary, x="n_layers", ax=ax)
    plots.loss_against_depth(summary, held_out=False, ax=ax)
    assert labels(ax) == ["circuit", "A1"]
    assert ax.get_xlabel().startswith("parameters")


def test_students_of_one_family_and_size_are_told_apart_by_name(ax):
    students = {"slow": QNN(1, 1, frequencies=0.5), "fast": QNN(1, 1, frequencies=3)}
    plots.loss_against_depth(Study(students, np.sin, **SMALL).run(), held_out=False, ax=ax)
    assert labels(ax) == ["slow", "fast"]


def test_gamma_follows_the_closed_form_for_a0(ax):
    depths = np.arange(1, 5)
    networks = [QNN(depth, q, 1, "none") for q in (1, 3) for depth in depths]
    assert plots.gamma([*networks, QNN(5, 1, 1, "none", absolute=True)], ax=ax) is ax
    assert labels(ax) == ["$Q$ = 1", "$Q$ = 3"]
    for line in ax.lines:
        np.testing.assert_allclose(line.get_xydata(), np.c_[depths, 2 * 3 ** (depths - 1) / (3 * depths)])

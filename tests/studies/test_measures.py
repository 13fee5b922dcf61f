"""The measures as columns of `describe`, and their plot."""

import cirq
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from cqnn import QNN, fourier, metrics, plots
from cqnn.studies import describe

NET, X = QNN(2, 2), np.linspace(-1, 1, 30)


@pytest.fixture(scope="module")
def table():
    return describe({"$plain$": NET, "noisy": NET.with_noise(cirq.bit_flip(0.1))}, "all", x=0.4, X=X, seed=3)


def test_each_column_is_its_measure(table):
    figures = {
        "expressibility": metrics.expressibility(NET, 0.4, 3),
        "entangling_capability": metrics.entangling_capability(NET, 0.4, 3),
        "gradient_variance": metrics.gradient_variance(NET, 0.4).average,
        "effective_dimension": metrics.effective_dimension(NET, X, seed=3),
        "fourier_correlation": fourier.correlation(NET, seed=3).mean,
    }
    for name, figure in figures.items():
        assert (table[name][0], table[f"{name}_stderr"][0]) == (figure, figure.stderr)
    assert table.lie_dimension[0] == 15


def test_a_refused_network_is_missing(table):
    missing = {name for name in table if table[name].isna()[1] and not name.endswith("stderr")}
    assert missing == {"n_harmonics", "gamma", "expressibility", "entangling_capability", "lie_dimension"}


@pytest.mark.parametrize(
    ("measure", "options", "message"),
    [
        ("expressibility", {}, "x must be given"),
        ("gradient_variance", {"x": [1, 2]}, "x must have shape"),
        ("effective_dimension", {}, "X must be given"),
        ("effective_dimension", {"X": X[:5]}, "at least 19"),
        ("fourier_correlation", {"seed": -1}, "seed must be"),
        ("beauty", {}, "measures must be one of"),
    ],
)
def test_bad_arguments_are_not_taken_for_refusals(measure, options, message):
    with pytest.raises(ValueError, match=message):
        describe(NET, measure, **options)


def test_the_plot_has_a_panel_for_each_measure(table):
    panels = plots.compare(table)
    assert len(panels) == 8
    assert [label.get_text() for label in panels[0].get_yticklabels()] == [r"\$plain\$", "noisy"]
    (panel,) = plots.compare(table, "effective_dimension", ax=[plt.figure().add_subplot()])
    points, _, (bars,) = panel.containers[0]
    np.testing.assert_allclose(np.array(points.get_xdata(), float), table.effective_dimension)
    np.testing.assert_allclose(
        np.ptp(bars.get_segments(), axis=1)[:, 0], 2 * table.effective_dimension_stderr
    )
    plt.close("all")


def test_the_plot_leaves_out_a_count_past_the_largest_float(table):
    (panel,) = plots.compare(table.assign(n_harmonics=pd.Series([10**400, 5], dtype=object)), "n_harmonics")
    panel.figure.canvas.draw()
    assert panel.get_xlim()[1] < 10
    plt.close("all")

"""The examples in docs/examples.md show what their text says."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

DOCS = Path(__file__).parents[1] / "docs"
BLOCKS = re.findall(
    r"```python\n(.*?)```\n\n!\[.*?\]\(images/(\w+)\.png\)", (DOCS / "examples.md").read_text("utf-8"), re.S
)
EXAMPLES = {image: code for code, image in BLOCKS}


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name):
        assert EXAMPLES[name].count("\n") < 30
        exec(EXAMPLES[name], namespace := {})
        assert plt.imread(f"{name}.png").shape == plt.imread(DOCS / "images" / f"{name}.png").shape
        return namespace

    monkeypatch.chdir(tmp_path)
    yield run
    plt.close("all")


def test_entanglers(run):
    summary = run("entanglers")["summary"]
    counts, losses = (
        summary.pivot(index="n_layers", columns="family", values=v) for v in ("n_harmonics", "test_loss_mean")
    )
    assert set(counts.astype(float).idxmax(axis=1)) == {"A1 cnot_ring"}
    assert losses.loc[4].max() < losses.loc[1].min() / 10


def test_comparison(run):
    table = run("comparison")["table"].set_index("student")
    assert table.gamma.idxmin() == table.expressibility.idxmax() == table.test_loss_mean.idxmax() == "none"
    assert np.ptp(table.expressibility.drop("none")) < table.expressibility["none"] / 10
    assert table.gamma.corr(table.test_loss_mean, method="spearman") < -0.6


def test_plateaus(run):
    curves = run("plateaus")["curves"]
    for n_layers in (1, 2, 4):
        assert curves["local", n_layers][-1] == pytest.approx(curves["local", n_layers][-2], rel=0.02)
        assert 0 < curves["global", n_layers][-1] < 1e-10 * curves["global", n_layers][-2]


def test_frequencies(run):
    example = run("frequencies")
    frozen, trainable = example["results"].values()
    starts = ([restart.history[0] for restart in result.restarts] for result in (frozen, trainable))
    np.testing.assert_allclose(*starts, rtol=1e-12)
    assert trainable.loss < 1e-4 < 0.1 < frozen.loss


def test_coefficients(run):
    example = run("coefficients")
    coefficients, samples = (
        example["coefficients"],
        example["net"].predict(example["draws"], np.arange(16) * np.pi / 8),
    )
    np.testing.assert_allclose(coefficients, np.fft.rfft(samples)[:, :7] / 16, atol=1e-12)
    assert abs(coefficients[:, 6]).mean() < abs(coefficients[:, 1]).mean() / 10


def test_classes(run):
    assert run("classes")["accuracy"] > 0.93

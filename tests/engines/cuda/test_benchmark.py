"""The GPU benchmark at a toy size, since no machine without a GPU can run it whole."""

from dataclasses import replace

import pytest

import cqnn
from benchmarks.peers.common import Workload
from benchmarks.timing import seconds
from cqnn.paper.lab import QUICK

jax = pytest.importorskip("jax")


@pytest.fixture
def script():
    from benchmarks import cuda

    x64 = jax.config.jax_enable_x64
    yield cuda
    jax.config.update("jax_enable_x64", x64)


@pytest.mark.parametrize("entangled", [False, True])
def test_the_contenders_gradients_are_compared(cupy, script, entangled, monkeypatch):
    workload, right = Workload(2, 2, 1, entangled, 5), cqnn.CudaEngine.loss_and_grad
    monkeypatch.setattr(script, "milliseconds", lambda calls, **_: {n: seconds(calls[n]) for n in calls})
    script.gradients(workload, 3)
    monkeypatch.setattr(script, "jax_steps", lambda *_: [])
    monkeypatch.setattr(
        cqnn.CudaEngine, "loss_and_grad", lambda *call: [1.01 * part for part in right(*call)]
    )
    with pytest.raises(AssertionError):
        script.gradients(workload, 3)


def test_both_engines_do_the_same_fits(cupy, script, monkeypatch):
    monkeypatch.setattr(script, "WIDTHS", [2])
    monkeypatch.setattr("cqnn.get_threads", lambda: 1)
    sizes = replace(QUICK, depths=(1,), n_samples=12, adam_steps=2, lm_steps=2)
    assert script.fig5(sizes, "cuda")[1:] == pytest.approx(script.fig5(sizes, "native")[1:])

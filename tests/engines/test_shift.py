import tracemalloc

import numpy as np

import cqnn
from cqnn.engines import shift
from tests.oracles import CirqEngine


class Cosines(shift.ForwardEngine):
    """Σ cos(angle), which parameter shift differentiates exactly."""

    def expectations(self, program, slots):
        assert type(slots) is np.ndarray
        assert np.abs(slots).max() <= np.pi
        return cqnn.Estimate(np.cos(slots).sum(axis=1, keepdims=True), np.zeros((len(slots), 1)))


def test_a_jacobian_never_holds_all_shifted_rows():
    net, X = cqnn.QNN(20, 8, 1), np.linspace(0, 9, 100)
    params = net.random_params(0)
    tracemalloc.start()
    slopes = net.input_gradient(params, X, Cosines()), net.jacobian(params, X, Cosines())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6  # the shifted rows hold 164 MB
    above, below = (net.predict(params, X + step, Cosines()) for step in (1e-6, -1e-6))
    np.testing.assert_allclose(slopes[0][:, 0], (above - below) / 2e-6, atol=1e-5)


def test_blocks_may_end_within_a_samples_shifts(monkeypatch):
    net, X = cqnn.QNN(1, 1, 1, readout=["general_sum", "x_sum"]), [0.3, 7.0]
    monkeypatch.setattr(shift, "_BLOCK_ENTRIES", 5 * net.program.slots.n_slots)
    params = net.random_params(0, size=2)
    np.testing.assert_allclose(net.jacobian(params, X, CirqEngine()), net.jacobian(params, X), atol=1e-9)

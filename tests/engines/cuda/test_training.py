"""`fit`, studies and the regressor on the CUDA engine, against the same on the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cqnn
from tests.engines.cuda.cases import LONE_QUBITS


@pytest.mark.parametrize(
    ("n_samples", "options"),
    [
        (40, {"optimizer": "lm"}),
        (5, {"optimizer": "lm", "loss": "huber"}),
        (40, {"optimizer": "lm", "loss": "logistic"}),
        (40, {"optimizer": "adam", "target_loss": 1.0}),
        (40, {"optimizer": "lbfgs"}),
        (40, {"loss": lambda F, y: (np.log(np.cosh(F - y)), np.tanh(F - y))}),
    ],
)
def test_training_on_the_device_follows_training_on_the_cpu(cupy, n_samples, options):
    net, X = LONE_QUBITS, np.random.default_rng(0).uniform(size=(n_samples, 2))
    got, expected = (
        cqnn.fit(net, X, X[:, 0], restarts=4, max_iter=6, engine=engine, **options)
        for engine in ("cuda", "native")
    )
    for ours, theirs in zip(got.restarts, expected.restarts, strict=True):
        assert_allclose(ours.history, theirs.history, rtol=1e-7)
        assert_allclose(ours.params, theirs.params, atol=1e-7)


def test_training_uploads_the_data_and_the_starts_once(host):
    net, X = LONE_QUBITS, np.zeros((50, 2))
    host.uploaded.clear()
    cqnn.fit(net, X, X[:, 0], restarts=3, max_iter=4, engine="cuda")
    assert host.uploaded == [100, 50, 3 * net.n_params]

"""The CUDA engine against the native one: on a GPU if there is one, and on the host in any case."""

import sys
from operator import attrgetter
from types import SimpleNamespace

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn.engines.cuda import engine as cuda_engine
from tests.engines.cuda import host_cupy
from tests.engines.cuda.cases import CASES, LONE_QUBITS, SMALL_CARD, launch_of


def assert_matches_native(net, n_samples, n_sets=2):
    rng = np.random.default_rng(0)
    params, X = net.random_params(rng, size=n_sets), rng.uniform(-1, 1, (n_samples, net.n_inputs))
    cotangent = rng.normal(size=(n_sets, n_samples, *net.output_shape))
    calls = [
        (net.predict,),
        (net.jacobian,),
        (net.input_gradient,),
        (net.vjp, cotangent),
        (net.loss_and_grad, cotangent[0]),
    ]
    for method, *extra in calls:
        for got, expected in zip(
            method(params, X, *extra, engine="cuda"), method(params, X, *extra), strict=True
        ):
            assert_allclose(got, expected, rtol=0, atol=1e-10, err_msg=method.__name__, strict=True)


@pytest.mark.parametrize("name", CASES)
def test_each_way_of_launching(cupy, small_card, name):
    net, n_samples, special = CASES[name]
    assert launch_of(net, SMALL_CARD)[1]._asdict().items() >= special.items()
    assert_matches_native(net, n_samples)


@pytest.mark.parametrize("net", [cqnn.QNN(4, 3, 1), cqnn.QNN(4, 5, 1)], ids=["registers", "teams"])
def test_half_turns_in_some_samples_do_not_overflow(cupy, net):
    """Each multiplies the norm by 1e32."""
    params, X = net.random_params(0), np.array([0.3, 1.0, 0.7, 1.0, 0.1])
    params[net.groups["omega"]], params[net.groups["beta"]] = np.pi / 2, 0
    assert_allclose(net.jacobian(params, X, "cuda"), net.jacobian(params, X), rtol=0, atol=1e-10)


@pytest.mark.parametrize("n_qubits", range(1, 21))
def test_every_size_on_a_gpu(gpu, n_qubits):
    assert_matches_native(cqnn.QNN(3, n_qubits, 2), 70 if n_qubits < 14 else 3)


def test_work_is_split_to_fit(cupy, monkeypatch):
    for name, limit in {"_TASKS_PER_PROCESSOR": 2, "_MAX_BLOCKS": 3}.items():
        monkeypatch.setattr(cuda_engine, name, limit)
    assert_matches_native(LONE_QUBITS, 150, n_sets=5)


def test_empty_batches_and_large_angles(cupy):
    net = LONE_QUBITS
    params = np.round(net.random_params(0, size=2) * 8) / 8
    assert net.predict(params, np.zeros((0, 2)), "cuda").shape == (2, 0)
    assert net.predict(params[:0], np.zeros((3, 2)), "cuda").shape == (0, 3)
    assert_allclose(
        net.predict(params, [[1e9, 0]], "cuda"), net.predict(params, [[1e9, 0]]), rtol=0, atol=1e-10
    )
    with pytest.raises(ValueError, match="finite angles"):
        net.predict(params * 1e200, [[1e200, 0]], "cuda")


def test_device_arrays_stay_on_the_device_and_results_repeat(cupy):
    net, X = LONE_QUBITS, np.linspace(0, 1, 200).reshape(2, 100).T
    params, y = net.random_params(0), X[:, 0]
    gradient = net.loss_and_grad(params, cupy.asarray(X), cupy.asarray(y), "cuda")[1]
    assert isinstance(gradient, cupy.ndarray)
    assert_array_equal(gradient.get(), net.loss_and_grad(params, X, y, "cuda")[1])
    with pytest.raises(ValueError, match="X must be finite"):
        net.predict(params, cupy.asarray(X + np.inf), "cuda")


def test_other_engines_and_tools_copy_device_arrays_to_the_host(cupy):
    net, X = LONE_QUBITS, np.linspace(0, 1, 8).reshape(4, 2)
    params = net.random_params(0)
    on_device = cupy.asarray(params), cupy.asarray(X)
    assert_array_equal(net.vjp(*on_device, cupy.asarray(X[:, 0]))[0], net.vjp(params, X, X[:, 0])[0])
    assert_array_equal(cqnn.Model(net, on_device[0]).predict(on_device[1]), net.predict(params, X))


def test_each_parameter_set_may_have_its_own_samples(cupy):
    rng, x, (a, b) = np.random.default_rng(0), sympy.Symbol("x"), sympy.symbols("a b")
    curved = cirq.Circuit(cirq.ry(a * sympy.cos(x))(cirq.q(0)), cirq.rx(b * x)(cirq.q(0)))
    for net in LONE_QUBITS, cqnn.QNN.from_cirq(curved, inputs=[x], params=[a, b]):
        params, X = net.random_params(rng, size=3), rng.uniform(size=(3, 40, net.n_inputs))
        y = rng.uniform(size=(3, 40, 1))
        losses, gradients = cqnn.engines.resolve("cuda").loss_and_grad(net.program, params, X, y)
        for row in range(3):
            loss, gradient = net.loss_and_grad(params[row], X[row], y[row, :, 0])
            assert_allclose([losses[row], *gradients[row]], [loss, *gradient], rtol=0, atol=1e-10)


def test_cupy_has_what_the_stand_in_allows():
    real, special = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.special")
    for name in host_cupy.FUNCTIONS | host_cupy.UFUNCS:
        assert hasattr(special, name) or callable(attrgetter(name)(real))
    assert set(dir(real.ndarray)) >= host_cupy.ATTRIBUTES


@pytest.mark.parametrize("n_qubits", [28, 33])
def test_a_state_too_large_for_the_card_is_refused(host, n_qubits):
    net = cqnn.QNN(2, n_qubits, 1)
    with pytest.raises(ValueError, match="GiB"):
        net.predict(net.random_params(0), [0.0], "cuda")


def test_no_gpu_and_no_cupy_each_get_one_message(monkeypatch):
    monkeypatch.setitem(
        sys.modules, "cupy", SimpleNamespace(cuda=SimpleNamespace(is_available=lambda: False))
    )
    with pytest.raises(OSError, match="needs an NVIDIA GPU"):
        cqnn.CudaEngine()
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(ModuleNotFoundError, match=r"\.\[cuda\]"):
        cqnn.CudaEngine()

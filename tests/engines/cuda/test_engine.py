"""The CUDA engine against the native one: on a GPU if there is one, and on the host in any case."""

import sys
from operator import attrgetter
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn.engines.cuda import engine as cuda_engine
from cqnn.engines.cuda.launch import Launch
from cqnn.engines.cuda.source import OPTIONS, TARGET, kernel_source
from cqnn.engines.plan import make_plan
from tests.engines.cuda import host_cupy
from tests.oracles import random_case

# Each network, its samples, and what is special about its launch.
CASES = {
    "lone qubits": (cqnn.QNN(2, 3, 2, "none", readout="general_product"), 33, {"together": False}),
    "registers": (
        cqnn.QNN(2, 3, 2, readout=["z_sum", "general_product"], absolute=True),
        35,
        {"unrolled": True},
    ),
    "own circuit": (random_case(3, n_qubits=4, n_gates=14).network(), 3, {"together": False}),
    "deep": (cqnn.QNN(200, 2, 1), 2, {"unrolled": False, "own_in_workspace": True}),
    "shared memory": (
        cqnn.QNN(2, 7, 1, readout=["x_sum", "general_product"]),
        2,
        {"together": True, "states_in_workspace": False},
    ),
    "device memory": (cqnn.QNN(2, 11, 1), 2, {"states_in_workspace": True, "block_bits": 7}),
}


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
def test_each_way_of_launching(cupy, name):
    net, n_samples, special = CASES[name]
    assert Launch.of(make_plan(net.program, TARGET), True, 48 * 1024)._asdict().items() >= special.items()
    assert_matches_native(net, n_samples)


@pytest.mark.parametrize("n_qubits", range(1, 21))
def test_every_size_on_a_gpu(gpu, n_qubits):
    assert_matches_native(cqnn.QNN(3, n_qubits, 2), 70 if n_qubits < 14 else 3)


def test_work_is_split_to_fit(cupy, monkeypatch):
    for name, limit in {"_MAX_PIECES": 2, "_MAX_BLOCKS": 3, "_MAX_PARTIAL_SUMS": 200}.items():
        monkeypatch.setattr(cuda_engine, name, limit)
    assert_matches_native(CASES["lone qubits"][0], 150, n_sets=5)


def test_empty_batches_and_large_angles(cupy):
    net = CASES["lone qubits"][0]
    params = np.round(net.random_params(0, size=2) * 8) / 8
    assert net.predict(params, np.zeros((0, 2)), "cuda").shape == (2, 0)
    assert net.predict(params[:0], np.zeros((3, 2)), "cuda").shape == (0, 3)
    assert_allclose(
        net.predict(params, [[1e9, 0]], "cuda"), net.predict(params, [[1e9, 0]]), rtol=0, atol=1e-10
    )
    with pytest.raises(ValueError, match="finite angles"):
        net.predict(params * 1e200, [[1e200, 0]], "cuda")


def test_device_arrays_stay_on_the_device_and_results_repeat(cupy):
    net, X = CASES["lone qubits"][0], np.linspace(0, 1, 200).reshape(2, 100).T
    params, y = net.random_params(0), X[:, 0]
    gradient = net.loss_and_grad(params, cupy.asarray(X), cupy.asarray(y), "cuda")[1]
    assert isinstance(gradient, cupy.ndarray)
    assert_array_equal(gradient.get(), net.loss_and_grad(params, X, y, "cuda")[1])
    with pytest.raises(ValueError, match="X must be finite"):
        net.predict(params, cupy.asarray(X + np.inf), "cuda")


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
    net, X = CASES["lone qubits"][0], np.random.default_rng(0).uniform(size=(n_samples, 2))
    got, expected = (
        cqnn.fit(net, X, X[:, 0], restarts=4, max_iter=6, engine=engine, **options)
        for engine in ("cuda", "native")
    )
    for ours, theirs in zip(got.restarts, expected.restarts, strict=True):
        assert_allclose(ours.history, theirs.history, rtol=1e-7)
        assert_allclose(ours.params, theirs.params, atol=1e-7)


def test_training_uploads_the_data_and_the_starts_once(host):
    net, X = CASES["lone qubits"][0], np.zeros((50, 2))
    host.uploaded.clear()
    cqnn.fit(net, X, X[:, 0], restarts=3, max_iter=4, engine="cuda")
    assert host.uploaded == [100, 50, 3 * net.n_params]


def test_cupy_has_what_the_stand_in_allows():
    real, special = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.special")
    for name in host_cupy.FUNCTIONS | host_cupy.UFUNCS:
        assert hasattr(special, name) or callable(attrgetter(name)(real))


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


@pytest.mark.parametrize(
    ("name", "kind"),
    list(zip(CASES, ["Predict", "Loss", "Vjp", "FeatureGradient", "Jacobian", "Loss"], strict=True)),
)
def test_nvrtc_compiles_the_source(name, kind):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    plan = make_plan(CASES[name][0].program, TARGET)
    source = kernel_source(plan, kind, Launch.of(plan, kind != "Predict", 48 * 1024))
    options = [option.encode() for option in (*OPTIONS, "--device-as-default-execution-space", "-arch=sm_90")]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()

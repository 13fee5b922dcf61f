import os
import pickle
import tracemalloc

import cirq
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit_ibm_runtime.fake_provider import FakeBelemV2
from threadpoolctl import threadpool_info, threadpool_limits

import cqnn
from tests.oracles import CirqEngine, random_case

OPTIMIZERS = ["lm", "lbfgs", "adam", "gd"]


def teacher_task(net, n_samples=40, seed=0):
    rng = np.random.default_rng(seed)
    X, teacher = rng.uniform(size=(n_samples, net.n_inputs)), net.random_params(rng)
    return X, net.predict(teacher, X), teacher


@pytest.fixture
def task():
    net = cqnn.QNN(2, 2, 2)
    return net, *teacher_task(net)[:2]


def test_a_student_matches_the_papers_teacher():
    net = cqnn.QNN(8, 4, 2)
    losses = [cqnn.fit(net, *teacher_task(net, 400, seed)[:2], restarts=5).loss for seed in range(3)]
    assert np.median(losses) < 2e-6


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_the_result_describes_every_restart(task, optimizer):
    net, X, y = task
    result = cqnn.fit(net, X, y, optimizer, restarts=3, max_iter=15)
    assert len(result.restarts) == 3
    assert result.loss == result.losses.min()
    for run in (result, *result.restarts):
        assert_allclose(run.loss, np.mean((net.predict(run.params, X) - y) ** 2), rtol=1e-10)
        assert (run.n_iter, run.history.shape, run.stop_reason) == (15, (16,), "max_iter")
        assert run.history[-1] < run.history[0]
    assert f"15 iterations of {optimizer}; restarts: 3 max_iter" in repr(result)
    assert_array_equal(pickle.loads(pickle.dumps(result)).params, result.params)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("n_samples", [30, 2500])
def test_a_restart_depends_on_neither_its_company_nor_the_threads(optimizer, n_samples):
    net = cqnn.QNN(6, 3, 3)
    X, y, _ = teacher_task(net, n_samples)
    starts = net.random_params(1, size=5)
    with threadpool_limits(2):
        together = cqnn.fit(net, X, y, optimizer, init=starts, max_iter=8, target_loss=0.05)
    cqnn.set_threads(1)
    try:
        alone = [cqnn.fit(net, X, y, optimizer, init=start, max_iter=8, target_loss=0.05) for start in starts]
    finally:
        cqnn.set_threads(None)
    for run, single in zip(together.restarts, alone, strict=True):
        assert_array_equal(run.params, single.params)
        assert_array_equal(run.history, single.history)


def test_more_restarts_begin_with_the_same_ones(task):
    few, many, other = (cqnn.fit(*task, restarts=n, seed=s, max_iter=5) for n, s in [(2, 3), (4, 3), (2, 4)])
    assert_array_equal(few.losses, many.losses[:2])
    assert not np.isin(other.losses, few.losses).any()


def test_a_student_does_not_start_on_the_teacher_of_the_same_seed(task):
    net, X, _ = task
    assert cqnn.fit(net, X, net.predict(net.random_params(0), X), seed=0, max_iter=0).loss > 1e-3


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_frozen_parameters_keep_each_starts_values(task, optimizer):
    net, X, y = task
    starts, frozen = net.random_params(1, size=2), net.groups["omega"]
    given = starts.copy()
    result = cqnn.fit(net, X, y, optimizer, init=starts, restarts=3, trainable=~frozen, max_iter=10)
    assert_array_equal(starts, given)
    for run, start in zip(result.restarts, starts[[0, 1, 0]], strict=True):
        assert_array_equal(run.params[frozen], start[frozen])
        assert (run.params[~frozen] != start[~frozen]).any()
        assert_allclose(run.loss, net.loss_and_grad(run.params, X, y)[0], rtol=1e-10)


@pytest.mark.parametrize(
    "net",
    [
        cqnn.QNN(2, 2, 1, readout=["z_sum", "general_product", cirq.X(cirq.LineQubit(1))]),
        cqnn.QNN(2, 2, 2, absolute=True),
        random_case(5).network(),
    ],
    ids=["readouts", "absolute", "from_cirq"],
)
@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
def test_a_start_near_the_teacher_finds_it(net, optimizer):
    X, y, teacher = teacher_task(net, 60)
    result = cqnn.fit(net, X, y, optimizer, init=teacher + net.random_params(1, low=-0.02, high=0.02))
    assert result.loss < 1e-5 * result.history[0]


def test_more_parameters_than_samples_interpolate():
    rng = np.random.default_rng(0)
    result = cqnn.fit(cqnn.QNN(5, 300, 3, "none"), rng.uniform(size=(20, 3)), rng.normal(size=20), restarts=1)
    assert (result.optimizer, result.stop_reason) == ("lm", "converged")
    assert result.loss < 1e-20


def test_many_rows_never_hold_the_whole_jacobian():
    net = cqnn.QNN(4, 2, 6)
    X, y, _ = teacher_task(net, 300_000)
    tracemalloc.start()
    result = cqnn.fit(net, X, y, restarts=1, max_iter=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * net.n_params * 8 / 4
    assert_allclose(result.loss, net.loss_and_grad(result.params, X, y)[0], rtol=1e-10)


@pytest.mark.parametrize("optimizer", [*OPTIMIZERS, "qng"])
@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_a_forward_engine_takes_the_same_steps_with_one_call_each(optimizer, loss):
    class Counting(CirqEngine):
        calls = 0

        def expectations(self, program, slots):
            self.calls += 1
            return super().expectations(program, slots)

    net, engine = cqnn.QNN(1, 1, 1), Counting()
    X, y, _ = teacher_task(net, 3)
    shifted, native = (
        cqnn.fit(net, X, y, optimizer, loss=loss, restarts=2, max_iter=2, engine=e)
        for e in (engine, "native")
    )
    assert_allclose(shifted.params, native.params, atol=1e-9)
    assert engine.calls == 3


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_qsim_and_a_fake_device_train(optimizer):
    pytest.importorskip("qsimcirq")
    net = cqnn.QNN(1, 2, 1)
    X, y, _ = teacher_task(net, 3)
    device = cqnn.IBMEngine(FakeBelemV2(), seed=0)
    native, qsim, noisy = (
        cqnn.fit(net, X, y, optimizer, restarts=1, max_iter=2, engine=e) for e in ("native", "qsim", device)
    )
    assert_allclose(qsim.params, native.params, atol=1e-4)
    assert net.loss_and_grad(noisy.params, X, y)[0] < native.history[0]


def test_stop_reasons(task):
    net, X, y = task
    reached = cqnn.fit(*task, restarts=1, target_loss=1e-2)
    assert reached.stop_reason == "target_loss"
    assert reached.history[-1] <= 1e-2 < reached.history[-2]
    assert cqnn.fit(net, X, np.full(len(X), 5.0), max_iter=2000).stop_reason == "converged"
    unbounded = cqnn.QNN(2, 2, 2, readout="general_product")
    exploded = cqnn.fit(unbounded, X, y, "gd", learning_rate=1e3, restarts=1)
    assert exploded.stop_reason == "diverged"
    assert np.isfinite(exploded.params).all()


def test_the_progress_bar_shows_only_when_asked_or_on_a_terminal(task, capsys):
    cqnn.fit(*task, max_iter=5)
    assert capsys.readouterr().err == ""
    cqnn.fit(*task, max_iter=50, restarts=2, target_loss=0.01, progress=True)
    assert "100/100" in capsys.readouterr().err


def test_blas_gets_its_threads_back(task):
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        cqnn.fit(*task, max_iter=1)
        assert threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_fit():
    net = cqnn.QNN(8, 4, 2)
    X, y, _ = teacher_task(net, 400)
    expected = cqnn.fit(net, X, y, max_iter=2).loss
    if not (child := os.fork()):
        os._exit(cqnn.fit(net, X, y, max_iter=2).loss != expected)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"net": "A1"}, TypeError, "net must be a cqnn.QNN; got str"),
        ({"y": np.zeros((40, 1))}, ValueError, r"y must have shape \(40,\); got \(40, 1\)"),
        ({"y": np.full(40, np.nan)}, ValueError, "y must be finite"),
        ({"X": np.zeros((0, 2)), "y": []}, ValueError, "X must have at least one row"),
        ({"optimizer": "sgd"}, ValueError, "optimizer must be one of 'lm', .*; got 'sgd'"),
        ({"loss": "hinge"}, ValueError, "loss must be one of"),
        ({"restarts": 0}, ValueError, "restarts must be at least 1"),
        ({"max_iter": 1.5}, TypeError, "max_iter must be an integer"),
        ({"seed": -1}, ValueError, "seed must be"),
        ({"init": np.zeros(3)}, ValueError, r"init must have shape \(16,\)"),
        ({"init": np.zeros((3, 16)), "restarts": 2}, ValueError, "init must hold from 1 to restarts=2"),
        ({"trainable": [0, 1]}, TypeError, "trainable must be a boolean mask"),
        ({"trainable": np.zeros(16, bool)}, ValueError, "leave a parameter to train"),
        ({"learning_rate": 0.1}, ValueError, "learning_rate needs optimizer 'adam', 'gd', "),
        ({"optimizer": "gd", "learning_rate": 0}, ValueError, "learning_rate must be positive"),
        ({"tol": -1}, ValueError, "tol must not be negative"),
        ({"progress": "yes"}, TypeError, "progress must be True or False"),
    ],
)
def test_bad_arguments(task, arguments, error, message):
    with pytest.raises(error, match=message):
        cqnn.fit(**dict(zip(("net", "X", "y"), task, strict=True)) | arguments)


def test_a_problem_too_large_for_least_squares():
    net, X, y = cqnn.QNN(1, 90, 98, "none"), np.zeros((9000, 98)), np.zeros(9000)
    assert cqnn.fit(net, X, y, restarts=1, max_iter=0).optimizer == "lbfgs"
    with pytest.raises(ValueError, match="need 81,000,000"):
        cqnn.fit(net, X, y, "lm")


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
def test_a_barren_plateau_is_not_called_convergence(optimizer):
    net, X = cqnn.QNN(1, 100, readout="z_product", entangler="cz_ring"), np.linspace(0, 1, 24)
    assert cqnn.fit(net, X, np.sin(4 * X), optimizer, restarts=1).stop_reason == "stalled"

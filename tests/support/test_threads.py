"""The kernel under threads, forks and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cqnn


def gradient(shape=(3, 4, 500), engine="native"):
    n_layers, n_qubits, n_samples = shape
    net, X = cqnn.QNN(n_layers, n_qubits, 1), np.linspace(0, 1, n_samples)
    return np.column_stack(net.loss_and_grad(net.random_params(0, size=1), X, np.sin(X), engine))


@pytest.mark.parametrize("shape", [(4, 1, 5000), (3, 4, 501), (12, 16, 1), (12, 16, 3), (3, 16, 99)])
def test_results_do_not_depend_on_the_number_of_threads(shape):
    for threads in (2, 3, 16):
        assert_array_equal(
            gradient(shape, cqnn.NativeEngine(threads=threads)), gradient(shape, cqnn.NativeEngine(threads=1))
        )


def test_a_parameter_set_does_not_depend_on_the_others():
    net, X = cqnn.QNN(3, 3, 1), np.linspace(0, 1, 999)
    params = net.random_params(0, size=7)
    assert_array_equal(
        net.loss_and_grad(params, X, X)[1], [net.loss_and_grad(row, X, X)[1] for row in params]
    )


def test_calls_from_several_python_threads():
    shapes = [(2 + index % 3, 5, 300) for index in range(60)]
    with ThreadPoolExecutor(4) as pool:
        for shape, result in zip(shapes, pool.map(gradient, shapes), strict=True):
            assert_array_equal(result, gradient(shape))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_of_a_process_that_has_used_its_threads(method):
    net, X = cqnn.QNN(3, 4, 1), np.linspace(0, 1, 5000)
    expected = net.predict(net.random_params(0), X)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_array_equal(pool.apply_async(net.predict, (net.random_params(0), X)).get(120), expected)


@pytest.mark.parametrize("shape", [(40, 10, 4_000_000), (40, 20, 10_000), (6, 100, 1_000_000)])
def test_ctrl_c_stops_a_call_that_would_take_many_minutes(shape):
    expected = gradient()
    net = cqnn.QNN(*shape[:2], 1)
    params, X = net.random_params(0), np.zeros(shape[2])
    net.predict(params, X[:0])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        net.loss_and_grad(params, X, X)
    signal.signal(signal.SIGINT, previous)
    assert_array_equal(gradient(), expected)


BUSY_DAEMONS = """
import threading, time, numpy as np, cqnn
net = cqnn.QNN(8, 6, 1)
def work(X):
    while True:
        net.predict(np.ones(net.n_params), X)
for size in (8, 400, 10**7):
    threading.Thread(target=work, args=[np.zeros(size)], daemon=True).start()
time.sleep(0.3)
"""


def test_python_exits_cleanly_while_daemon_threads_compute():
    subprocess.run([sys.executable, "-c", BUSY_DAEMONS], check=True, timeout=120)


def test_the_users_limit(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cqnn._support.threads.limit", 0)
        cqnn.set_threads(1)
        assert cqnn.get_threads() == 1
        patch.setenv("CQNN_NUM_THREADS", "many")
        with pytest.raises(TypeError, match="CQNN_NUM_THREADS must be an integer; got 'many'"):
            cqnn.set_threads(None)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_cpu_affinity_is_respected():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert cqnn.get_threads() == 1
    finally:
        os.sched_setaffinity(0, allowed)


POOL_CPUS = """
import os, numpy as np, cqnn
net = cqnn.QNN(8, 4, 1)
net.predict(np.ones(net.n_params), [0.0])
before, allowed = set(os.listdir("/proc/self/task")), os.sched_getaffinity(0)
net.predict(np.ones(net.n_params), np.zeros(1000), cqnn.NativeEngine(threads=2))
(started,) = set(os.listdir("/proc/self/task")) - before
assert os.sched_getaffinity(0) == allowed
assert len(allowed ^ os.sched_getaffinity(int(started))) == 1
"""


@pytest.mark.skipif(sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_the_pool_leaves_the_caller_a_cpu_of_its_own():
    subprocess.run([sys.executable, "-c", POOL_CPUS], check=True, timeout=120)

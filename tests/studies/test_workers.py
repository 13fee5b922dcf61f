import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cirq
import pytest
import threadpoolctl

import cqnn
from cqnn.studies import read, workers
from tests.studies.cases import assert_same_numbers, long_study, small_study

CHILD = """
import signal, sys
from tests.studies.cases import long_study

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore Ctrl-C.
long_study().run(sys.argv[1], workers=2)
"""


@pytest.fixture(scope="module")
def undisturbed():
    return long_study().run(workers=1)


def wait_for_fits(folder, count):
    deadline = time.monotonic() + 300
    while len(list(folder.glob("fits/*.json"))) < count:
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_study_resumes_to_the_same_numbers(tmp_path, undisturbed, stop):
    command = [sys.executable, "-c", CHILD, tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE) as child:
        wait_for_fits(tmp_path, 6)
        child.send_signal(stop)
        child.communicate(timeout=120)  # The pipe closes only once the workers have gone too.
    stored = read(tmp_path)
    assert 6 <= len(stored) < len(undisturbed)
    resumed = long_study().run(tmp_path, workers=1)
    assert_same_numbers(resumed, undisturbed)
    assert stored.seconds.isin(resumed.seconds).all()


def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(tmp_path, undisturbed):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        ThreadPoolExecutor(1) as background,
    ):
        running = background.submit(long_study().run, tmp_path, scheduler=cluster.scheduler_address)
        wait_for_fits(tmp_path, 6)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert len(read(tmp_path)) < len(undisturbed)
        assert_same_numbers(running.result(timeout=300), undisturbed)


def test_workers_get_students_with_gates_that_they_cannot_import():
    class Hadamard(cirq.testing.SingleQubitGate):
        def _unitary_(self):
            return cirq.unitary(cirq.H)

    study = small_study(students=cqnn.QNN(1, 2, 1, entangler=lambda qubits: Hadamard()(qubits[0])))
    assert_same_numbers(study.run(workers=2), study.run(workers=1))


def test_local_workers_share_out_the_cores(monkeypatch):
    def threads_in_use():
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        return os.getpid(), max(cqnn._support.threads.get_threads(), *pools)

    monkeypatch.setattr(workers, "WORKER_START_SECONDS", 0)
    monkeypatch.setattr(workers.threads, "get_threads", lambda: 2)
    first, *results = workers.run_locally(iter([threads_in_use] * 5), 5, workers=None)
    assert first[0] == os.getpid()
    assert all(pid != os.getpid() and count == 1 for pid, count in results)
    assert len(results) == 4


def test_a_short_study_starts_no_workers():
    assert set(workers.run_locally(iter([os.getpid] * 4), 4, workers=None)) == {os.getpid()}


def test_progress_counts_the_stored_fits(tmp_path, capsys):
    small_study().run(tmp_path)
    assert not capsys.readouterr().err
    next((tmp_path / "fits").iterdir()).unlink()
    small_study().run(tmp_path, progress=True)
    bar = capsys.readouterr().err
    assert "7/8" in bar
    assert "8/8" in bar


def test_a_notebook_gets_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    small_study().run()
    assert "0/8" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 2, "scheduler": object()}])
def test_bad_workers_are_refused(options):
    with pytest.raises(ValueError, match="workers must"):
        small_study().run(**options)

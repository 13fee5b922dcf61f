"""Budgets, limits, failures and resuming, against the stand-in."""

import copy
import json
import logging
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import qiskit_ibm_runtime
from qiskit_ibm_runtime.fake_provider import FakeFractionalBackend

import cqnn
from cqnn.engines.ibm import BudgetError, DeviceError, JobPlan, jobs
from tests.engines.ibm.stand_in import TOKEN, Crash, Service
from tests.oracles import random_case

NET = cqnn.QNN(2, 2, 1, readout="x_sum")
PARAMS = np.linspace(-1.3, 1.4, NET.n_params)
X = np.linspace(0, 1, 11)
SHOTS = 500
FIXTURE = Path(__file__).parents[2] / "data" / "hardware" / "jobs_format_1"


@pytest.fixture(autouse=True)
def _three_jobs_in_a_fresh_folder(tmp_path, monkeypatch):
    """A job has room for two runs of two copies, and the two calibrations."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jobs, "MAX_EXECUTIONS", 4 * SHOTS)


def engine_on(service, **options):
    return cqnn.IBMEngine(service.backend, SHOTS, **options)


def assert_right(engine):
    values, stderr = NET.estimate(PARAMS, X, engine)
    assert (np.abs(values - NET.predict(PARAMS, X)) < 4.5 * stderr).all()
    assert stderr.max() < 0.1
    return values


def executions(submission):
    return sum(item.size() for item in submission.program.items) * submission.program.shots


def test_the_plan_is_what_is_then_submitted():
    service = Service()
    engine = engine_on(service)
    plan = engine.plan(NET.predict, PARAMS, X)
    assert not service.submissions
    assert not Path("cqnn-jobs").exists()
    assert_right(engine)
    sizes = [executions(submission) for submission in service.submissions.values()]
    assert (plan.jobs, plan.executions, plan.copies) == (len(sizes), sum(sizes), 2)
    assert sizes == [4 * SHOTS] * 3
    assert engine.spent == pytest.approx(plan.qpu_seconds)
    assert 3 * 2 + plan.executions * 250e-6 < plan.qpu_seconds < 3 * 2 + plan.executions * 300e-6


def test_only_the_needed_qubits_are_measured_with_the_devices_own_gates():
    service = Service()
    net = cqnn.QNN(2, 4, 1, entangler="cnot_ring", readout=cqnn.QNN(1, 1).observable())
    net.predict(net.random_params(0), [0.3], engine_on(service))
    circuit = service.submissions["job0"].program.items[0].circuit
    assert circuit.count_ops()["measure"] == 1
    assert set(circuit.count_ops()) <= {"rz", "sx", "x", "cx", "measure"}
    pairs = {
        tuple(sorted(circuit.find_bit(q).index for q in i.qubits)) for i in circuit.get_instructions("cx")
    }
    assert pairs <= {(0, 1), (1, 2), (1, 3), (3, 4)}


@pytest.mark.parametrize("snapshot", [None, FakeFractionalBackend()], ids=["belem", "fractional"])
def test_a_users_circuit_survives_the_wire_format(snapshot, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_EXECUTIONS", 10**7)
    case = random_case(3)
    net, rows = case.network(), np.array([[0.2, 0.9], [-1.0, 0.4]])
    params = net.random_params(1)
    values, stderr = net.estimate(params, rows, engine_on(Service(snapshot=snapshot), mitigation="zne"))
    assert (np.abs(values - case.outputs(params, rows)) < 4.5 * stderr).all()


def test_the_budget_covers_all_calls_and_nothing_past_it_is_submitted():
    service = Service()
    engine = engine_on(service, budget=10)
    assert_right(engine)
    with pytest.raises(BudgetError, match=r"3 jobs, 6,000 executions.*A budget of 16 allows it"):
        NET.predict(PARAMS, X, copy.deepcopy(engine))
    assert len(service.submissions) == 3
    engine.budget = 16
    assert_right(engine)
    assert len(service.submissions) == 6  # the same engine, asked again, measures again


def test_a_device_has_a_budget_by_default():
    service = Service()
    with pytest.raises(BudgetError, match="60 s of the budget"):
        NET.loss_and_grad(PARAMS, X, X, engine_on(service))
    assert not service.submissions


@pytest.mark.parametrize("fate", ["Failed", "Cancelled"])
@pytest.mark.parametrize("same_engine", [False, True])
def test_after_one_failed_job_only_that_one_is_submitted_again(fate, same_engine):
    service = Service(["Completed", fate])
    engine = engine_on(service)
    with pytest.raises(DeviceError, match=r"1 of 3 jobs.*job1.*A rerun collects"):
        NET.predict(PARAMS, X, engine)
    engine = engine if same_engine else engine_on(service)
    assert engine.plan(NET.predict, PARAMS, X).jobs == 1
    assert_right(engine)
    assert len(service.submissions) == 4


def test_a_failed_fit_that_is_run_again_on_its_engine_pays_only_for_the_rest(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_EXECUTIONS", 10**7)
    service = Service(["Completed", "Completed", "Failed"])
    engine = engine_on(service, mitigation="none", copies=1)
    options = {"optimizer": "gd", "restarts": 1, "max_iter": 3, "engine": engine}
    with pytest.raises(DeviceError):
        cqnn.fit(cqnn.QNN(1, 1), [0.5], [0.2], **options)
    result = cqnn.fit(cqnn.QNN(1, 1), [0.5], [0.2], **options)
    assert len(service.submissions) == len(result.history) + 1


def test_retrying_a_repeated_measurement_gives_new_shots():
    engine = engine_on(Service(["Completed", "Failed"]))
    first = NET.predict(PARAMS, X[:2], engine)
    with pytest.raises(DeviceError):
        NET.predict(PARAMS, X[:2], engine)
    assert (NET.predict(PARAMS, X[:2], engine) != first).any()


def test_after_a_time_out_the_waiting_jobs_are_collected():
    service = Service(["Queued", "Completed", "Running"])
    with pytest.raises(DeviceError, match=r"2 of 3 jobs.*Timed out"):
        NET.predict(PARAMS, X, engine_on(service, timeout=0))
    for submission in service.submissions.values():
        submission.status = "Completed"
    assert_right(engine_on(service, budget=0))
    assert len(service.submissions) == 3


@pytest.mark.parametrize(("fate", "error"), [("crash", Crash), ("refused", DeviceError)])
def test_after_a_break_in_submitting_no_row_is_paid_for_twice(fate, error):
    service = Service(["Completed", fate])
    with pytest.raises(error):
        NET.predict(PARAMS, X, engine_on(service))
    assert_right(engine_on(service))
    assert len(service.submissions) == 3


def test_a_rerun_may_place_its_copies_differently():
    service = Service(["Completed", "crash"])
    with pytest.raises(Crash):
        NET.predict(PARAMS, X, engine_on(service))
    assert_right(engine_on(service, copies=1))
    assert len(service.submissions) == 2 + 2  # three rows were left


def test_an_unreachable_service_is_not_taken_for_lost_jobs():
    service = Service(["Completed", "crash"])
    with pytest.raises(Crash):
        NET.predict(PARAMS, X, engine_on(service))
    service.reachable = False
    with pytest.raises(DeviceError, match="503"):
        NET.predict(PARAMS, X, engine_on(service))
    assert len(service.submissions) == 2


def test_a_finished_call_is_replayed_aloud_and_other_work_is_not(caplog):
    service = Service()
    first = assert_right(engine_on(service))
    assert not caplog.records
    assert engine_on(service).plan(NET.predict, PARAMS, X) == JobPlan()
    np.testing.assert_array_equal(assert_right(engine_on(service)), first)
    assert "delete it to measure again" in caplog.text
    other_readout = cqnn.QNN(2, 2, 1, readout="y_sum")
    assert engine_on(service).plan(other_readout.predict, PARAMS, X).jobs == 3
    assert engine_on(service).plan(NET.predict, PARAMS, X + 1e-4).jobs == 3
    assert engine_on(service, mitigation="none").plan(NET.predict, PARAMS, X).jobs == 2
    assert len(service.submissions) == 3


def test_nothing_is_submitted_if_it_cannot_be_recorded():
    service = Service()
    Path("taken").write_text("")
    with pytest.raises(OSError, match="taken"):
        NET.predict(PARAMS, X, engine_on(service, record="taken"))
    assert not service.submissions


def test_a_format_1_record_still_resumes():
    """It holds one collected job, one that is known by its id and one that is known only by its tag."""
    service = Service()
    NET.predict(PARAMS, X, engine_on(service, record="elsewhere"))
    [path] = shutil.copytree(FIXTURE, Path("cqnn-jobs")).iterdir()
    collected, _, untold = json.loads(path.read_text())["jobs"]
    service.submissions["job2"].options["job_tags"] = [untold["tag"]]
    values = assert_right(engine_on(service, budget=0))
    np.testing.assert_array_equal(values[:4], np.array(collected["moments"])[:, 0, 0])


@pytest.mark.parametrize("text", ['{"format": 2, "backend": "b", "jobs": []}', '{"format": 1, "ba', "[]"])
def test_a_record_that_cannot_be_read_is_kept_and_stops_the_call(text):
    service = Service()
    [path] = shutil.copytree(FIXTURE, Path("cqnn-jobs")).iterdir()
    path.write_text(text)
    with pytest.raises(ValueError, match="must be a job record in format 1"):
        NET.predict(PARAMS, X, engine_on(service))
    assert (path.read_text(), service.submissions) == (text, {})


@pytest.mark.parametrize("change", [{"moments": [[[0.5], [0.1]]]}, {"stop": 6}, {"start": -4}])
def test_a_record_whose_rows_do_not_fit_is_refused(change):
    [path] = shutil.copytree(FIXTURE, Path("cqnn-jobs")).iterdir()
    record = json.loads(path.read_text())
    record["jobs"][0] |= change
    path.write_text(json.dumps(record))
    with pytest.raises(ValueError, match="does not match the rows"):
        NET.predict(PARAMS, X, engine_on(Service()))


def test_credentials_come_from_qiskits_store_and_are_never_written(monkeypatch, caplog):
    service = Service()
    service_by_name = type("Account", (), {"backend": lambda _, name: {"ibm_belem": service.backend}[name]})
    monkeypatch.setattr(qiskit_ibm_runtime, "QiskitRuntimeService", service_by_name)
    caplog.set_level(logging.DEBUG, "cqnn")
    engine = cqnn.IBMEngine("ibm_belem", SHOTS)
    assert_right(engine)
    written = "".join(path.read_text() for path in Path().rglob("*") if path.is_file())
    assert "job2" in written
    assert TOKEN not in written + caplog.text + repr(engine)
    with pytest.raises(TypeError, match="credentials"):
        pickle.dumps(engine)

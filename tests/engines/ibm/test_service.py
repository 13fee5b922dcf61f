"""Budgets, limits, failures and resuming, against the stand-in."""

import copy
import json
import logging
import pickle
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import qiskit_ibm_runtime
from qiskit_ibm_runtime.fake_provider import FakeFractionalBackend

import cqnn
from cqnn.engines.ibm import BudgetError, DeviceError, JobPlan, RecordError, jobs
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


@pytest.mark.parametrize(
    ("fate", "error"), [("crash", Crash), ("refused", DeviceError), ("lost reply", DeviceError)]
)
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


def records():
    return {path: path.read_bytes() for path in Path("cqnn-jobs").iterdir()}


def test_a_finished_call_stops_a_new_engine_until_the_user_chooses(caplog):
    service = Service()
    first, before = assert_right(engine_on(service)), records()
    engine = engine_on(service)
    assert engine.plan(NET.predict, PARAMS, X) == JobPlan()
    with pytest.raises(RecordError, match=r'recorded="reuse".*recorded="remeasure"'):
        NET.predict(PARAMS, X, engine)
    assert not caplog.records
    engine.recorded = "reuse"
    np.testing.assert_array_equal(assert_right(engine), first)
    assert "reusing the measurement" in caplog.text
    assert (len(service.submissions), records()) == (3, before)

    second = assert_right(engine_on(service, recorded="remeasure"))
    assert (second != first).any()
    assert len(service.submissions) == 6
    assert before.items() < records().items()
    np.testing.assert_array_equal(assert_right(engine_on(service, recorded="reuse")), second)


def test_a_measurement_that_is_made_again_resumes_like_any_other():
    service = Service(["Completed"] * 4 + ["Failed"])
    assert_right(engine_on(service))
    with pytest.raises(DeviceError):
        NET.predict(PARAMS, X, engine_on(service, recorded="remeasure"))
    assert_right(engine_on(service, recorded="remeasure"))
    assert len(service.submissions) == 7
    assert any(b"job4" in content for content in records().values())  # the failed job may be on the bill


def test_a_failure_does_not_make_an_engine_pass_off_its_earlier_values_as_new():
    engine = engine_on(Service(["Completed", "Failed"]))
    NET.predict(PARAMS, X[:2], engine)
    with pytest.raises(DeviceError):
        NET.predict(PARAMS, X[2:4], engine)
    with pytest.raises(RecordError):
        NET.predict(PARAMS, X[:2], engine)


@pytest.mark.parametrize("earlier_fit", [False, True])
def test_a_new_engine_resumes_a_fit_when_told_to_reuse(earlier_fit, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_EXECUTIONS", 10**7)
    service = Service()

    def fit(**options):
        engine = engine_on(service, mitigation="none", copies=1, **options)
        return cqnn.fit(cqnn.QNN(1, 1), [0.5], [0.2], "gd", restarts=1, max_iter=3, engine=engine)

    paid = len(fit().history) if earlier_fit else 0
    service.fates = ["Completed", "Completed", "crash"]
    with pytest.raises(Crash):
        fit(recorded="remeasure")
    with pytest.raises(RecordError):
        fit()
    assert paid + len(fit(recorded="reuse").history) == len(service.submissions)


def test_a_study_resumes_a_fit_whose_first_call_another_fit_also_made(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_EXECUTIONS", 10**7)
    service = Service(["Completed"] * 6 + ["crash"])  # a fit takes three gradients and one prediction

    def run():
        engine = engine_on(service, mitigation="none", copies=1, recorded="reuse")
        sizes = {"draws": 1, "restarts": 1, "n_samples": 1, "max_iter": 2}
        study = cqnn.studies.Study(cqnn.QNN(1, 1), [np.sin, np.cos], optimizer="gd", engine=engine, **sizes)
        return study.run("study")

    with pytest.raises(Crash):
        run()
    assert len(run()) == 2
    assert len(service.submissions) == 8


def test_tiny_readout_weights_are_told_apart():
    net, service = cqnn.QNN(1, 1, readout="general_sum"), Service()
    for scale in (1e-9, 2e-9):
        params = np.where(net.groups["readout"], scale, 0.3)
        value, stderr = net.estimate(params, [0.5], engine_on(service, recorded="reuse"))
        assert abs(value - net.predict(params, [0.5])) < 4.5 * stderr


def test_two_processes_do_not_pay_for_one_call(monkeypatch):
    service = Service()
    accept = service._run

    def meanwhile(*args, **kwargs):
        monkeypatch.setattr(service, "_run", accept)
        with pytest.raises(RecordError, match="another process"):
            NET.predict(PARAMS, X, engine_on(service))
        return accept(*args, **kwargs)

    monkeypatch.setattr(service, "_run", meanwhile)
    assert_right(engine_on(service))
    assert (len(service.submissions), len(records())) == (3, 1)


def without_last_row(results):
    return [
        SimpleNamespace(data={name: bits[:-1] for name, bits in results[0].data.items()}),
        *list(results)[1:],
    ]


def without_a_copy(results):
    return [SimpleNamespace(data={"copy0": result.data["copy0"]}) for result in results]


@pytest.mark.parametrize(
    "damage",
    [
        "empty",
        "garbled",
        lambda _: {"errors": []},
        lambda _: [],
        lambda r: list(r)[:1],
        without_last_row,
        without_a_copy,
    ],
)
def test_unreadable_results_are_reported_after_the_others_are_collected(damage):
    service = Service(["Completed", "Completed", "crash"])
    with pytest.raises(Crash):
        NET.predict(PARAMS, X, engine_on(service))
    service.submissions["job0"].damage = damage
    for _ in range(2):
        with pytest.raises(DeviceError, match=r"1 of 3 jobs.*job0"):
            NET.predict(PARAMS, X, engine_on(service))
    [content] = records().values()
    assert [job["moments"] is not None for job in json.loads(content)["jobs"]] == [False, True, True]
    service.submissions["job0"].damage = None
    assert_right(engine_on(service))
    assert len(service.submissions) == 3


@pytest.mark.parametrize("fates", [["crash"], ["Completed", "refused"]], ids=["by tag", "by id"])
@pytest.mark.parametrize("recorded", ["stop", "remeasure"])
def test_a_job_under_another_instance_is_not_paid_for_again(fates, recorded):
    service = Service(fates)
    with pytest.raises((Crash, DeviceError)):
        NET.predict(PARAMS, X, engine_on(service))
    before = records()
    service.log_in("crn:second")
    with pytest.raises(DeviceError, match=r"under crn:first; this backend is under crn:second"):
        NET.predict(PARAMS, X, engine_on(service, recorded=recorded))
    assert (len(service.submissions), records()) == (1, before)
    service.log_in("crn:first")
    assert_right(engine_on(service))
    assert len(service.submissions) == 3


def test_a_job_that_is_not_found_is_paid_for_again_only_once_its_entry_is_deleted():
    service = Service(["Queued"])
    with pytest.raises(DeviceError):
        NET.predict(PARAMS, X, engine_on(service, timeout=0))
    service.submissions["job0"].instance = "one that answers with a 500"
    with pytest.raises(DeviceError, match=r"cannot find job job0.*delete its entry"):
        NET.predict(PARAMS, X, engine_on(service))
    assert len(service.submissions) == 3
    [(path, content)] = records().items()
    record = json.loads(content)
    path.write_text(json.dumps(record | {"jobs": record["jobs"][1:]}))
    assert_right(engine_on(service))
    assert len(service.submissions) == 4


def test_a_damaged_status_is_not_taken_for_a_failure(monkeypatch):
    service = Service(["crash"])
    with pytest.raises(Crash):
        NET.predict(PARAMS, X, engine_on(service))
    monkeypatch.setattr(service, "job_get", lambda job_id: {})
    with pytest.raises(DeviceError, match="cannot look up"):
        NET.predict(PARAMS, X, engine_on(service))
    assert len(service.submissions) == 1


def test_a_sixth_job_within_a_minute_waits(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    service = Service(clock=lambda: sum(pauses))
    engine = engine_on(service)
    assert_right(engine)
    assert not pauses
    assert_right(engine)
    assert len(service.submissions) == 6
    assert 60 <= sum(pauses) < 70


def test_a_service_that_never_takes_a_job_is_given_up_on(monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    engine = engine_on(Service(clock=lambda: 0))
    assert_right(engine)
    with pytest.raises(DeviceError, match="429"):
        NET.predict(PARAMS, X, engine)


@pytest.mark.parametrize(("budget", "limits"), [(11, [3, 4, 4]), (8, [3, 3, 3]), (np.inf, [300] * 3)])
def test_the_jobs_time_limits_share_out_the_budget(budget, limits):
    service = Service()
    assert_right(engine_on(service, budget=budget))
    assert [s.options["max_execution_time"] for s in service.submissions.values()] == limits


@pytest.mark.parametrize("late", [False, True])
def test_billed_time_replaces_the_estimate(late):
    service = Service(usage=None if late else 6)
    engine = engine_on(service, budget=20)
    assert_right(engine)
    assert engine.spent == pytest.approx(7.5 if late else 18, abs=0.1)
    for submission in service.submissions.values():
        submission.usage = 6
    with pytest.raises(BudgetError, match="but 2 s of the budget"):
        NET.predict(PARAMS, X, engine)


@pytest.mark.parametrize(
    ("fate", "usage", "message"), [("Ran too long", 4, "raise the budget"), ("Cancelled", 0, "cancelled")]
)
def test_a_failed_job_costs_what_it_is_billed(fate, usage, message):
    engine = engine_on(Service([fate], usage=usage))
    with pytest.raises(DeviceError, match=message):
        NET.predict(PARAMS, X[:2], engine)
    assert engine.spent == pytest.approx(usage)


def test_a_job_whose_id_never_came_back_still_counts():
    engine = engine_on(Service(["lost reply"], usage=5))
    with pytest.raises(DeviceError):
        NET.predict(PARAMS, X, engine)
    assert_right(engine)
    assert engine.spent == pytest.approx(15)


def test_other_work_does_not_meet_a_record():
    service = Service()
    assert_right(engine_on(service))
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


def test_a_record_with_instances_and_a_further_take_still_opens():
    """A gradient, measured twice. The second take has a job that failed."""
    folder = shutil.copytree(FIXTURE.with_name("jobs_with_takes"), Path("cqnn-jobs"))
    [latest] = folder.glob("*-take2.json")
    [job] = json.loads(latest.read_text())["jobs"]
    means = np.array(job["moments"])[:, 0, 0]
    engine = engine_on(Service(), mitigation="none", recorded="reuse", budget=0)
    slope = cqnn.QNN(1, 1).input_gradient([0.5, 0.2, 0.1], [0.4], engine)
    assert slope == pytest.approx((means[1] - means[2]) / 2)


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

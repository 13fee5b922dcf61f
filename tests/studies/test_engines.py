import json
import shutil
from pathlib import Path

import cirq
import numpy as np
import pytest
import sympy
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError

import cqnn
from cqnn.engines.jobs import JobKind
from cqnn.engines.native import NativeEngine
from tests.engines.cuda.conftest import host  # noqa: F401
from tests.studies.cases import assert_same_numbers, small_study

ONE_QUBIT = {"students": cqnn.QNN(1, 1), "teachers": np.sin, "n_samples": 4, "max_iter": 2}


@pytest.mark.usefixtures("host")
def test_cuda_trains_the_students_and_may_finish_a_native_study(tmp_path):
    native = small_study(**ONE_QUBIT).run(tmp_path)
    next((tmp_path / "fits").iterdir()).unlink()
    mixed = small_study(**ONE_QUBIT, engine="cuda").run(tmp_path)
    [kernels] = cqnn.engines.resolve("cuda")._kernels.values()
    assert {kind for kind, *_ in kernels} == {JobKind.JACOBIAN, JobKind.PREDICT}
    np.testing.assert_allclose(mixed[["loss", "test_loss"]], native[["loss", "test_loss"]], rtol=1e-6)


def test_shots_depend_on_the_studys_seed_alone_and_are_a_setting(tmp_path):
    pytest.importorskip("qsimcirq")
    study = small_study(**ONE_QUBIT, engine=cqnn.QsimEngine(shots=100))
    first = study.run(tmp_path)
    assert not np.isin(first.loss, small_study(**ONE_QUBIT).run().loss).any()
    next((tmp_path / "fits").iterdir()).unlink()
    assert_same_numbers(study.run(tmp_path), first)
    with pytest.raises(ValueError, match=r"engine was .*'shots': 100.*, not exact"):
        small_study(**ONE_QUBIT).run(tmp_path)


def test_all_fits_share_an_ibm_engines_budget(tmp_path, monkeypatch):
    monkeypatch.setattr("cqnn.studies.workers.WORKER_START_SECONDS", 0)
    engine = cqnn.IBMEngine("aer_simulator", shots=50, seed=0, budget=15)
    settings = ONE_QUBIT | {"max_iter": 0, "restarts": 4, "engine": engine}
    with pytest.raises(ValueError, match="of the budget are left"):
        small_study(**settings).run(tmp_path)
    assert len(cqnn.studies.read(tmp_path)) == 3
    engine.budget = 20
    assert len(small_study(**settings).run(tmp_path)) == 4


def test_an_ibm_engine_is_not_sent_to_workers():
    with pytest.raises(TypeError, match="credentials"):
        small_study(**ONE_QUBIT, engine=cqnn.IBMEngine("aer_simulator")).run(workers=2)


class Depolarizing(cirq.NoiseModel):
    def __init__(self, strength):
        self.strength = strength

    def noisy_operation(self, operation):
        return [operation, cirq.depolarize(self.strength).on_each(operation.qubits)]


class Terse(Depolarizing):
    def __repr__(self):
        return "Terse()"


class Scaled(NativeEngine):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def predict(self, program, params, X):
        return self.scale * super().predict(program, params, X)


class Offset(cqnn.QsimEngine):
    def __init__(self, offset):
        pytest.importorskip("qsimcirq")
        super().__init__(shots=20)
        self.offset = offset

    def expectations(self, program, slots):
        values, stderr = super().expectations(program, slots)
        return cqnn.Estimate(values + self.offset, stderr)


def test_a_subclass_of_qsim_runs_the_students():
    assert small_study(**ONE_QUBIT, engine=Offset(100)).run().loss.min() > 90**2


def qsim(noise):
    pytest.importorskip("qsimcirq")
    return cqnn.QsimEngine(noise=noise, trajectories=5)


def aer(misread, seed=0):
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[1 - misread, misread], [0, 1]]))
    return cqnn.IBMEngine(AerSimulator(noise_model=noise), 50, seed, mitigation="none")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda p: qsim(Depolarizing(p)), "engine noise differs"),
        (lambda p: qsim(Terse(p)), "engine noise differs"),
        (lambda p: qsim(cirq.ConstantQubitNoiseModel(cirq.bit_flip(0.1), prepend=p > 0.1)), "engine noise"),
        (aer, "engine options differs"),
        (lambda p: aer(0.1, seed=int(10 * p)), "engine seed differs"),
        (Scaled, "engine content differs"),
        (Offset, "engine content differs"),
    ],
    ids=["own model", "own repr", "prepended", "aer noise", "aer seed", "own engine", "own qsim"],
)
def test_an_equal_engine_resumes_to_the_same_numbers_and_another_is_refused(tmp_path, make, message):
    settings = ONE_QUBIT | {"max_iter": 0}
    first = small_study(**settings, engine=(kept := make(0.1))).run(tmp_path, workers=1)
    for engine in (make(0.1), kept):
        last = next(path for path in (tmp_path / "fits").iterdir() if '"restart": 1' in path.read_text())
        last.unlink()
        assert_same_numbers(small_study(**settings, engine=engine).run(tmp_path, workers=1), first)
    with pytest.raises(ValueError, match=message):
        small_study(**settings, engine=make(0.2)).run(tmp_path)


@pytest.mark.parametrize("name", ["study_noise_by_repr", "study_noise_by_content"])
def test_a_stored_folder_with_cirqs_own_noise_resumes(tmp_path, name):
    folder = shutil.copytree(Path(__file__).parents[1] / "data" / name, tmp_path / "study")
    stored, settings = cqnn.studies.read(folder), ONE_QUBIT | {"max_iter": 0}
    with pytest.raises(ValueError, match="other settings"):
        small_study(**settings, engine=qsim(cirq.depolarize(0.2))).run(folder)
    finished = small_study(**settings, engine=qsim(cirq.depolarize(0.1))).run(folder)
    assert (len(stored), len(finished)) == (1, 2)
    assert stored.seconds.isin(finished.seconds).all()


def power(gate):
    """`X**t` and `rx(πt)` compile alike."""
    x, w = sympy.symbols("x w")
    return cqnn.QNN.from_cirq(cirq.Circuit(gate(w * x)(cirq.q(0))), "z_sum", [x], [w])


def test_a_noisy_engine_tells_apart_circuits_that_compile_alike(tmp_path):
    nets = power(lambda t: cirq.X**t), power(lambda t: cirq.rx(sympy.pi * t))
    settings = ONE_QUBIT | {"max_iter": 0}
    for net in nets:
        small_study(**settings | {"students": net}).run(tmp_path / "exact")
    noisy = settings | {"engine": qsim(cirq.depolarize(0.1))}
    first = small_study(**noisy | {"students": nets[0]}).run(tmp_path / "noisy")
    again = small_study(**noisy | {"students": power(lambda t: cirq.X**t)}).run(tmp_path / "noisy")
    assert first.seconds.equals(again.seconds)
    with pytest.raises(ValueError, match="student circuit differs"):
        small_study(**noisy | {"students": nets[1]}).run(tmp_path / "noisy")


def test_noisy_networks_are_students_and_teachers(tmp_path):
    def study(strength):
        noisy = cqnn.QNN(1, 2).with_noise(cirq.amplitude_damp(strength))
        return small_study(students=noisy, teachers=noisy, restarts=8, max_iter=100)

    assert study(0.1).run(tmp_path).loss.min() < 1e-6
    with pytest.raises(ValueError, match=r"student A1\(1,2\) noisy differs"):
        study(0.2).run(tmp_path)


def test_a_folder_that_knows_a_simulation_only_by_name_is_not_resumed(tmp_path):
    small_study(**ONE_QUBIT).run(tmp_path)
    manifest, engine = tmp_path / "study.json", aer(0.1)
    manifest.write_text(manifest.read_text().replace('"exact"', json.dumps(repr(engine))))
    with pytest.raises(ValueError, match="other settings"):
        small_study(**ONE_QUBIT, engine=engine).run(tmp_path)

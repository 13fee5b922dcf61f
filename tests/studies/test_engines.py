import numpy as np
import pytest

import cqnn
from tests.engines.cuda.conftest import host  # noqa: F401
from tests.studies.cases import assert_same_numbers, small_study

ONE_QUBIT = {"students": cqnn.QNN(1, 1), "teachers": np.sin, "n_samples": 4, "max_iter": 2}


@pytest.mark.usefixtures("host")
def test_cuda_trains_the_students_and_may_finish_a_native_study(tmp_path):
    native = small_study(**ONE_QUBIT).run(tmp_path)
    next((tmp_path / "fits").iterdir()).unlink()
    mixed = small_study(**ONE_QUBIT, engine="cuda").run(tmp_path)
    [kernels] = cqnn.engines.resolve("cuda")._kernels.values()
    assert {kind for kind, _ in kernels} == {"Jacobian", "Predict"}
    np.testing.assert_allclose(mixed[["loss", "test_loss"]], native[["loss", "test_loss"]], rtol=1e-6)


def test_shots_depend_on_the_studys_seed_alone_and_are_a_setting(tmp_path):
    pytest.importorskip("qsimcirq")
    study = small_study(**ONE_QUBIT, engine=cqnn.QsimEngine(shots=100))
    first = study.run(tmp_path)
    assert not np.isin(first.loss, small_study(**ONE_QUBIT).run().loss).any()
    next((tmp_path / "fits").iterdir()).unlink()
    assert_same_numbers(study.run(tmp_path), first)
    with pytest.raises(ValueError, match=r"engine was QsimEngine\(shots=100\), not exact"):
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

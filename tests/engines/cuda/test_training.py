"""`fit`, studies and the regressor on the CUDA engine, against the same on the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cqnn
from cqnn.cli import main
from tests.engines.cuda.cases import LONE_QUBITS
from tests.studies.cases import assert_same_numbers, small_study


@pytest.mark.parametrize(
    ("n_samples", "options"),
    [
        (40, {"optimizer": "lm"}),
        (5, {"optimizer": "lm", "loss": "huber"}),
        (40, {"optimizer": "lm", "loss": "logistic"}),
        (40, {"optimizer": "adam", "target_loss": 1.0}),
        (40, {"optimizer": "lbfgs"}),
        (40, {"optimizer": "spsa", "batch_size": 16, "sample_weight": np.arange(40)}),
        (40, {"optimizer": "qng", "validation": (np.eye(2), [0.0, 1.0]), "patience": 2}),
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


def test_softmax_resumes_on_the_device(cupy):
    net, X = cqnn.QNN(1, 1, readout=["z_sum", "x_sum"]), np.linspace(0, 1, 12)
    options = {"net": net, "X": X, "y": X.round(), "loss": "softmax", "restarts": 2}
    half = cqnn.fit(**options, max_iter=2, engine="cuda")
    whole = cqnn.fit(**options, max_iter=2, engine="cuda", init=half)
    assert_allclose(whole.history, cqnn.fit(**options, max_iter=4).history, rtol=1e-7)


def test_training_uploads_the_data_and_the_starts_once(host):
    net, X = LONE_QUBITS, np.zeros((50, 2))
    cqnn.fit(net, X, X[:, 0], restarts=3, max_iter=4, engine="cuda")
    assert sorted(host.uploaded) == sorted([X.size, len(X), 3 * net.n_params])


def test_the_size_of_the_card_decides_how_many_restarts_advance_together(host):
    net, X = LONE_QUBITS, np.random.default_rng(0).uniform(size=(50, 2))
    engine = cqnn.CudaEngine()
    whole = cqnn.fit(net, X, X[:, 0], restarts=7, max_iter=1, engine=engine)
    assert set(host.launched) == {7}
    host.launched.clear()
    engine.batch_entries = 4 * len(X) * net.n_params
    split = cqnn.fit(net, X, X[:, 0], restarts=7, max_iter=1, engine=engine)
    assert set(host.launched) == {4, 3}
    assert_allclose(split.losses, whole.losses, rtol=1e-10)


def test_other_losses_need_no_room_for_input_gradients(host, monkeypatch):
    monkeypatch.setattr(host.CARD, "mem_info", (2**20, 2**20))
    X = np.zeros((1000, 40))
    result = cqnn.fit(cqnn.QNN(1, 1, 40), X, X[:, 0], "adam", loss="huber", max_iter=0, engine="cuda")
    assert len(result.restarts) == 10
    assert max(host.launched) > 2**20 // X.nbytes


STUDY = {"students": cqnn.QNN(2, 1), "draws": 3, "restarts": 4, "n_samples": 9, "n_test": 5}


@pytest.mark.parametrize(
    "settings",
    [
        {"max_iter": 25, "students": cqnn.QNN(1, 1), "teachers": cqnn.QNN(1, 1)},
        {"n_samples": 3},
        {"optimizer": "adam"},
        {"optimizer": "lbfgs"},
    ],
    ids=["early stops", "few samples", "adam", "lbfgs"],
)
def test_a_study_on_the_device_follows_one_on_the_cpu(cupy, settings):
    got, expected = (small_study(**STUDY | settings, engine=name).run() for name in ("cuda", "native"))
    for column in ("loss", "test_loss"):
        assert_allclose(got[column], expected[column], rtol=1e-6, atol=1e-12)
    assert got.seed.equals(expected.seed)
    assert got.n_iter.nunique() > 1 or "teachers" not in settings


def test_a_students_draws_and_restarts_advance_together(host):
    small_study(**STUDY, teachers=np.sin, optimizer="adam", max_iter=3, engine="cuda").run()
    assert set(host.launched) == {12}
    assert len(host.launched) <= 3 + 2  # one in each step, the start and the test loss


def test_a_resumed_study_repeats_its_batches_and_keeps_the_stored_fits(host, tmp_path, monkeypatch):
    monkeypatch.setattr("cqnn.studies.study._DEVICE_BATCH", 5)
    study = small_study(**STUDY, teachers=np.sin, optimizer="adam", engine="cuda")
    first = study.run(tmp_path)
    assert set(host.launched) == {5, 2}
    next(path for path in tmp_path.glob("fits/*") if '"draw": 0' in path.read_text()).unlink()
    host.launched.clear()
    resumed = study.run(tmp_path)
    assert set(host.launched) == {5}
    assert_same_numbers(resumed, first)
    assert (resumed.seconds != first.seconds).sum() == 1
    assert len(list(tmp_path.glob("fits/*"))) == 12


def noisy_waves(n_rows):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n_rows, 2))
    return X, np.sin(2 * X + X[:, ::-1]) + rng.normal(0, 0.05, X.shape), rng.uniform(0.5, 2, n_rows)


SMALL = {"n_layers": 2, "n_qubits": 1, "restarts": 4}


@pytest.mark.parametrize(
    ("n_rows", "outputs", "settings"),
    [
        (40, 0, SMALL),
        (6, 0, SMALL),
        (40, 0, {"n_layers": 1, "entangle": "none", "restarts": 1}),
        (20, slice(None), {"network": cqnn.QNN(2, 1, 2, readout=["z_sum", "x_sum"]), "restarts": 2}),
    ],
    ids=["layers", "few rows", "waves", "two outputs"],
)
def test_the_regressor_on_the_device_follows_the_one_on_the_cpu(cupy, n_rows, outputs, settings):
    X, Y, weights = noisy_waves(n_rows)
    data = X, Y[:, outputs], weights
    got, expected = (
        cqnn.QNNRegressor(**settings, max_iter=6, random_state=0, engine=engine)
        for engine in ("cuda", "native")
    )
    got.fit(*map(cupy.asarray, data))
    expected.fit(*data)
    assert got.score(*map(cupy.asarray, data)) == pytest.approx(expected.score(*data))
    assert_allclose(
        got.predict(cupy.asarray(X), return_std=True), expected.predict(X, return_std=True), atol=1e-7
    )


@pytest.mark.parametrize("settings", [{}, {"network": cqnn.QNN(2, 1, 2, readout=["z_sum", "x_sum"])}])
def test_the_classifier_on_the_device_follows_the_one_on_the_cpu(cupy, settings):
    X, Y, _ = noisy_waves(20)
    got, expected = (
        cqnn.QNNClassifier(**settings, restarts=2, max_iter=4, random_state=0, engine=engine).fit(
            X, Y[:, 0] > 0
        )
        for engine in ("cuda", "native")
    )
    assert_allclose(got.predict_proba(cupy.asarray(X)), expected.predict_proba(X), atol=1e-4)


def test_the_regressors_rows_stay_on_the_device_and_its_starts_advance_together(host, tmp_path):
    X, Y, _ = noisy_waves(500)
    settings = SMALL | {"max_iter": 5, "robust": False, "random_state": 0}
    regressor = cqnn.QNNRegressor(**settings, engine="cuda").fit(X, Y[:, 0])
    assert host.launched.count(4) > settings["max_iter"]  # all four at the start, and in each step
    # The search for tones and the race each take their own copy.
    assert host.uploaded.count(X.size) == 2
    assert not any(size % len(X) == 0 for size in host.downloaded)
    cqnn.save(regressor, tmp_path / "model.json")
    assert cqnn.load(tmp_path / "model.json").engine == "native"


def test_the_commands_train_on_the_device(host, tmp_path, monkeypatch):
    X, Y, _ = noisy_waves(20)
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", np.c_[X, Y[:, 0]], delimiter=",", header="a,b,y", comments="")
    options = "--layers=1", "--qubits=1", "--holdout=0", "--engine=cuda"
    main(["fit", "data.csv", "--target=y", "--out=model.json", *options])
    assert host.launched
    engines = []

    def stop(study, *arguments, **options):
        engines.append((study.engine, options["workers"]))
        raise ValueError

    monkeypatch.setattr(cqnn.studies.Study, "run", stop)
    main(["reproduce", "fig5", "--out", "paper", "--engine", "cuda"])
    assert engines == [("cuda", None)]

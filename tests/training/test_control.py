"""Callbacks, validation, weights, batches and schedules."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from tests.training.cases import NET, OPTIMIZERS, START, X2, Y2, X, Y, error


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_callback_sees_each_iteration_and_changes_nothing(optimizer):
    seen = []

    def spoil(progress):
        seen.append((progress.iteration, progress.loss, progress.params.copy(), progress.losses))
        progress.params[:] = 0
        return 17  # as `file.write` would

    options = {"restarts": 3, "max_iter": 6, "trainable": ~NET.groups["beta"], "init": START}
    watched, plain = (cqnn.fit(NET, X, Y, optimizer, callback=f, **options) for f in (spoil, None))
    assert_array_equal(watched.losses, plain.losses)
    iterations, losses, params, by_place = zip(*seen, strict=True)
    assert iterations == (1, 2, 3, 4, 5, 6)
    assert_array_equal(losses[:-1], np.min([run.history[1:-1] for run in plain.restarts], axis=0))
    assert by_place[2] == {place: run.history[3] for place, run in enumerate(plain.restarts)}
    assert any(np.array_equal(params[-1], run.params) for run in plain.restarts)


def raises_stop(progress):
    if progress.iteration == 4:
        raise StopIteration


@pytest.mark.parametrize("callback", [lambda progress: np.int64(progress.iteration) == 4, raises_stop])
def test_a_callback_stops_the_fit(callback):
    result = cqnn.fit(NET, X, Y, callback=callback)
    assert {(run.n_iter, run.stop_reason) for run in result.restarts} == {(4, "callback")}
    assert_array_equal(result.params, cqnn.fit(NET, X, Y, max_iter=4).params)


def test_a_callback_also_stops_the_restarts_that_wait():
    engine = cqnn.NativeEngine()
    engine.batch_entries = 1
    result = cqnn.fit(NET, X, Y, restarts=3, callback=raises_stop, engine=engine)
    assert [run.n_iter for run in result.restarts] == [4, 0, 0]
    assert_allclose(result.loss, error(result.params, X, Y))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_validation_has_a_history_and_chooses_the_iteration(optimizer):
    path = [START]
    result = cqnn.fit(
        NET,
        X,
        Y,
        optimizer,
        init=START,
        max_iter=60,
        validation=(X2, Y2),
        callback=lambda p: path.append(p.params),
    )
    assert_allclose(result.validation_history, [error(params, X2, Y2) for params in path])
    assert result.best_iter == result.validation_history.argmin()
    assert_array_equal(result.params, path[result.best_iter])
    assert_allclose(
        [result.loss, result.validation_loss], [error(result.params, X, Y), error(result.params, X2, Y2)]
    )


def test_validation_stops_early_and_chooses_the_restart():
    plain, checked = cqnn.fit(NET, X, Y), cqnn.fit(NET, X, Y, validation=(X2, Y2), patience=15)
    assert checked.validation_loss == min(run.validation_loss for run in checked.restarts)
    assert checked.loss > checked.losses.min()
    assert checked.validation_loss < error(plain.params, X2, Y2)
    assert (checked.stop_reason, checked.n_iter) == ("early_stopping", checked.best_iter + 15)
    assert "(validation " in repr(checked)


def test_validation_takes_weights_and_frozen_parameters():
    weights = np.arange(60)
    result = cqnn.fit(NET, X, Y, max_iter=3, trainable=NET.groups["alpha"], validation=(X2, Y2, weights))
    for run in result.restarts:
        assert_allclose(run.validation_loss, error(run.params, X2, Y2, weights))


@pytest.mark.parametrize(
    ("optimizer", "loss"),
    [
        *((name, "squared") for name in OPTIMIZERS),
        ("lm", "huber"),
        ("adam", lambda F, y: (np.cosh(F - y), np.sinh(F - y))),
    ],
)
def test_a_whole_weight_is_the_row_repeated(optimizer, loss):
    counts, options = np.arange(60) % 4, {"init": START, "max_iter": 8, "loss": loss}
    weighted = cqnn.fit(NET, X2, Y2, optimizer, sample_weight=1e300 * counts, **options)
    repeated = cqnn.fit(NET, X2.repeat(counts), Y2.repeat(counts), optimizer, **options)
    assert_allclose(weighted.history, repeated.history, rtol=1e-7)
    assert_allclose(weighted.params, repeated.params, atol=1e-6)


def test_each_epoch_takes_every_row_once_in_a_new_order():
    class Recording(cqnn.NativeEngine):
        def loss_and_grad(self, program, params, X, y):
            taken.append((X[:, 0], y[:, 0]))
            return super().loss_and_grad(program, params, X, y)

    taken, params = [], START
    result = cqnn.fit(NET, X, Y, "gd", init=START, batch_size=8, max_iter=5, engine=Recording())
    assert [len(rows) for rows, _ in taken] == [8, 8, 4, 8, 8, 4]
    first, second = np.concatenate([rows for rows, _ in taken]).reshape(2, -1)
    assert sorted(first) == sorted(second) == sorted(X)
    assert (first != second).any()
    for rows, targets in taken[:5]:
        params = params - 0.02 * NET.loss_and_grad(params, rows, targets)[1]
    assert_allclose(result.params, params)


def test_batches_default_to_adam_and_report_the_loss_on_all_rows():
    result = cqnn.fit(NET, X2, Y2, batch_size=2, max_iter=600, target_loss=0.02)
    assert (result.optimizer, result.stop_reason) == ("adam", "target_loss")
    for run in result.restarts:
        assert_allclose([run.loss, run.history[-1]], error(run.params, X2, Y2))
        assert run.loss <= 0.02 or run.stop_reason == "max_iter"
    whole, plain = (cqnn.fit(NET, X, Y, "adam", batch_size=size, max_iter=5) for size in (99, None))
    assert_array_equal(whole.history, plain.history)


def test_a_learning_rate_is_a_function_of_the_step():
    params = START
    for step in range(5):
        params = params - 0.01 * step * NET.loss_and_grad(params, X, Y)[1]
    result = cqnn.fit(NET, X, Y, "gd", init=START, max_iter=5, learning_rate=lambda step: 0.01 * step)
    assert_allclose(result.params, params)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"callback": 1}, TypeError, "callback must be a function"),
        ({"validation": X2}, TypeError, r"validation must be \(X, y\)"),
        ({"validation": (X2, Y)}, ValueError, r"validation's y must have shape \(60,\)"),
        ({"patience": 3}, ValueError, "patience needs validation"),
        ({"sample_weight": X}, ValueError, "sample_weight must not be negative"),
        ({"sample_weight": 0 * X}, ValueError, "or all zero"),
        ({"sample_weight": X2**2}, ValueError, r"sample_weight must have shape \(20,\)"),
        ({"sample_weight": X**2, "loss": lambda F, y: (F @ F, 2 * F)}, ValueError, "a value for each sample"),
        ({"batch_size": 0}, ValueError, "batch_size must be at least 1"),
        ({"batch_size": 4, "optimizer": "lm"}, ValueError, "batch_size needs optimizer 'adam'"),
        ({"perturbation": 0.1}, ValueError, "perturbation needs optimizer 'spsa'"),
        ({"optimizer": "gd", "learning_rate": lambda step: 0.1 - step}, ValueError, "got -0.9 at step 1"),
        (
            {"optimizer": "gd", "learning_rate": lambda step: np.nan},
            ValueError,
            r"learning_rate\(0\) must be finite",
        ),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        cqnn.fit(NET, X, Y, **arguments)

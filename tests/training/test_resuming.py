"""Going on from a result, and from Ctrl-C."""

import pickle
import sys
from itertools import count

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from tests.training.cases import NET, OPTIMIZERS, START, X2, Y2, X, Y, error

BEFORE_TRAINING = ("checked", "__init__", "check_size", "matrix_entries")


def assert_same(got, expected):
    assert (got.optimizer, got.loss) == (expected.optimizer, expected.loss)
    for ours, theirs in zip(got.restarts, expected.restarts, strict=True):
        for name in ("params", "history", "stop_reason", "loss", "best_iter", "validation_history"):
            assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


def in_ten_runs(optimizer, settings, each_time, net=NET):
    result = cqnn.fit(net, X, Y, optimizer, max_iter=20, restarts=4, seed=3, **settings, **each_time)
    for _ in range(9):
        result = cqnn.fit(net, X, Y, init=result, max_iter=20, **each_time)
    assert_same(
        result, cqnn.fit(net, X, Y, optimizer, max_iter=200, restarts=4, seed=3, **settings, **each_time)
    )
    return result


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    ("settings", "each_time"),
    [
        ({}, {}),
        ({"loss": "huber", "trainable": ~NET.groups["beta"]}, {"sample_weight": X**2, "target_loss": 0.06}),
        ({}, {"validation": (X2, Y2), "patience": 25}),
    ],
    ids=["plain", "frozen", "validated"],
)
def test_ten_runs_of_20_steps_equal_one_of_200(optimizer, settings, each_time):
    in_ten_runs(optimizer, settings, each_time)


@pytest.mark.parametrize("optimizer", OPTIMIZERS[2:])
@pytest.mark.parametrize("each_time", [{}, {"validation": (X2, Y2)}])
def test_so_do_they_with_batches_and_a_schedule(optimizer, each_time):
    in_ten_runs(optimizer, {"batch_size": 7, "learning_rate": lambda step: 0.03 * 0.99**step}, each_time)


@pytest.mark.parametrize("optimizer", ["lm", "lbfgs"])
def test_a_converged_restart_rests_until_the_problem_changes(optimizer):
    net = cqnn.QNN(1, 1)
    done = in_ten_runs(optimizer, {}, {"tol": 1e-6}, net)
    assert {run.stop_reason for run in done.restarts} == {"converged"}
    assert cqnn.fit(net, X, Y, init=done).n_iter > done.n_iter
    moved = cqnn.fit(net, X, np.cos(X), init=done, tol=1e-6)
    assert moved.loss < 1e-12


def test_a_result_goes_on_under_another_optimizer_or_with_more_restarts():
    first = cqnn.fit(NET, X, Y, "adam", restarts=2, max_iter=5, learning_rate=0.1, batch_size=4)
    starts = [run.params for run in first.restarts]
    assert_same(*(cqnn.fit(NET, X, Y, "lm", init=init, max_iter=5) for init in (first, starts)))
    more = cqnn.fit(NET, X, Y, init=first, restarts=3, max_iter=5)
    assert [run.n_iter for run in more.restarts] == [10, 10, 5]
    assert_array_equal(
        cqnn.fit(NET, X, Y, init=first.restarts[1], max_iter=5).params, more.restarts[1].params
    )
    with pytest.raises(ValueError, match=r"init's params must have shape \(3,\)"):
        cqnn.fit(cqnn.QNN(1, 1), X, Y, init=first)


def test_a_pickled_result_resumes_and_asks_for_its_functions():
    options = {"optimizer": "adam", "learning_rate": lambda step: 0.1 / (1 + step), "batch_size": 6}
    stored = pickle.loads(pickle.dumps(cqnn.fit(NET, X, Y, max_iter=5, **options)))
    with pytest.raises(ValueError, match="learning_rate must be given again"):
        cqnn.fit(NET, X, Y, init=stored)
    resumed = cqnn.fit(NET, X, Y, init=stored, max_iter=5, learning_rate=options["learning_rate"])
    assert_same(resumed, cqnn.fit(NET, X, Y, max_iter=10, **options))


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_ctrl_c_at_any_line_carries_a_result_that_resumes(optimizer):
    options = {"optimizer": optimizer, "validation": (X2, Y2), "patience": 3, "restarts": 3}
    whole, outer = cqnn.fit(NET, X, Y, max_iter=5, **options), sys.gettrace()

    def interrupting_at(line):
        lines = count()

        def trace(frame, event, argument):
            if event == "line" and next(lines) == line:
                raise KeyboardInterrupt
            stepping = frame.f_globals["__name__"].split(".")[-1] in ("loop", "descent", "lbfgs", "levenberg")
            return trace if stepping and frame.f_code.co_name not in BEFORE_TRAINING else None

        return trace

    lengths = set()
    for line in count(0, 13):
        sys.settrace(interrupting_at(line))
        try:
            cqnn.fit(NET, X, Y, max_iter=5, **options)
            break
        except KeyboardInterrupt as interrupt:
            so_far = interrupt.result
        finally:
            sys.settrace(outer)
        lengths.add(so_far.n_iter)
        for run, expected in zip(so_far.restarts, whole.restarts, strict=True):
            resumed = cqnn.fit(NET, X, Y, init=run, max_iter=5 - run.n_iter, **options | {"restarts": 1})
            assert_array_equal(resumed.history, expected.history)
            assert_array_equal(resumed.params, expected.params)
    assert len(lengths) > 3


def test_ctrl_c_is_a_plain_keyboard_interrupt_with_the_best_so_far():
    def interrupt(progress):
        if progress.iteration == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        cqnn.fit(NET, X, Y, init=START, restarts=4, callback=interrupt)
    result = caught.value.result
    assert (caught.type, result.stop_reason, result.n_iter) == (KeyboardInterrupt, "interrupted", 7)
    assert_allclose([result.loss, result.losses.min()], error(result.params, X, Y))

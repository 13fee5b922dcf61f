"""`fit`: checks its arguments, draws the starts and runs them in batches."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.progress import progress_bar
from .._support.seeds import generator
from .._support.validation import Array, on_host
from ..engines import EngineLike, resolve
from ..network import QNN
from . import levenberg
from .batching import batches
from .cores import Cores
from .losses import Loss, LossFunction, Squared, UserLoss, resolve_loss
from .method import OPTIMIZERS, TOL, Method
from .objective import Objective
from .optimizer import Mask
from .result import FitResult, Restart

_RESTARTS = 10


def fit(
    net: QNN,
    X: ArrayLike,
    y: ArrayLike,
    optimizer: str | None = None,
    *,
    restarts: int | None = None,
    max_iter: int | None = None,
    seed: Any = 0,
    init: ArrayLike | None = None,
    trainable: ArrayLike | None = None,
    loss: str | Loss | LossFunction = "squared",
    learning_rate: float | None = None,
    tol: float = TOL,
    target_loss: float | None = None,
    engine: EngineLike = "native",
    progress: bool | None = None,
) -> FitResult:
    """Minimise a loss, with no penalty, from several starts. For raw or noisy data, use `QNNRegressor`.

    Parameters
    ----------
    net, X, y
        The network, its inputs (K, n_inputs), and targets (K,), or (K, m) for a list of readouts.
    optimizer
        "lm" (Levenberg–Marquardt), "lbfgs", "adam" or "gd". The default is "lm", or "lbfgs" for a loss of
        your own or a problem too large for "lm".
    restarts
        The number of starts. The default is 10, or as many as `init` holds.
    max_iter
        Iterations for each restart, each one pass over the data. The default is 200 for "lm", else 1,000.
    seed
        For the random starts: anything that `numpy.random.default_rng` takes.
    init
        Starts, as (n_params,) or (R, n_params). Further restarts are random, and take their frozen
        parameters from the first start.
    trainable
        A boolean mask (n_params,). The other parameters stay at their start.
    loss
        "squared" (Eq. 5), "huber", `Huber(delta)`, "logistic", or a function (F, y) -> (value, derivative
        in F). Its value is the whole loss, or one per output, in which case their mean is the loss.
    learning_rate
        For "adam" and "gd" only. The default is 0.02.
    tol
        A restart has converged once a step changes the loss by less than this fraction ("lm", "lbfgs"), or
        once the gradient is shorter than this ("adam", "gd").
    target_loss
        A restart stops once its loss is this low.
    engine
        "native", "qsim", "cuda" or an engine object.
    progress
        Whether to show a progress bar. By default a long fit shows one on a terminal.

    Returns
    -------
    FitResult
        The best restart's `params` (n_params,), `loss` and `history`, and all the `restarts`.

    Examples
    --------
    >>> import cqnn, numpy as np
    >>> net, X = cqnn.QNN(n_layers=1, n_qubits=1), np.linspace(0, 1, 20)[:, None]
    >>> result = cqnn.fit(net, X, np.sin(3 * X[:, 0]))
    >>> net.predict(result.params, [[0.5]]).round(4)  # sin(1.5)
    array([0.9975])
    """
    if not isinstance(net, QNN):
        raise TypeError(f"net must be a cqnn.QNN; got {type(net).__name__}")
    runner = resolve(engine)
    rows = net.inputs.rows(X, on_device=runner.on_device)
    targets = check.shaped_array("y", y, (len(rows), *net.output_shape), runner.on_device)
    if not len(rows):
        raise ValueError("X must have at least one row to train on; got none")
    criterion = resolve_loss(loss, targets.shape)
    targets = criterion.targets(targets).reshape(len(rows), -1)
    everything = np.ones(net.n_params, bool)
    free = check.boolean_mask("trainable", everything if trainable is None else trainable, net.n_params)
    if not (size := int(free.sum())):
        raise ValueError(f"net and trainable must leave a parameter to train; got 0 of {net.n_params}")
    starts = _starts(net, init, restarts, seed, free)
    name = _optimizer_name(optimizer, criterion, size, targets.size)
    method = Method(name, max_iter, learning_rate, tol, target_loss)
    rows, targets = runner.resident(rows), runner.resident(targets)

    # Any other loss gets its gradient from `vjp`, which also finds one for each sample's features.
    fused = name == "lm" or isinstance(criterion, Squared)
    n_features = 0 if fused else len(rows) * net.program.slots.n_features
    limit = method.batch_size(runner, size, targets.size, n_features)
    finished: dict[int, Restart] = {}
    bar = progress_bar(len(starts) * method.max_iter, progress, desc="fit", delay=0 if progress else 0.5)
    with bar, Cores():
        # Restarts can run together only if they agree on their frozen parameters.
        for batch in batches(range(len(starts)), limit, lambda index: starts[index, ~free].tobytes()):
            program = net.program if free.all() else net.program.bind(~free, starts[batch[0], ~free])
            objective = Objective(runner, program, rows, targets, criterion)
            runs = method.run(objective, starts[batch].compress(free, axis=1), None if bar.disable else bar)
            for index, run in zip(batch, runs, strict=True):
                starts[index, free] = run.params
                finished[index] = replace(run, params=starts[index])
    ordered = tuple(finished[index] for index in range(len(starts)))
    best = min(ordered, key=lambda run: (np.isnan(run.loss), run.loss))
    if not np.isfinite(best.loss):
        net.program.slots.check_domain(starts[:1], on_host(rows))
        raise ValueError(f"loss must be finite at some start; got {best.loss}")
    return FitResult(best.params, best.history, best.stop_reason, ordered, name)


def _starts(net: QNN, init: ArrayLike | None, restarts: int | None, seed: Any, free: Mask) -> Array:
    given = np.empty((0, net.n_params))
    if init is not None:
        given = np.atleast_2d(check.parameter_sets(init, net.n_params, "init"))
    count = (len(given) or _RESTARTS) if restarts is None else check.integer("restarts", restarts)
    if init is not None and not 0 < len(given) <= count:
        raise ValueError(f"init must hold from 1 to restarts={count} starts; got {len(given)}")
    starts = net.random_params(generator(seed, spawn=True), size=count)
    if init is not None:
        starts[:, ~free] = given[0, ~free]
        starts[: len(given)] = given
    return starts


def _optimizer_name(optimizer: str | None, loss: Loss | UserLoss, n_params: int, n_outputs: int) -> str:
    if optimizer is None:
        fits = levenberg.matrix_entries(n_params, n_outputs) <= levenberg.MAX_ENTRIES
        return "lm" if fits and isinstance(loss, Loss) else "lbfgs"
    if check.option("optimizer", optimizer, OPTIMIZERS) == "lm":
        if not isinstance(loss, Loss):
            raise ValueError("optimizer must be 'lbfgs', 'adam' or 'gd' for a loss of your own; got 'lm'")
        levenberg.check_size(n_params, n_outputs)
    return optimizer

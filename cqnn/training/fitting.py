"""`fit`: checks its arguments, draws the starts and runs them in batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.cores import Cores
from .._support.progress import progress_bar
from .._support.seeds import generator
from .._support.validation import on_host
from ..engines import EngineLike, resolve
from ..network import QNN
from . import levenberg
from .batching import batches
from .data import training_objective, validation_objective
from .descent import Schedule
from .loop import Rules
from .losses import Loss, resolve_loss
from .method import OPTIMIZERS, TOL, Method
from .objective import Objective
from .optimizer import Mask
from .result import FitResult, Progress, Restart, best_of
from .starts import first_runs, inherited
from .user_loss import LossFunction


def fit(
    net: QNN,
    X: ArrayLike,
    y: ArrayLike,
    optimizer: str | None = None,
    *,
    restarts: int | None = None,
    max_iter: int | None = None,
    seed: Any = 0,
    init: ArrayLike | Restart | None = None,
    trainable: ArrayLike | None = None,
    loss: str | Loss | LossFunction | None = None,
    sample_weight: ArrayLike | None = None,
    batch_size: int | None = None,
    learning_rate: float | Schedule | None = None,
    perturbation: float | Schedule | None = None,
    tol: float = TOL,
    target_loss: float | None = None,
    validation: Sequence[ArrayLike] | None = None,
    patience: int | None = None,
    callback: Callable[[Progress], object] | None = None,
    engine: EngineLike = "native",
    progress: bool | None = None,
) -> FitResult:
    """Minimise a loss, with no penalty, from several starts. For raw or noisy data, use `QNNRegressor`.

    Parameters
    ----------
    net, X, y
        The network, its inputs (K, n_inputs), and targets (K,), or (K, m) for a list of readouts.
    optimizer
        "lm" (Levenberg–Marquardt), "lbfgs", "adam", "gd", "spsa" or "qng" (the quantum natural gradient). The
        default is "lm"; "lbfgs" for a loss of your own or a problem too large for "lm"; "adam" with batches.
    restarts
        The number of starts. The default is 10, or as many as `init` holds.
    max_iter
        Steps for each restart, each on all the data or one batch. The default is 200 for "lm", else 1,000.
    seed
        For the starts, the batches and SPSA: anything that `numpy.random.default_rng` takes.
    init
        Starts, as (n_params,) or (R, n_params). Further restarts are random, and take their frozen
        parameters from the first start. An earlier result goes on with its optimiser's state, and supplies
        `optimizer`, `trainable`, `loss`, `batch_size`, `learning_rate` and `perturbation` if you do not.
    trainable
        A boolean mask (n_params,). The other parameters stay at their start.
    loss
        "squared" (Eq. 5, the default), "huber", `Huber(delta)`, "logistic", "softmax" (y holds labels from 0
        to m − 1), or a function (F, y) -> (value, derivative in F). Its value is the whole loss, or one for
        each sample or each output, in which case their mean is the loss.
    sample_weight
        Weights (K,) for the mean over samples. A weight of 2 is as good as the row twice.
    batch_size
        The rows in each step, shuffled anew in each epoch. Not for "lm" and "lbfgs".
    learning_rate
        A number, or a function of the step, from 0. Not for "lm" and "lbfgs". The default is 0.02, and for
        "spsa" a rate that falls.
    perturbation
        How far "spsa" shifts each parameter: a number, or a function of the step.
    tol
        A restart has converged once a step changes the loss by less than this fraction ("lm", "lbfgs"), or
        once the gradient on all the data is shorter than this.
    target_loss
        A restart stops once its loss is this low.
    validation
        Held-out (X, y) or (X, y, weights). The iteration and the restart with their lowest loss are returned.
    patience
        A restart stops after this many iterations with no new lowest validation loss.
    callback
        Gets a `Progress` after each iteration. It stops the fit if it returns True or raises `StopIteration`.
    engine
        "native", "qsim", "cuda" or an engine object.
    progress
        Whether to show a progress bar. By default a long fit shows one on a terminal.

    Returns
    -------
    FitResult
        The best restart's `params` (n_params,), `loss` and `history`, and all the `restarts`.

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C, with the `FitResult` so far as its `result`.

    Notes
    -----
    Random starts are uniform in [−π/2, π/2]. They differ from `net.random_params(seed)`, so a student never
    starts on its teacher. On the native engine, a restart's result depends neither on the threads nor on the
    other restarts. To that end BLAS is held to one thread during the fit.

    "lm" takes the Jacobian a few thousand rows at a time, so many rows need little memory. A step that "lm"
    or "lbfgs" rejects counts as an iteration, so their histories never rise.

    "spsa" shifts all parameters at once by ± `perturbation`, and takes Adam's step. At step t, the default
    rate is 0.04 / (1 + t/50)^0.602 and the default perturbation 0.05 / (1 + t)^0.101. With "spsa" or batches,
    `history` holds estimates and `tol` does not apply. `loss` and `target_loss` are still measured on all
    rows, except after Ctrl-C.

    "qng" uses the whole Fubini–Study metric, as a mean over the rows and with 0.01 added to its diagonal. It
    is simulated on the CPU whatever the engine, so the network must have no noise and no derivatives.

    A resumed fit needs `sample_weight`, `validation` and `engine` again, and your functions too if the result
    was pickled. A restart that has converged, stalled or diverged rests unless the data or `tol` have
    changed. Another optimiser or `trainable` starts afresh from each restart's parameters.

    A loss of your own that returns one value for each sample, or one in all, may couple the outputs, and y
    may then hold a label or any row for each sample. One value in all cannot take `sample_weight`. Every 20
    iterations its derivative is checked against its value, with no engine call. Kinks and jumps are allowed.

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
    settings = inherited(
        net,
        init,
        optimizer=optimizer,
        trainable=trainable,
        loss=loss,
        batch_size=None if batch_size is None else check.integer("batch_size", batch_size),
        learning_rate=learning_rate,
        perturbation=perturbation,
        tol=tol,
        seed=None,
    )
    criterion = "squared" if settings["loss"] is None else settings["loss"]
    objective = training_objective(net, resolve(engine), resolve_loss(criterion), X, y, sample_weight)
    held_out = validation_objective(net, objective.engine, resolve_loss(criterion), validation)
    free = settings["trainable"] = _free(net, settings["trainable"])
    name = settings["optimizer"] = _optimizer_name(settings, objective, int(free.sum()))
    rng = generator(seed, spawn=True)
    if settings["seed"] is None:
        settings["seed"] = rng.bit_generator.seed_seq.entropy  # type: ignore[attr-defined]
    options = {key: settings[key] for key in ("learning_rate", "tol", "perturbation", "batch_size", "seed")}
    method = Method(name, max_iter, **options)
    runs = first_runs(net, init, restarts, rng, settings)
    rules = Rules.checked(method.max_iter, target_loss, held_out, patience, callback)

    bar = progress_bar(len(runs) * method.max_iter, progress, desc="fit", delay=0 if progress else 0.5)
    try:
        with bar, Cores():
            _train(method, objective, runs, free, rules if bar.disable else replace(rules, bar=bar))
    except KeyboardInterrupt as interrupt:
        interrupt.result = best_of(runs, name)  # type: ignore[attr-defined]
        interrupt.add_note("The fit so far is this error's `result`. Pass it as `init` to go on.")
        raise
    result = best_of(runs, name)
    if not np.isfinite(result.loss):
        net.program.slots.check_domain(runs[0].params[None], on_host(objective.X))
        raise ValueError(f"loss must be finite at some start; got {result.loss}")
    return result


def _train(method: Method, objective: Objective, runs: list[Restart], free: Mask, rules: Rules) -> None:
    """Advance the runs in place, as many at once as fit."""
    program, count = objective.program, objective.X.shape[0]
    others = 0 if rules.validation is None else rules.validation.y.size
    limit = method.batch_size(objective.engine, int(free.sum()), count * len(program.readouts), others)

    def company(place: int) -> tuple[int, bytes]:
        """Restarts can run together only if they agree on the step and on their frozen parameters."""
        return runs[place].n_iter, runs[place].params[~free].tobytes()

    for batch in batches(range(len(runs)), limit, company):
        if not free.all():
            objective = replace(objective, program=program.bind(~free, runs[batch[0]].params[~free]))
            if rules.validation is not None:
                rules = replace(rules, validation=replace(rules.validation, program=objective.program))
        if method.advance(objective, runs, batch, free, rules):
            return


def _free(net: QNN, trainable: ArrayLike | None) -> Mask:
    everything = np.ones(net.n_params, bool)
    free = check.boolean_mask("trainable", everything if trainable is None else trainable, net.n_params)
    if not free.any():
        raise ValueError(f"net and trainable must leave a parameter to train; got 0 of {net.n_params}")
    return free


def _optimizer_name(settings: dict[str, Any], objective: Objective, n_params: int) -> str:
    optimizer, n_outputs = settings["optimizer"], objective.y.size
    is_built_in = isinstance(objective.loss, Loss)
    if optimizer is None:
        if settings["batch_size"] is not None:
            return "adam"
        fits = levenberg.matrix_entries(n_params, n_outputs) <= levenberg.MAX_ENTRIES
        return "lm" if fits and is_built_in else "lbfgs"
    name = check.option("optimizer", optimizer, OPTIMIZERS)
    if name == "lm":
        if not is_built_in:
            raise ValueError("optimizer must be another, such as 'lbfgs', for a loss of your own; got 'lm'")
        levenberg.check_size(n_params, n_outputs)
    if name == "qng" and n_params**2 > levenberg.MAX_ENTRIES:
        raise ValueError(
            f"optimizer='qng' may train 8,192 parameters; got {n_params:,}. Use 'lbfgs' or 'adam'"
        )
    return name

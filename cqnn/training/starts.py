"""Where a fit's restarts begin: at random, at given parameters, or where an earlier fit left them."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from ..network import QNN
from .loop import OWN_ENDS
from .result import FitResult, Restart, Settings, unstarted

_RESTARTS = 10
_OF_THE_OPTIMIZER = ("learning_rate", "perturbation", "batch_size")


def inherited(net: QNN, init: ArrayLike | Restart | None, **given: Any) -> Settings:
    """The settings, with an earlier fit's in place of those that are None."""
    settings = Settings(given)
    if isinstance(init, Restart):
        check.shaped_array("init's params", init.params, (net.n_params,))
        earlier = init.checkpoint.settings
        is_new = given["optimizer"] not in (None, earlier["optimizer"])
        for name, value in given.items():
            if value is None and not (is_new and name in _OF_THE_OPTIMIZER):
                settings[name] = earlier[name]
                if earlier[name] is ...:
                    raise ValueError(
                        f"{name} must be given again: a copy of a result does not keep a function"
                    )
    return settings


def first_runs(
    net: QNN,
    init: ArrayLike | Restart | None,
    restarts: int | None,
    rng: np.random.Generator,
    settings: Settings,
) -> list[Restart]:
    """One for each restart, ready to go on under these settings."""
    given, frozen = [], ~settings["trainable"]
    if isinstance(init, Restart):
        given = [
            _resumed(run, settings) for run in (init.restarts if isinstance(init, FitResult) else [init])
        ]
    elif init is not None:
        sets = np.array(check.parameter_sets(init, net.n_params, "init"), ndmin=2)
        given = [unstarted(params, settings) for params in sets]
    count = (len(given) or _RESTARTS) if restarts is None else check.integer("restarts", restarts)
    if init is not None and not 0 < len(given) <= count:
        raise ValueError(f"init must hold from 1 to restarts={count} starts; got {len(given)}")
    starts = net.random_params(rng, size=count)[len(given) :]
    if given:
        starts[:, frozen] = given[0].params[frozen]
    return given + [unstarted(params, settings) for params in starts]


def _resumed(run: Restart, settings: Settings) -> Restart:
    earlier = run.checkpoint.settings
    if not all(np.array_equal(earlier[name], settings[name]) for name in ("optimizer", "trainable")):
        return unstarted(run.params, settings)
    if run.stop_reason in OWN_ENDS and any(earlier[name] != settings[name] for name in ("tol", "batch_size")):
        run = replace(run, stop_reason="interrupted")
    return replace(run, checkpoint=run.checkpoint._replace(settings=settings))

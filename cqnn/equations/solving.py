"""`solve`, and its verdict on what it found."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._support import validation as check
from .._support.cores import Cores
from .._support.inputs import Inputs
from .._support.progress import progress_bar
from .._support.seeds import generator
from ..model import Model
from ..network import QNN
from . import handover, networks, posing
from .growth import Grower, Guess
from .problem import Problem
from .reading import read, read_guess
from .search import Found, search
from .solution import Solution
from .steps import Budget

_FLOPS, _NETWORK_FLOPS = 4.5e11, 2e11
_PARAMS, _MOST_PARAMS = 3200, 8192
_UNDETERMINED = 1e7  # sensitivity


def solve(
    equations: Any,
    conditions: Any,
    domain: Mapping[Any, Any],
    *,
    seed: Any = 0,
    net: QNN | None = None,
    guess: Any = None,
    tol: float = 1e-4,
    effort: float = 1.0,
    progress: bool | None = None,
) -> Solution:
    """Solve differential equations on a box. A result that has not converged comes with a warning.

    Parameters
    ----------
    equations
        A `sympy.Eq`, or an expression that should be 0, or a list with one for each unknown function.
    conditions
        A list of the same, such as `Eq(u(x, 0), sin(x))`, `u(x).diff(x).subs(x, 0)` or `u(0) - u(1)`. Each
        holds for all values of the symbols that are left in it.
    domain
        Each input's range, as in `{x: (0, 1), t: (0, 5)}`. The model takes its inputs in this order.
    seed
        For the points, and for the starts of `net`: anything that `numpy.random.default_rng` takes.
    net
        Your own network. The default has one qubit for each of as many plane waves as the solution needs.
    guess
        An expression of the inputs for each unknown, to pick one of a non-linear problem's solutions.
    tol
        The relative error that counts as converged. It goes on to a hundredth of that, if it can.
    effort
        Multiplies the most work that it may do, which by default takes one core about 15 seconds.
    progress
        Whether to show a progress bar. By default a long run shows one on a terminal.

    Returns
    -------
    Solution
        The `model`, whether it `converged`, its `residual` and estimated `error`, and a `message`.

    Examples
    --------
    >>> import cqnn, sympy
    >>> x, u = sympy.Symbol("x"), sympy.Function("u")
    >>> conditions = [sympy.Eq(u(0), 0), sympy.Eq(u(x).diff(x).subs(x, 0), 1)]
    >>> solution = cqnn.solve(sympy.Eq(u(x).diff(x, 2), -u(x)), conditions, {x: (0, 10)})
    >>> solution.model.predict([[1.0], [10.0]]).round(6)  # sin(x)
    array([ 0.841471, -0.544021])
    """
    problem, rng = read(equations, conditions, domain), generator(seed)
    for name, value in (("tol", tol), ("effort", effort)):
        check.require(check.number(name, value) > 0, f"{name} must be positive; got {value}")
    own = None if net is None else networks.checked(net, problem)
    posing.check(problem)
    total = effort * (_FLOPS + (0 if own is None else _NETWORK_FLOPS))
    layout = "{desc}: {percentage:3.0f}% of its effort|{bar}| {elapsed}{postfix}"
    bar = progress_bar(int(total), progress, desc="solve", delay=0 if progress else 0.5, bar_format=layout)
    with bar, Cores(), np.errstate(all="ignore"):
        most_params = min(int(_PARAMS * max(effort, 1) ** (1 / 3)), _MOST_PARAMS)
        grower = Grower(rng, Budget(effort * _FLOPS, bar), most_params)
        start = grower.flattest(problem) if guess is None else Guess(read_guess(guess, problem))
        grower.check_start(problem, start)
        found = search(problem, grower, start, tol)
        model, residuals, error = found.model(), found.stage.residuals, found.stage.error
        faults = _faults(problem, found, tol)
        if own is not None:
            budget = Budget(effort * _NETWORK_FLOPS, bar)
            model, residuals, gap = handover.train(own, problem, model, found.stage.scales, rng, budget)
            error += gap
            if error > tol and not faults:
                faults = ["net cannot follow the solution that closely; try a larger one, or leave it out."]
    named = Inputs.of_numbers(tuple(map(str, problem.inputs)))
    model = Model(model.net, model.params, inputs=named, **model.units)
    residual = float(np.hypot.reduce(residuals))
    estimate = f"about {error:.0e}" if error < 1 else "unknown"
    figures = f"the residual on fresh points is {residual:.1e}, and the relative error is {estimate}."
    message = " ".join([f"Not converged: {figures}", *faults]) if faults else f"Converged: {figures}"
    if faults:
        from sklearn.exceptions import ConvergenceWarning  # slow to import

        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Solution(model, not faults, residual, error, message, problem)


def _faults(problem: Problem, found: Found, tol: float) -> list[str]:
    """Why the waves should not be trusted, if there is a reason."""
    stage = found.stage
    if not stage.solution.params.any() and stage.residual == 0:
        return [
            "It found only the trivial solution, 0. For another, add a condition that 0 does not meet"
            + (", or pass guess=." if not problem.is_linear else ".")
        ]
    # Surplus conditions that disagree only a little leave a residual that is small, but never vanishes.
    surplus = posing.surplus(problem)
    most_residual = tol / 10 if surplus and len(problem.axes) == 1 else 100 * tol
    if stage.error <= tol and stage.residual <= most_residual:
        return []
    if found.reached is not None:
        return [f"The solution could not be followed beyond {found.reached:.4g}, where it may blow up."]
    if stage.residual < tol and stage.sensitivity > _UNDETERMINED:
        return [
            "Very different functions meet the equations and conditions equally well. A condition is "
            "missing, or they contradict the equations, or the problem is too sensitive for float64."
        ]
    faults = posing.corners(problem) + surplus
    remedy = "a smaller domain" + ("" if problem.is_linear else ", a guess=")
    unknown = f"There may be no smooth solution; if there is, try {remedy} or more effort=."
    worst = problem.relations[int(np.argmax(stage.residuals))]
    return [*(faults or [unknown]), f"The largest residual is in {worst.text}."]

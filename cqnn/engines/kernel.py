"""What the native and CUDA engines share: every call is one job of the kernel in csrc/core."""

from abc import abstractmethod
from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np

from .._native import all_finite
from .._support.validation import Array, is_cupy, on_host
from ..program import Program
from ..program.slots import SlotTable
from .base import Criterion, Engine
from .plan import Choice, Target, choices
from .plan.tape import fits_the_tape


class JobKind(IntEnum):
    """`Job::Kind` in csrc/core/plan.h, with the arrays that each gives. F counts the features."""

    PREDICT = 0
    """Outputs (R, K, m)."""
    LOSS = 1
    """For given targets, the mean squared error (R,) and its gradient (R, P)."""
    VJP = 2
    """For a given cotangent, the gradients in the parameters (R, P) and the features (R, K, F)."""
    JACOBIAN = 3
    """Outputs (R, K, m) and their derivatives in the parameters (R, K, m, P)."""
    FEATURE_GRADIENT = 4
    """The outputs' derivatives in the features (R, K, m, F)."""
    PARAM_VJP = 5
    """For a given cotangent, the gradient in the parameters (R, P) alone."""
    FISHER = 6
    """Only on the CPU: the quantum Fisher information (R, K, P, P)."""
    HESSIAN = 7
    """Only on the CPU: for given targets, the upper triangle of the loss's Hessian (R, P, P)."""


Planner = Callable[[Program, Target], list[Choice]]
"""Gives the ways to run a program, cheapest first. Only the CPU has a choice of planners."""
Simulate = Callable[[JobKind, Array, Array, Any], tuple[Array, ...]]


class KernelEngine(Engine):
    @abstractmethod
    def simulate(
        self,
        program: Program,
        planner: Planner,
        hosted: bool,
        kind: JobKind,
        params: Array,
        features: Array,
        given: Any,
    ) -> tuple[Array, ...]:
        """One job's arrays. `hosted` is as in `Target`."""

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        return self.run(JobKind.PREDICT, program, params, X)[0]

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        loss, gradient = self.run(JobKind.LOSS, program, params, X, y)
        return loss, gradient

    def criterion_and_grad(
        self, program: Program, params: Array, X: Array, criterion: Criterion
    ) -> tuple[Array, Array]:
        loss, slopes = criterion(self.predict(program, params, X))
        return self.resident(loss), self.run(JobKind.PARAM_VJP, program, params, X, slopes)[0]

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        outputs, derivatives = self.run(JobKind.JACOBIAN, program, params, X)
        return outputs, derivatives

    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        return self.run(JobKind.FEATURE_GRADIENT, program, params, X)[0]

    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        d_params, d_inputs = self.run(JobKind.VJP, program, params, X, cotangent)
        return d_params, d_inputs

    def run(
        self,
        kind: JobKind,
        program: Program,
        params: Array,
        X: Array,
        given: Any = None,
        planner: Planner = choices,
    ) -> tuple[Array, ...]:
        """One job's arrays, with derivatives in the inputs for those in the features.

        NumPy takes over the formulas of parameters if the tape lacks a function, or meets a number that is
        not finite. It then finds the value, as for log(1 + exp(800)), or names the formula that has none.
        """
        table = program.slots_and_rates
        if table.is_linear_in_params and not table.nonlinear:
            return self.simulate(program, planner, False, kind, params, X, given)
        simulate = partial(self.simulate, program, planner, False)
        if table.is_linear_in_params:
            return self._with_features(simulate, table, kind, params, X, given)
        if kind >= JobKind.FISHER:
            raise ValueError("the kernel's second derivatives need angles that are linear in the parameters")
        if fits_the_tape(table):
            try:
                results = self._with_features(simulate, table, kind, params, X, given)
                if kind is JobKind.PREDICT or all(map(_is_finite, results)):
                    return results
            except ValueError:  # one that has another cause is raised again below
                pass
        simulate = partial(self.simulate, program, planner, True)
        results = _hosted(simulate, table, kind, *map(on_host, (params, X, given)))
        return tuple(map(self.resident, results)) if is_cupy(params) or is_cupy(X) else results

    def _with_features(
        self, simulate: Simulate, table: SlotTable, kind: JobKind, params: Array, X: Array, given: Any
    ) -> tuple[Array, ...]:
        """Formulas of the inputs alone are NumPy code, so they and their chain rule run on the host."""
        if not table.nonlinear:
            return simulate(kind, params, X, given)
        rows = on_host(X).reshape(-1, table.n_inputs)
        features = table.features(rows).reshape(*X.shape[:-1], table.n_features)
        *results, last = simulate(kind, params, self.resident(features) if is_cupy(X) else features, given)
        if kind in (JobKind.VJP, JobKind.FEATURE_GRADIENT):
            d_inputs = table.input_derivatives(on_host(params), rows, on_host(last))
            last = self.resident(d_inputs) if is_cupy(last) else d_inputs
        return *results, last


def _hosted(
    simulate: Simulate, table: SlotTable, kind: JobKind, params: Array, X: Array, given: Any
) -> tuple[Array, ...]:
    """One parameter set at a time, since each has features of its own."""
    if len(params) <= 1 and X.ndim == 2:
        return _hosted_set(simulate, table, kind, params, X, given)
    results = []
    for index in range(len(params)):
        rows, part = X if X.ndim == 2 else X[index], given if np.ndim(given) < 3 else given[index]
        own = part[None] if kind in (JobKind.VJP, JobKind.PARAM_VJP) else part
        results.append(_hosted_set(simulate, table, kind, params[index, None], rows, own))
    return tuple(map(np.concatenate, zip(*results, strict=True)))


def _hosted_set(
    simulate: Simulate, table: SlotTable, kind: JobKind, params: Array, X: Array, given: Any
) -> tuple[Array, ...]:
    factors, features = table.with_factors(params), table.all_features(params, X)
    if table.mixed:
        features = features[0] if len(params) else np.zeros(features.shape[1:])

    def run(kind: JobKind, given: Array | None = None) -> tuple[Array, ...]:
        return simulate(kind, factors, features, given)

    def vjp(cotangent: Array | None) -> tuple[Array, Array]:
        d_factors, d_features = run(JobKind.VJP, cotangent)
        d_params = table.param_derivatives(params, d_factors[:, None])[:, 0]
        return d_params + table.mixed_derivatives(params, X, d_features).sum(axis=1), d_features

    match kind:
        case JobKind.PREDICT:
            return run(kind)
        case JobKind.LOSS:
            residuals = run(JobKind.PREDICT)[0] - given
            return np.mean(residuals**2, axis=(1, 2)), vjp(2 * residuals / given.size)[0]
        case JobKind.VJP:
            d_params, d_features = vjp(given)
            return d_params, table.input_derivatives(params, X, d_features)
        case JobKind.PARAM_VJP:
            return vjp(given)[:1]
        case JobKind.JACOBIAN:
            outputs, d_factors = run(kind)
            d_params = table.param_derivatives(params, d_factors)
            if table.mixed:
                d_params += table.mixed_derivatives(params, X, *run(JobKind.FEATURE_GRADIENT))
            return outputs, d_params
        case _:
            return (table.input_derivatives(params, X, *run(kind)),)


def _is_finite(array: Array) -> bool:
    return all_finite(array) if type(array) is np.ndarray else bool(np.isfinite(array).all())

"""What the native and CUDA engines share: every call is one job of the kernel in csrc/core."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from .._native import is_ready
from .._support.validation import Array, is_cupy, on_host
from ..program import Program
from ..program.slots import SlotTable
from .base import Criterion, Engine
from .hosted import run_hosted
from .jobs import JobKind, Simulate
from .plan import Choice, Target, choices
from .plan.tape import fits_the_tape

Planner = Callable[[Program, Target], list[Choice]]
"""Gives the ways to run a program, cheapest first. Only the CPU has a choice of planners."""


class KernelEngine(Engine):
    @abstractmethod
    def simulator(self, program: Program, planner: Planner, hosted: bool) -> Simulate:
        """What runs this program's jobs. `hosted` is as in `Target`."""

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        return self.run(JobKind.PREDICT, program, params, X)[0]

    def predict_before_vjp(self, program: Program, params: Array, X: Array) -> Array:
        return self.run(JobKind.FORWARD, program, params, X)[0]

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        loss, gradient = self.run(JobKind.LOSS, program, params, X, y)
        return loss, gradient

    def criterion_and_grad(
        self, program: Program, params: Array, X: Array, criterion: Criterion
    ) -> tuple[Array, Array]:
        loss, slopes = criterion(self.predict_before_vjp(program, params, X))
        return self.resident(loss), self.param_vjp(program, params, X, slopes)

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        outputs, derivatives = self.run(JobKind.JACOBIAN, program, params, X)
        return outputs, derivatives

    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        return self.run(JobKind.FEATURE_GRADIENT, program, params, X)[0]

    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        d_params, d_inputs = self.run(JobKind.VJP, program, params, X, cotangent)
        return d_params, d_inputs

    def param_vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> Array:
        return self.run(JobKind.PARAM_VJP, program, params, X, cotangent)[0]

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
        if table.is_linear_in_params:
            simulate = self.simulator(program, planner, False)
            if not table.nonlinear:
                return simulate(kind, params, X, given)
            return self._with_features(simulate, table, kind, params, X, given)
        if kind in (JobKind.FISHER, JobKind.HESSIAN):
            raise ValueError("the kernel's second derivatives need angles that are linear in the parameters")
        if fits_the_tape(table):
            try:
                simulate = self.simulator(program, planner, False)
                results = self._with_features(simulate, table, kind, params, X, given)
                if kind in (JobKind.PREDICT, JobKind.FORWARD) or all(map(_is_finite, results)):
                    return results
            except ValueError:  # one that has another cause is raised again below
                pass
        hosted = self.simulator(program, planner, True)
        results = run_hosted(hosted, table, kind, *map(on_host, (params, X, given)))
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


def _is_finite(array: Array) -> bool:
    return is_ready(array) or bool(np.isfinite(array).all())

"""The kernel's jobs with NumPy working out the formulas of parameters, and their chain rule."""

from typing import Any

import numpy as np

from .._support.validation import Array
from ..program.slots import SlotTable
from .jobs import JobKind, Simulate


def run_hosted(
    simulate: Simulate, table: SlotTable, kind: JobKind, params: Array, X: Array, given: Any
) -> tuple[Array, ...]:
    """One parameter set at a time, since each has features of its own."""
    if len(params) <= 1 and X.ndim == 2:
        return _run_set(simulate, table, kind, params, X, given)
    results = []
    for index in range(len(params)):
        rows, part = X if X.ndim == 2 else X[index], given if np.ndim(given) < 3 else given[index]
        own = part[None] if kind in (JobKind.VJP, JobKind.PARAM_VJP) else part
        results.append(_run_set(simulate, table, kind, params[index, None], rows, own))
    return tuple(map(np.concatenate, zip(*results, strict=True)))


def _run_set(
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
        case JobKind.PREDICT | JobKind.FORWARD:
            return run(kind)
        case JobKind.LOSS:
            residuals = run(JobKind.FORWARD)[0] - given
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

"""Generic parameters, where angles have formulas of them such as exp(a) or a·b."""

import numpy as np

from .._support.lazy import scipy
from .._support.validation import Array
from ..program import Program
from ..program.formulas import NOTHING, Formulas, indices_of, param_symbol
from ..program.slots import ONE

_LOW, _HIGH = 0.2, 0.8  # where most functions are real, and have no kink
_NEARBY, _CERTAIN = 0.05, 1e-9


def generic_params(program: Program) -> Array:
    """Parameters that have no relations, and that turn their gates by angles of order 1."""
    table, rng = program.slots, np.random.default_rng(0)
    reach = np.zeros(program.n_params + len(table.factors) + 1)
    np.maximum.at(reach, table.param, np.abs(table.coefficient) * (table.feature == ONE))
    params = rng.uniform(-np.pi, np.pi, program.n_params) / np.where(reach, reach, 1)[: program.n_params]
    inside = table.params_in_formulas()
    params[inside] = rng.uniform(_LOW, _HIGH, len(inside))
    return params


def check_unrelated(program: Program) -> None:
    """Counts take each factor for a parameter of its own, which is right if no sum of them is constant."""
    table = program.slots
    if not table.factors:
        return
    plain = np.intersect1d(table.param, table.params_in_formulas())
    formulas = [*table.factors, *map(param_symbol, plain.tolist())]
    links = [(number, p) for number, formula in enumerate(formulas) for p in indices_of(formula, "param")]
    incidence = scipy.sparse.coo_array((np.ones(len(links)), np.transpose(links))).tocsr()
    _, family_of = scipy.sparse.csgraph.connected_components(incidence @ incidence.T, directed=False)
    n_points = np.bincount(family_of).max() + 8
    steps = np.random.default_rng(0).uniform(-_NEARBY, _NEARBY, (n_points, program.n_params))
    values = Formulas(formulas).values(generic_params(program) + steps, NOTHING)[:, 0]
    changes = (values - values.mean(axis=0)) / np.maximum(np.abs(values).max(axis=0), 1e-300)
    for family in np.split(np.argsort(family_of), np.cumsum(np.bincount(family_of))[:-1]):
        if np.linalg.svd(changes[:, family], compute_uv=False).min() < _CERTAIN:
            shown = ", ".join(str(program.named(formulas[number])) for number in family[:6])
            raise ValueError(
                f"a count for generic parameters needs factors that change independently; got {shown}. "
                "Give those parameters of their own, or use fourier.spectrum at given params"
            )

"""Tunability (Section 3.3): in how many independent directions the parameters can move the coefficients."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .._fourier import PRIME, OverBudget
from .._support import threads
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..model import ModelLike, as_model, as_network
from ..network import QNN
from ..program.slots import ONE, SlotTable
from .counting import BUDGET, count, n_circuit_params
from .factors import generic_params
from .frequencies import Frequencies
from .limits import brief
from .sweep import ROTATION_WEIGHTS, BranchingSweep, sweep_of
from .weights import exact_weights, proportions

MAX_PARAMS = 2500
_ROUNDING, _CERTAIN = 1e-13, 1e-10  # singular values, relative to the largest

_Uses = Mapping[int, list[tuple[int, float]]]
"""For each parameter or factor that moves a coefficient, the weights that it enters, with its share."""


@dataclass(frozen=True, repr=False)
class Tunability:
    """`directions` counts real dimensions, as N_h does: a conjugate pair of coefficients is two numbers.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> result = fourier.tunability(QNN(n_layers=1, n_qubits=1))
    >>> result.directions == result.n_harmonics  # every coefficient moves freely
    True
    """

    directions: int
    n_harmonics: int
    n_params: int

    def __repr__(self) -> str:
        return (
            f"Tunability(directions={self.directions}, n_harmonics={brief(self.n_harmonics)}, "
            f"n_params={self.n_params})"
        )


def tunability(source: ModelLike, params: ArrayLike | None = None) -> Tunability:
    """The rank of the coefficients' Jacobian in the parameters, beside N_h and N_p.

    It is taken at `params` or a model's own, or else at generic ones. ω moves frequencies, not coefficients,
    so it adds nothing. A readout's weights do add directions, though N_p leaves them out.

    Returns
    -------
    Tunability
        The integers `directions`, `n_harmonics` and `n_params`.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> fourier.tunability(QNN(n_layers=1, n_qubits=1))
    Tunability(directions=2, n_harmonics=2, n_params=3)
    """
    net = as_network(source)
    sweep = sweep_of(net.program)
    uses = _uses(sweep)
    if len(uses) > MAX_PARAMS:
        raise TooLargeError(f"tunability takes {MAX_PARAMS:,} parameters besides ω; got {len(uses):,}")
    n_harmonics = count(net)
    # A series is zero only if its coefficients are, so the output on the torus has their Jacobian's rank.
    frequencies = sweep.generic_frequencies
    given = None if params is None and isinstance(source, QNN) else as_model(source, params).params
    rank = _exact_rank(sweep, frequencies, uses) if given is None else None
    if rank is None:
        point = generic_params(net.program) if given is None else given
        rank = _numerical_rank(sweep, frequencies, uses, point)
    return Tunability(rank, n_harmonics, n_circuit_params(net.program))


def _uses(sweep: BranchingSweep) -> _Uses:
    places = [*range(0, sweep.first_constant, ROTATION_WEIGHTS)]
    places += range(sweep.first_constant, sweep.first_constant + len(sweep.constants))
    uses = defaultdict(list)
    for place, weight in zip(places, sweep.angles + sweep.constants, strict=True):
        for param, coefficient in sweep.terms(weight).items():
            if param != ONE:
                uses[param].append((place, coefficient))
    return uses


def _exact_rank(sweep: BranchingSweep, frequencies: Frequencies, uses: _Uses) -> int | None:
    """The rank in the prime field, or None where the constants do not fit in it or it would take too long."""
    weights = exact_weights(sweep, frequencies, len(sweep.angles))
    dependences = []
    for column, entries in enumerate(uses.values()):
        places, coefficients = zip(*entries, strict=True)
        if (factors := proportions(coefficients)) is None:
            return None
        dependences += [
            (column, place, factor % PRIME) for place, factor in zip(places, factors, strict=True)
        ]
    if weights is None or sweep.program.slots.factors:
        return None
    multiples, n_axes = frequencies.torus()
    points = np.random.default_rng(0).integers(1, PRIME, (n_axes, len(uses)), np.uint64)
    phases = np.empty((len(uses), len(multiples)), np.uint64)
    for index, multiple in enumerate(multiples):
        powers = (
            [pow(base, times, PRIME) for base in points[axis].tolist()] for axis, times in multiple.items()
        )
        phases[:, index] = [math.prod(factors) % PRIME for factors in zip(*powers, strict=True)]
    try:
        return sweep.native.rank(weights, sweep.first_constant, phases, dependences, BUDGET, threads.limit)
    except OverBudget:
        return None


def _numerical_rank(sweep: BranchingSweep, frequencies: Frequencies, uses: _Uses, params: Array) -> int:
    multiples, n_axes = frequencies.torus()
    slots = [{key: c for key, c in terms.items() if key[1] == ONE} for terms in sweep.program.slots.terms]
    for slot, multiple in zip(sweep.encodings, multiples, strict=True):
        slots[slot] |= {(ONE, axis): float(times) for axis, times in multiple.items()}
    names = tuple(f"phase{axis}" for axis in range(n_axes))
    table = SlotTable.from_terms(slots, n_axes, (), sweep.program.slots.factors)
    moving = table.params_in(np.isin(table.param, list(uses)))
    program = replace(sweep.program, slots=table, input_names=names)
    points = np.random.default_rng(0).uniform(-np.pi, np.pi, (2 * len(moving) + 32, n_axes))
    jacobian = QNN.from_program(program).jacobian(params, points)[..., moving]
    sizes = np.linalg.svd(
        jacobian.reshape(len(points) * len(program.readouts), len(moving)), compute_uv=False
    )
    # Where nothing moves, even the largest is rounding, so the readouts set the scale.
    scales = [abs(term.coefficient) for readout in program.readouts for term in readout]
    sizes /= max(sizes.max(initial=0), max(scales, default=1))
    least, most = (int((sizes > limit).sum()) for limit in (_CERTAIN, _ROUNDING))
    if least != most:
        raise ValueError(
            f"the coefficients move in at least {least} directions, and others fade into rounding; the rank "
            "is exact for a network without params whose fixed angles are simple fractions of π"
        )
    return least

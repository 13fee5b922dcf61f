"""What can be had from a spectrum that is too large to list: any one term, and the power of them all."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from .._fourier import PRIME, OverBudget
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..model import ModelLike, as_model, model_and_sets
from ..transfer.matrices import Complex
from .arguments import in_user_units, last_argument, pattern_signs, shaped
from .counting import BUDGET, quick_count
from .factors import check_unrelated
from .frequencies import Frequencies
from .listing import list_terms, spectrum
from .relations import meet_by_chance
from .sweep import BranchingSweep, sweep_of
from .weights import keep_branches, weights_at

_WEIGHTS_AT_ONCE = 2_000_000
_LISTED_FOR_POWER = 200_000


class Harmonic(NamedTuple):
    """The term coefficient · exp(i · frequency · x).

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> frequency, coefficient = fourier.harmonic(net, params, [-2])
    >>> print(frequency, abs(coefficient))
    [-3.] 0.5
    """

    frequency: Array
    coefficient: Any


@overload
def harmonic(model: ModelLike, pattern: ArrayLike, /) -> Harmonic: ...
@overload
def harmonic(source: ModelLike, params: ArrayLike | None = ..., pattern: ArrayLike = ...) -> Harmonic: ...
def harmonic(
    source: ModelLike, params: ArrayLike | None = None, pattern: ArrayLike | None = None
) -> Harmonic:
    """The term with Ω = Σ pattern[g] · ω_g (Eq. 35), for a network of any depth.

    Call it as `harmonic(net, params, pattern)`, or as `harmonic(model, pattern)` for a `Model` or a fitted
    regressor. `pattern` has −2, 0 or 2 for each encoding gate in time order, flat or as (L, Q). Where fixed
    or shared frequencies make other patterns give the same Ω, their terms are added.

    Returns
    -------
    Harmonic
        `frequency` ([R,] n_inputs) and a complex `coefficient` ([R][, m]). R is for `params` (R,
        n_params), and m for a list of readouts.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> print(fourier.harmonic(net, params, [2]).frequency)
    [3.]
    """
    params, pattern = last_argument("pattern", source, params, pattern)
    model, given = model_and_sets(source, params)
    sweep, sets = sweep_of(model.net.program), np.atleast_2d(given)
    table = sweep.program.slots
    slots = np.flatnonzero(table.has_inputs).tolist()
    signs = pattern_signs(pattern, len(slots))
    check_unrelated(sweep.program)
    # Gates that no readout sees have a say too, since their frequencies may equal those of others.
    frequencies = Frequencies.generic(table, slots)
    key = sum(int(sign) * shift.key for sign, shift in zip(signs, frequencies.shifts, strict=True)) % PRIME
    place = np.searchsorted(slots, sweep.encodings).tolist()

    n_chunks = 1 + len(sets) * table.n_slots * (12 + table.n_inputs) // _WEIGHTS_AT_ONCE
    omega, values = [], []
    for chunk in np.array_split(sets, n_chunks):
        omega.append(signs @ table.affine(chunk)[1][:, slots, : table.n_inputs])
        values.append(_coefficients(sweep, frequencies.of(place), chunk, signs[place], key))
    frequency, value = in_user_units(model, np.concatenate(omega), np.concatenate(values))
    value += model.output_offset * (key == 0)
    batch = given.shape[:-1]
    return Harmonic(
        frequency.reshape(*batch, table.n_inputs), shaped(model, value.reshape(*batch, value.shape[1]))
    )


def _coefficients(
    sweep: BranchingSweep, frequencies: Frequencies, sets: Array, signs: Array, key: int
) -> Complex:
    """The coefficients (R, m) of the frequency with this key, which has these signs at own encodings."""
    own_signs = (sign for sign, shift in zip(signs, frequencies.shifts, strict=True) if sign and shift.own)
    mirrored = next(own_signs, PRIME // 2 - key) < 0  # if so, only its conjugate is listed
    branches = {
        index: int(-sign if mirrored else sign) % 3
        for index, (sign, shift) in enumerate(zip(signs, frequencies.shifts, strict=True))
        if shift.own
    }
    weights = keep_branches(sweep, weights_at(sweep, sets), branches)
    terms = list_terms(sweep, weights, frequencies, np.zeros((len(signs), 0)))
    found = terms.keys == (PRIME - key if mirrored else key)
    values = np.zeros((len(sets), len(sweep.program.readouts)), complex)
    values[terms.sets[found]] = terms.coefficients[found]
    return values.conj() if mirrored else values


def power(source: ModelLike, params: ArrayLike | None = None) -> Any:
    """Σ |c|² over the whole spectrum, which is the output's mean square over all inputs.

    `source` is a `QNN` with its `params`, or a `Model` or fitted regressor alone.

    Returns
    -------
    float, or ndarray (m,) for a list of m readouts

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> print(round(fourier.power(net, params), 6))
    0.5
    """
    model = as_model(source, params)
    if model.net.program.operators:
        return spectrum(model).power
    sweep = sweep_of(model.net.program)
    sets, frequencies = model.params[None], _frequencies_for_power(sweep, model.params)
    if not frequencies.shared:
        with suppress(OverBudget):
            total = np.array(sweep.native.power(weights_at(sweep, sets)[0], BUDGET))
            mean = _coefficients(sweep, frequencies, sets, np.zeros(len(sweep.encodings)), 0)[0].real
            scale, offset = model.output_scale, model.output_offset
            return shaped(model, scale**2 * total + 2 * scale * offset * mean + offset**2)
    try:
        return spectrum(model).power
    except TooLargeError as error:
        cause = "equal frequencies" if frequencies.shared else f"{sweep.program.n_qubits} qubits"
        raise TooLargeError(f"with {cause}, this network's power needs its spectrum, and {error}") from None


def _frequencies_for_power(sweep: BranchingSweep, params: Array) -> Frequencies:
    """Numbers cut short meet by chance. Past listing, they stand for the unrelated ones that they were."""
    slopes = sweep.slopes_at(params)
    used = [column[column != 0] for column in slopes.T if column.any()]
    if slopes.any(axis=1).all() and all(map(meet_by_chance, used)):
        unrelated = Frequencies.unrelated(len(slopes))
        if (size := quick_count(sweep, unrelated)) is None or size > _LISTED_FOR_POWER:
            return unrelated
    return sweep.frequencies_at(params)[0]

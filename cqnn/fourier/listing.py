"""Every coefficient, or those at chosen frequencies, from the superoperator recursion."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _fourier
from .._support import threads
from .._support.inputs import Inputs
from .._support.lazy import scipy
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..model import Model, ModelLike, as_model, model_and_sets
from ..transfer.matrices import Complex, Indices
from .arguments import in_user_units, last_argument, shaped
from .counting import quick_count
from .frequencies import Frequencies
from .limits import Budget, brief
from .relations import ROUNDING
from .series import Spectrum
from .sweep import BranchingSweep, sweep_of
from .weights import special_slots, weights_at

MAX_TERMS = 20_000_000
BUDGET = Budget(n_bytes=3e9, n_products=5e9)
_NUMBERS_AT_ONCE = 2_000_000
_SHORT_LISTING = 4e7  # patterns times the size of an operator
_APART = 1e-13  # of the highest possible frequency, and well above its rounding


class Listing(NamedTuple):
    """One of each conjugate pair of non-zero terms, for some parameter sets."""

    sizes: list[int]
    keys: NDArray[np.uint64]
    frequencies: Array
    coefficients: Complex

    @property
    def sets(self) -> Indices:
        """Each term's parameter set."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)


def spectrum(source: ModelLike, params: ArrayLike | None = None) -> Spectrum:
    """Every non-zero term of the output's Fourier series, with equal frequencies merged, in ascending order.

    `source` is a `QNN` with its `params`, or a `Model` or fitted regressor, whose units the result is in.

    Returns
    -------
    Spectrum
        `frequencies` (N, n_inputs), and `coefficients` (N,) or (N, m) for a list of m readouts.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> terms = fourier.spectrum(net, params)
    >>> print(terms.frequencies[:, 0], terms.amplitudes)
    [-3.  3.] [0.5 0.5]
    """
    model = as_model(source, params)
    sweep = sweep_of(model.net.program)
    weights = weights_at(sweep, model.params[None])
    # Searching the frequencies for relations takes longer than a short listing, and seldom finds any.
    if 3 ** len(sweep.encodings) * max(operation.size for operation in sweep.operations) <= _SHORT_LISTING:
        slopes = sweep.slopes_at(model.params)
        result = _whole(model, list_terms(sweep, weights, sweep.generic_frequencies, slopes))
        reach = np.abs(model.unscaled_slopes(slopes)).sum(axis=0)
        if (np.diff(result.frequencies[:, :1], axis=0) > _APART * reach[:1]).all():
            return result
    frequencies, slopes = _listable(sweep, model.params)
    result = _whole(model, list_terms(sweep, weights, frequencies, slopes))
    rounding, blurred = _rounding(slopes)
    if blurred.any() and not np.diff(result.frequencies, axis=0).any(axis=1).all():
        raise _blurred(rounding[blurred])
    return result


def _rounding(slopes: Array) -> tuple[Array, NDArray[np.bool_]]:
    """For each input, how far off a listed frequency can be, and whether that could hide a gate's part."""
    sizes = np.abs(slopes)
    rounding = (2 * ROUNDING + len(sizes) * np.finfo(float).eps) * sizes.sum(axis=0)
    return rounding, rounding > 1e-3 * sizes.min(axis=0, initial=np.inf, where=sizes > 0)


def _blurred(rounding: Array) -> ValueError:
    return ValueError(
        f"the gates' frequencies differ so much in size that their sums are known only to "
        f"{rounding.max():.1e}, which does not tell them apart; use fourier.harmonic or fourier.count"
    )


def _whole(model: Model, terms: Listing) -> Spectrum:
    """The terms in the model's units, with its offset and their conjugates."""
    frequencies, values = in_user_units(model, terms.frequencies, terms.coefficients)
    frequencies, values = _fourier.two_sided(terms.keys, frequencies, values, model.output_offset)
    return Spectrum(frequencies, shaped(model, values), model.inputs)


@overload
def coefficients(model: ModelLike, frequencies: ArrayLike, /) -> Complex: ...
@overload
def coefficients(
    source: ModelLike, params: ArrayLike | None = ..., frequencies: ArrayLike = ...
) -> Complex: ...
def coefficients(
    source: ModelLike, params: ArrayLike | None = None, frequencies: ArrayLike | None = None
) -> Complex:
    """The coefficients at `frequencies` (F, n_inputs), which are 0 where the spectrum has no such term.

    Call it as `coefficients(net, params, frequencies)`, or as `coefficients(model, frequencies)` for a
    `Model` or a fitted regressor. A frequency must match to rounding, so give `2**0.5` and not 1.41421356.

    Returns
    -------
    complex ndarray ([R,] F[, m])
        R is for `params` (R, n_params), and m for a list of readouts.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> abs(fourier.coefficients(net, params, [0, 1, 3]))
    array([0. , 0. , 0.5])
    """
    params, wanted = last_argument("frequencies", source, params, frequencies)
    model, given = model_and_sets(source, params)
    sweep, sets = sweep_of(model.net.program), np.atleast_2d(given)
    wanted = Inputs.of_numbers(model.inputs.names).rows(wanted, "frequencies") * model.input_scale
    result = np.zeros((len(sets), len(wanted), len(sweep.program.readouts)), complex)
    _, group_of = np.unique(sets[:, sweep.program.groups["omega"]], axis=0, return_inverse=True)
    for members in np.split(np.argsort(group_of), np.cumsum(np.bincount(group_of)))[:-1]:
        for part, values in _aligned(sweep, sets[members], wanted):
            result[members[part]] = values
    result = in_user_units(model, wanted, result)[1]
    result[:, ~wanted.any(axis=1)] += model.output_offset
    aligned: Complex = shaped(model, result.reshape(*given.shape[:-1], *result.shape[1:]))
    return aligned


def _aligned(sweep: BranchingSweep, sets: Array, wanted: Array) -> Iterator[tuple[slice, Complex]]:
    """The coefficients for sets that have the same frequencies, as many sets at a time as fit in memory."""
    frequencies, slopes = _listable(sweep, sets[0])
    rounding, blurred = _rounding(slopes)
    unit = np.where(rounding, rounding, 1e-100)
    part = slice(0, 1)
    while len(chunk := sets[part]):
        weights = weights_at(sweep, chunk)
        terms = list_terms(sweep, weights, frequencies, slopes)
        _, first, line = np.unique(terms.keys, return_index=True, return_inverse=True)
        # The extra column of zeros is where the tree points when it finds nothing.
        table = np.zeros((len(chunk), len(first) + 1, terms.coefficients.shape[1]), complex)
        table[terms.sets, line] = terms.coefficients
        tree = scipy.spatial.KDTree(np.column_stack([terms.frequencies[first] / unit, np.zeros(len(first))]))
        points = np.column_stack([wanted / unit, np.zeros(len(wanted))])
        (near, direct), (far, mirrored) = (
            tree.query(signed, p=np.inf, distance_upper_bound=1) for signed in (points, -points)
        )
        distances = np.minimum(near, far)
        if blurred.any() and distances[distances <= 1].any():
            raise _blurred(rounding[blurred])
        yield part, np.where((near <= far)[:, None], table[:, direct], table[:, mirrored].conj())
        part = slice(part.stop, part.stop + 1 + _NUMBERS_AT_ONCE // (table[0].size + weights.shape[1]))


def list_terms(sweep: BranchingSweep, weights: Complex, frequencies: Frequencies, slopes: Array) -> Listing:
    try:
        sizes, keys, sums, values = sweep.native.list_series(
            weights, frequencies.shifts, slopes, BUDGET, threads.limit
        )
    except _fourier.OverBudget as resource:
        size = quick_count(sweep, frequencies)
        raise _refusal(frequencies, size, f"takes too much {resource} to list") from None
    return Listing(sizes, keys[:, 0], sums, values)


def _listable(sweep: BranchingSweep, params: Array) -> tuple[Frequencies, Array]:
    """`BranchingSweep.frequencies_at`, after refusing at once a request that would only fill the memory."""
    frequencies, slopes = sweep.frequencies_at(params)
    if 3 ** (len(slopes) - len(frequencies.shared)) > MAX_TERMS:
        # An angle such as 0 can leave far fewer terms than generic parameters would.
        program, table = sweep.program, sweep.program.slots
        special = np.isin(
            np.arange(len(params)), table.param[np.isin(table.slot, special_slots(sweep, params))]
        )
        special &= ~program.groups["omega"]
        bound = sweep_of(program.bind(special, params[special])) if special.any() else sweep
        size = quick_count(bound, frequencies)
        if size is None or size > MAX_TERMS:
            raise _refusal(frequencies, size, f"is past the {MAX_TERMS:,} that can be listed")
    return frequencies, slopes


def _refusal(frequencies: Frequencies, size: int | None, reason: str) -> TooLargeError:
    terms = f"up to {brief(frequencies.most_sums())}" if size is None else brief(size)
    return TooLargeError(
        f"a spectrum of {terms} harmonics {reason}; use fourier.harmonic for one coefficient, fourier.count "
        "for their number, or fourier.peaks for the main frequencies"
    )

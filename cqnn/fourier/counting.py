"""The number of harmonics, N_h, without listing them."""

import math
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache

from .. import _fourier
from .._support import threads
from .._support.memory import TooLargeError
from ..model import ModelLike, as_network
from ..program import Program
from . import symmetry
from .factors import check_unrelated, generic_params
from .frequencies import Frequencies
from .limits import Budget, brief, check_series
from .sweep import BranchingSweep, sweep_of
from .weights import exact_weights, weights_at

BUDGET = Budget(n_bytes=2.5e9, n_products=3e10)
_QUICK_BUDGET = Budget(n_bytes=3e8, n_products=1e9)


def count(net: ModelLike) -> int:
    """N_h: the distinct frequencies whose coefficient is not zero for generic parameters.

    +Ω and −Ω are two, and the constant term is one. With a list of readouts, a frequency counts if any of
    them has it. `net` is a `QNN`, a `Model` or a fitted regressor, whose parameter values play no part.

    Returns
    -------
    int
        Python will not print one of over 4,300 digits, but it prints `decimal.Decimal(count)`.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> fourier.count(QNN(n_layers=2, n_qubits=2))
    45
    """
    program = as_network(net).program
    program.require_plain("an exact count of harmonics")
    sweep = sweep_of(program)
    check_unrelated(program)
    frequencies = sweep.generic_frequencies
    try:
        return count_within(sweep, frequencies, BUDGET)
    except _fourier.OverBudget as resource:
        raise TooLargeError(
            f"counting the harmonics of {sweep.program.n_qubits} qubits and {len(sweep.encodings)} encoding "
            f"gates (up to {brief(frequencies.most_sums())}) takes too much {resource}; use fourier.bound, "
            "or fewer qubits or layers"
        ) from None


def quick_count(sweep: BranchingSweep, frequencies: Frequencies) -> int | None:
    """N_h, or None if it takes more than about a second."""
    try:
        return count_within(sweep, frequencies, _QUICK_BUDGET)
    except _fourier.OverBudget:
        return None


def count_within(sweep: BranchingSweep, frequencies: Frequencies, budget: Budget) -> int:
    """Carry coefficients up to the last step that might cancel something, and sets of strings after it."""
    checks, n_rotations = _unproven_stages(sweep, frequencies)
    weights = exact_weights(sweep, frequencies, n_rotations)
    arguments = (frequencies.shifts, checks, budget, threads.limit)
    if weights is None:
        (rounded,) = weights_at(sweep, generic_params(sweep.program)[None])
        return int.from_bytes(sweep.native.count_rounded(rounded, *arguments), "little")
    return int.from_bytes(sweep.native.count_exact(weights, *arguments), "little")


def _unproven_stages(sweep: BranchingSweep, frequencies: Frequencies) -> tuple[list[list[int]], int]:
    """The symmetries, as parity masks, after each stage up to the last unsafe one, and their rotations."""

    @cache
    def after(
        group: symmetry.Group, operation: int, free: bool, splits: bool, own: bool
    ) -> tuple[symmetry.Group, bool]:
        return symmetry.after(group, sweep.operations[operation].effect, free=free, splits=splits, own=own)

    is_free = sweep.program.slots.is_free
    free = [slot is not None and bool(is_free[slot]) for _, slot in sweep.angles] + [False]
    group: symmetry.Group = ()
    ends, unproven = [], 0
    for operation, _, rotation, encoding, _ in sweep.steps:
        if splits := encoding >= 0:
            ends.append((group, rotation))
        group, safe = after(
            group, operation, free[rotation], splits, splits and encoding not in frequencies.shared
        )
        unproven = unproven if safe else len(ends)
    ends.append((group, len(sweep.angles)))
    return [list(map(symmetry.parity_mask, group)) for group, _ in ends[: unproven + 1]], ends[unproven][1]


def n_encodings(program: Program) -> int:
    """The rotations whose angle depends on an input: L·Q in the paper's networks."""
    return int(program.slots.has_inputs.sum())


def bound(net: ModelLike) -> int:
    """3^(LQ), the most harmonics that any readout could have (Eq. 31), for L·Q encoding gates.

    Returns
    -------
    int

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> fourier.bound(QNN(n_layers=2, n_qubits=2))
    81
    """
    program = as_network(net).program
    check_series(program)
    return int(3 ** n_encodings(program))


def closed_form(net: ModelLike) -> int | None:
    """The paper's upper bound on N_h (Tables 1 and 2, Eqs. 17 and 18, Fig. 2), or None if it gives none.

    `count` can be smaller: for encoding="y", for qubits that share a constant term, and for two qubits
    entangled in more than two layers.

    Returns
    -------
    int or None

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> fourier.closed_form(QNN(n_layers=2, n_qubits=2))
    45
    """
    network = as_network(net)
    check_series(network.program)
    shape = None if network.program.is_noisy else network.architecture
    if shape is None or shape.readout == "custom" or shape.frequencies != "trainable":
        return None
    chi = int(3**shape.n_layers)
    axis, reach = shape.readout.split("_")
    if shape.entangle == "none" or (shape.n_qubits == 1 and shape.entangler != "custom"):
        thirds = {"x": 1, "y": 2, "z": 2, "general": 3}[axis]
        one_qubit = thirds * chi // 3 if shape.encoding == "x" else 2 * chi // 3 + 1
        return shape.n_qubits * one_qubit if reach == "sum" else int(one_qubit**shape.n_qubits)
    ninths = {"z_sum": 5, "z_product": 4, "general_product": 9}.get(shape.readout)
    if ninths is None or (shape.n_qubits, shape.encoding, shape.entangler) != (2, "x", "e2"):
        return None
    return ninths * chi**2 // 9


class Ratio(Fraction):
    """An exact fraction that prints, and has a logarithm, however large it is.

    Examples
    --------
    >>> from cqnn.fourier import Ratio
    >>> Ratio(10**400, 3)
    3.33333e+399
    """

    def log10(self) -> float:
        """The logarithm to base 10, even past the range of a float.

        Returns
        -------
        float
            −inf for 0.
        """
        return math.log10(self.numerator) - math.log10(self.denominator) if self else -math.inf

    def __format__(self, spec: str, /) -> str:
        digits = Context(prec=40).divide(Decimal(self.numerator), Decimal(self.denominator))
        return format(digits, spec or ".6g")

    def __repr__(self) -> str:
        return format(self)

    __str__ = __repr__


def n_circuit_params(program: Program) -> int:
    """N_p: the parameters of the gates, L·Q·(n + 2) in the paper's networks. A readout's are left out."""
    return int((~program.groups["readout"]).sum())


def gamma(net: ModelLike) -> Ratio:
    """Γ = N_h / N_p, the harmonics per parameter of the gates (Fig. 2).

    Returns
    -------
    Ratio

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> fourier.gamma(QNN(n_layers=2, n_qubits=2))  # 45 / 12
    3.75
    """
    n_params = n_circuit_params(as_network(net).program)
    if not n_params:
        raise ValueError("net must have a trainable gate for Γ = N_h / N_p; got none")
    return Ratio(count(net), n_params)

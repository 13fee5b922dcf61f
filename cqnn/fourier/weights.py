"""The numbers that a sweep's steps multiply by: at given parameters, or at generic ones in a prime field."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from .._fourier import PRIME
from .._support.validation import Array
from ..program.pauli import rounding_of
from ..program.slots import ONE
from ..transfer.bonds import Weight
from ..transfer.matrices import Complex
from .frequencies import Frequencies, residue
from .relations import simple_fraction
from .sweep import ROTATION_WEIGHTS, BranchingSweep

_GENERATOR = 17  # of the field's multiplicative group
_HALF_TURN = 2**11 * 3**3 * 5**3 * 7 * 11 * 13  # the angles π·k/_HALF_TURN have exact exponentials
_SMALLEST_TURN = pow(_GENERATOR, (PRIME - 1) // (2 * _HALF_TURN), PRIME)  # exp(iπ/_HALF_TURN)
_I = pow(_GENERATOR, (PRIME - 1) // 4, PRIME)


def _branches(i: complex) -> list[list[complex]]:
    """Twice the parts of (1, cos θ, sin θ, −sin θ) that go with 1, exp(iθ) and exp(−iθ)."""
    return [[2, 0, 0, 0], [0, 1, -i, i], [0, 1, i, -i]]


def weights_at(sweep: BranchingSweep, params: Array) -> Complex:
    """The weights (R, W) for params (R, P)."""
    offsets, _ = sweep.program.slots.affine(params)
    cos, sin = _cos_sin(sweep, offsets)
    phases = np.stack([np.ones_like(cos), cos + 1j * sin, cos - 1j * sin], axis=-1)
    rotations = phases[..., None] * (np.array(_branches(1j)) / 2)
    rotations[:, ~sweep.splits, 0] = rotations[:, ~sweep.splits].sum(axis=-2)
    flat = rotations.reshape(len(offsets), sweep.first_constant)
    return np.concatenate([flat, _values(sweep.constants, offsets)], axis=1)


def keep_branches(sweep: BranchingSweep, weights: Complex, branches: Mapping[int, int]) -> Complex:
    """The weights with some encodings held to one branch each: 0, 1 or 2 for a = 0, 2 or −2."""
    kept = np.ones((len(sweep.angles), 3, 4))
    kept[np.flatnonzero(sweep.splits)[list(branches)]] = np.eye(3)[list(branches.values()), :, None]
    return weights * np.append(kept, np.ones(len(sweep.constants)))


def special_slots(sweep: BranchingSweep, params: Array) -> list[int]:
    """The slots of the rotations, encodings apart, that turn by a multiple of π/2."""
    cos, sin = _cos_sin(sweep, sweep.program.slots.affine(params[None])[0])
    special = np.flatnonzero((cos[0] * sin[0] == 0) & ~sweep.splits)
    return [slot for index in special if (slot := sweep.angles[index].slot) is not None]


def _values(weights: Sequence[Weight], offsets: Array) -> Array:
    padded = np.column_stack([offsets, np.ones(len(offsets))])
    values: Array = padded[:, [ONE if slot is None else slot for _, slot in weights]]
    return values * [constant for constant, _ in weights]


def _cos_sin(sweep: BranchingSweep, offsets: Array) -> list[Array]:
    angles = _values(sweep.angles, offsets)
    rounding = rounding_of(angles)
    return [np.where(np.abs(part) > rounding, part, 0) for part in (np.cos(angles), np.sin(angles))]


def exact_weights(
    sweep: BranchingSweep, frequencies: Frequencies, n_rotations: int
) -> NDArray[np.uint64] | None:
    """Generic weights modulo PRIME, or None if a constant is no simple fraction, or such a fraction of π.

    It is also None if a readout's weight is trained but not free.

    Only the first `n_rotations` rotations are filled in.
    """
    draw = random.Random(0)
    # An own encoding's phase is one factor on a whole harmonic, so it may as well be free.
    own = {slot for slot, shift in zip(sweep.encodings, frequencies.shifts, strict=True) if shift.own}
    angles = sweep.angles[:n_rotations]
    bound = {
        index: sweep.terms(angle)
        for index, angle in enumerate(angles)
        if angle.slot is None or not (sweep.program.slots.is_free[angle.slot] or angle.slot in own)
    }
    exponentials = _exponentials(bound, draw)
    constants = _constants(sweep, draw)
    if exponentials is None or constants is None:
        return None
    z = np.array(
        [exponentials.get(index) or draw.randrange(1, PRIME) for index in range(len(angles))], object
    )
    # A factor on a whole step changes no zero, and the factor 2z saves every inverse.
    phases = np.column_stack([z, z * z % PRIME, np.ones_like(z)])
    rotations = phases[..., None] * np.array(_branches(_I), object)
    whole = ~sweep.splits[:n_rotations]
    rotations[whole, 0] = rotations[whole].sum(axis=-2)
    unused = [0] * ROTATION_WEIGHTS * (len(sweep.angles) - n_rotations)
    return np.array([*(rotations % PRIME).ravel(), *unused, *constants], np.uint64)


def _exponentials(angles: Mapping[int, Mapping[int, float]], draw: random.Random) -> dict[int, int] | None:
    """exp(iθ) for each angle θ, with the relations between them kept."""
    uses = defaultdict(list)
    for index, terms in angles.items():
        for param, coefficient in terms.items():
            uses[param].append((index, coefficient))
    exponentials = dict.fromkeys(angles, 1)
    for param, entries in uses.items():
        coefficients = [coefficient for _, coefficient in entries]
        exponents = _turns(coefficients) if param == ONE else proportions(coefficients)
        if exponents is None:
            return None
        base = _SMALLEST_TURN if param == ONE else draw.randrange(2, PRIME)
        for (index, _), exponent in zip(entries, exponents, strict=True):
            exponentials[index] = exponentials[index] * pow(base, exponent, PRIME) % PRIME
    return exponentials


def _turns(angles: Sequence[float]) -> list[int] | None:
    """The angles in units of π/_HALF_TURN."""
    turns = []
    for angle in angles:
        fraction = Fraction(angle / math.pi).limit_denominator(10_000)
        if abs(fraction * math.pi - angle) > rounding_of(angle) or _HALF_TURN % fraction.denominator:
            return None
        turns.append(int(fraction * _HALF_TURN))
    return turns


def proportions(values: Sequence[float]) -> list[int] | None:
    """Integers in the same proportions as the values."""
    ratios = [ratio for value in values if (ratio := simple_fraction(value / values[0]))]
    common = math.lcm(*(ratio.denominator for ratio in ratios))
    return [int(ratio * common) for ratio in ratios] if len(ratios) == len(values) else None


def _constants(sweep: BranchingSweep, draw: random.Random) -> list[int] | None:
    residues = []
    for weight in sweep.constants:
        if weight.slot is not None and sweep.program.slots.is_free[weight.slot]:
            residues.append(draw.randrange(1, PRIME))
        elif sweep.terms(weight).keys() - {ONE}:
            return None
        elif (fraction := simple_fraction(float(sum(sweep.terms(weight).values())))) is not None:
            residues.append(residue(fraction))
        else:
            return None
    return residues

"""The numbers that a walk's steps multiply by: at given parameters, or at generic ones in a prime field."""

import math
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from .._fourier import PRIME
from ..slots import ONE
from ..validation import Array
from .frequencies import residue
from .relations import simple_fraction
from .transfer import NEGLIGIBLE, Complex
from .walk import Angle, Walk

_GENERATOR = 17  # of the field's multiplicative group
_HALF_TURN = 2**11 * 3**3 * 5**3 * 7 * 11 * 13  # the angles π·k/_HALF_TURN have exact exponentials
_I = pow(_GENERATOR, (PRIME - 1) // 4, PRIME)


def _branches(i: complex) -> list[list[complex]]:
    """Twice the parts of (1, cos θ, sin θ, −sin θ) that go with 1, exp(iθ) and exp(−iθ)."""
    return [[2, 0, 0, 0], [0, 1, -i, i], [0, 1, i, -i]]


def weights_at(walk: Walk, offsets: Array) -> Complex:
    """The weights (R, W), for the slots' values without their inputs (R, S)."""
    padded = np.column_stack([offsets, np.ones(len(offsets))])
    slots = [ONE if slot is None else slot for slot, _ in walk.angles]
    angles = padded[:, slots] * [constant if slot is None else 1 for slot, constant in walk.angles]
    cos, sin = (np.where(np.abs(part) > NEGLIGIBLE, part, 0) for part in (np.cos(angles), np.sin(angles)))
    phases = np.stack([np.ones_like(cos), cos + 1j * sin, cos - 1j * sin], axis=-1)
    rotations = phases[..., None] * (np.array(_branches(1j)) / 2)
    whole = ~_splits(walk)
    rotations[:, whole, 0] = rotations[:, whole].sum(axis=-2)
    constants = padded[:, [ONE if slot is None else slot for _, slot in walk.constants]]
    constants *= [constant for constant, _ in walk.constants]
    return np.concatenate([rotations.reshape(len(offsets), 12 * len(slots)), constants], axis=1)


def generic_weights(walk: Walk) -> Complex:
    """The weights (W,) at parameters that have no relations."""
    table = walk.program.slots
    reach = np.zeros(walk.program.n_params + 1)
    np.maximum.at(reach, table.param, np.abs(table.coefficient) * (table.feature == ONE))
    params = np.random.default_rng(0).uniform(-np.pi, np.pi, len(reach)) / np.where(reach, reach, 1)
    weights: Complex = weights_at(walk, table.affine(params[None, :ONE])[0])[0]
    return weights


def exact_weights(walk: Walk, n_rotations: int, irrelevant: set[int]) -> NDArray[np.uint64] | None:
    """The same modulo PRIME, or None if a constant is not a simple fraction, or such a fraction of π.

    Only the first `n_rotations` are filled in, and the angles of the `irrelevant` slots are left out.
    """
    draw = random.Random(0)
    angles = walk.angles[:n_rotations]
    bound = {
        index: _terms(walk, angle)
        for index, angle in enumerate(angles)
        if angle.slot is None or not (walk.free[angle.slot] or angle.slot in irrelevant)
    }
    exponentials = _exponentials(bound, draw)
    constants = _constants(walk, draw)
    if exponentials is None or constants is None:
        return None
    z = np.array(
        [exponentials.get(index) or draw.randrange(1, PRIME) for index in range(len(angles))], object
    )
    # A factor on a whole step changes no zero, and the factor 2z saves every inverse.
    phases = np.column_stack([z, z * z % PRIME, np.ones_like(z)])
    rotations = phases[..., None] * np.array(_branches(_I), object)
    whole = ~_splits(walk)[:n_rotations]
    rotations[whole, 0] = rotations[whole].sum(axis=-2)
    unused = [0] * 12 * (len(walk.angles) - n_rotations)
    return np.array([*(rotations % PRIME).ravel(), *unused, *constants], np.uint64)


def _splits(walk: Walk) -> NDArray[np.bool_]:
    return np.array([step.encoding >= 0 for step in walk.steps if step.rotation >= 0], bool)


def _terms(walk: Walk, angle: Angle) -> dict[int, float]:
    """An angle without its inputs, as {parameter or ONE: coefficient}."""
    if angle.slot is None:
        return {ONE: angle.constant}
    return {p: c for (p, feature), c in walk.program.slots.terms[angle.slot].items() if feature == ONE}


def _exponentials(angles: Mapping[int, Mapping[int, float]], draw: random.Random) -> dict[int, int] | None:
    """exp(iθ) for each angle θ, with the relations between them kept."""
    uses = defaultdict(list)
    for index, terms in angles.items():
        for param, coefficient in terms.items():
            uses[param].append((index, coefficient))
    exponentials = dict.fromkeys(angles, 1)
    for param, entries in uses.items():
        coefficients = [coefficient for _, coefficient in entries]
        exponents = _turns(coefficients) if param == ONE else _proportions(coefficients)
        if exponents is None:
            return None
        base = (
            pow(_GENERATOR, (PRIME - 1) // (2 * _HALF_TURN), PRIME)
            if param == ONE
            else draw.randrange(2, PRIME)
        )
        for (index, _), exponent in zip(entries, exponents, strict=True):
            exponentials[index] = exponentials[index] * pow(base, exponent, PRIME) % PRIME
    return exponentials


def _turns(angles: Sequence[float]) -> list[int] | None:
    """The angles in units of π/_HALF_TURN."""
    turns = []
    for angle in angles:
        fraction = Fraction(angle / math.pi).limit_denominator(10_000)
        if abs(fraction * math.pi - angle) > NEGLIGIBLE or _HALF_TURN % fraction.denominator:
            return None
        turns.append(int(fraction * _HALF_TURN))
    return turns


def _proportions(values: Sequence[float]) -> list[int] | None:
    """Integers in the same proportions as the values."""
    ratios = [ratio for value in values if (ratio := simple_fraction(value / values[0]))]
    common = math.lcm(*(ratio.denominator for ratio in ratios))
    return [int(ratio * common) for ratio in ratios] if len(ratios) == len(values) else None


def _constants(walk: Walk, draw: random.Random) -> list[int] | None:
    residues = []
    for constant, slot in walk.constants:
        free = slot is not None and walk.free[slot]
        value = constant if slot is None or free else constant * sum(walk.program.slots.terms[slot].values())
        if (fraction := simple_fraction(value)) is None:
            return None
        residues.append(draw.randrange(1, PRIME) if free else residue(fraction))
    return residues

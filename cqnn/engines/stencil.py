"""A network's derivatives as weighted sums of its outputs at shifted slots."""

from collections.abc import Sequence
from math import factorial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.memory import TooLargeError, require_memory
from .._support.validation import Array
from ..program import Program
from ..program.jets import Jets

MAX_SHIFTS = 100_000


class Stencil:
    """The shifted points that give a program's outputs at N points, whose `slots_and_rates` are given.

    In an angle, F(θ + δ) = cos δ·F(θ) + Σ± (1 − cos δ ± sin δ)/2·F(θ ± π/2). That holds for a jet δ too, and
    for a weight with 1 and δ in place of cos δ and sin δ. All but a few products of those terms vanish.
    """

    def __init__(self, program: Program, slots: Array, steps: Array) -> None:
        """`steps` has each slot's shift: π/2 for an angle, or 1 for a weight."""
        self._jets = jets = program.rates.jets if program.operators else Jets(())
        self._rates = program.rates.of_slot if program.operators else []
        one = np.eye(1, len(jets)).repeat(len(slots), axis=0)
        common = one
        terms: dict[tuple[tuple[int, int], ...], Array] = {(): one}
        order = len(jets.pivots[-1])
        for slot, rates in enumerate(self._rates):
            change = np.zeros_like(one)
            change[:, [*rates]] = slots[:, [*rates.values()]]
            if not change.any():
                continue
            turn = one + 1j * change
            if steps[slot] != 1:
                turn = self._series([1 / factorial(k) for k in range(order + 1)], 1j * change)
            secant, common = self._series([1] * (order + 1), one - turn.real), self._times(common, turn.real)
            factors = {side: self._times(secant, one - turn.real + side * turn.imag) / 2 for side in (1, -1)}
            terms |= {
                (*shifts, (slot, side)): product
                for shifts, jet in terms.items()
                for side, factor in factors.items()
                if len(shifts) < order and (product := self._times(jet, factor)).any()
            }
            if len(terms) > MAX_SHIFTS:
                raise TooLargeError(
                    f"by parameter shift, these derivatives take over {MAX_SHIFTS:,} circuits for each row"
                )
            require_memory(len(terms) * (slots.nbytes + one.nbytes), "the shifted circuits")
        self._factors = self._times(np.stack([*terms.values()], axis=1), common[:, None])
        self._readings = np.zeros((len(program.readouts), len(jets)))
        for reading, operator in zip(self._readings, program.readout_operators, strict=True):
            weights = jets.weights(operator)
            reading[[*weights]] = [*weights.values()]
        self.points = slots[:, None, : len(steps)].repeat(len(terms), axis=1)
        """(N, shifts, S), with the unshifted point first."""
        for index, shifts in enumerate(terms):
            for slot, side in shifts:
                self.points[:, index, slot] += side * steps[slot]
        self.weights = self._factors @ self._readings.T
        """(N, shifts, m)"""

    def slot_derivatives(self, slopes: Array) -> Array:
        """From the readouts' slopes at the points (N, shifts, m, S), the outputs' in the slots and rates."""
        jets = np.einsum("nsj,nsmp->nmpj", self._factors, slopes)
        readings = np.zeros((len(self._readings), len(self._jets), len(self._jets)))
        for terms in self._jets.products:
            for to, left, right, weight in terms:
                readings[:, right, left] += weight * self._readings[:, to]
        by_coefficient = jets @ readings
        places = [(slot, index) for slot, rates in enumerate(self._rates) for index in rates]
        slot, index = np.array(places, int).reshape(-1, 2).T
        return np.concatenate([by_coefficient[..., 0], by_coefficient[..., slot, index]], axis=-1)

    def _times(self, a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
        columns = (
            sum(weight * a[..., left] * b[..., right] for _, left, right, weight in terms)
            for terms in self._jets.products
        )
        return np.stack([*columns], axis=-1)

    def _series(self, coefficients: Sequence[float], jet: NDArray[Any]) -> NDArray[Any]:
        total = np.zeros_like(jet)
        for coefficient in reversed(coefficients):
            total = self._times(total, jet)
            total[:, 0] += coefficient
        return total

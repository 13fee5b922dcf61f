"""The weights of an operator sweep's steps, as random variables."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._support.validation import Array
from ..program import Program
from ..program.pauli import quarter_turns
from ..program.slots import ONE
from ..transfer.bonds import Weight
from .draws import periods, widths

# A rotation's weights and their slopes in its angle, from (1, cos, sin).
_ROTATION = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, -1]])
_ROTATION_SLOPES = np.array([[0.0, 0, 0], [0, 0, -1], [0, 1, 0], [0, -1, 0]])
_UNIFORM = np.diag([1, 0.5, 0.5])


class NotExactError(ValueError):
    """A sweep's steps are not independent, or their averages have no closed form."""


class RandomWeights(NamedTuple):
    """One step's weights and their slopes in its parameters, all linear in a random vector e with e₀ = 1."""

    params: list[int]
    forms: Array
    """(1 + parameters, weights, len(e)): the weights themselves, and then each slope."""
    products: Array
    """E[e·eᵀ]."""

    @classmethod
    def fixed(cls, values: Array) -> "RandomWeights":
        return cls([], values[None, :, None], np.ones((1, 1)))

    def moments(self, order: int) -> Array:
        """The mean of each of the forms, or with an order of 2 that of its outer product with itself."""
        products = self.forms @ self.products
        return products[..., 0] if order == 1 else products @ self.forms.mT


class Distribution:
    """The slots of a program at one input, when its parameters are drawn as in `draws`."""

    def __init__(self, program: Program, row: Array) -> None:
        self._terms, self._features = program.slots.terms, [*program.slots.features(row)[0].tolist(), 1.0]
        own = periods(program)
        self._is_periodic, self._widths = np.isfinite(own).tolist(), widths(own)

    def rotation(self, angle: Weight) -> RandomWeights:
        offset, rates = self._affine(angle)
        if not rates:
            cos_sin = np.array([1, np.cos(offset), np.sin(offset)])
            return RandomWeights.fixed(
                _ROTATION @ (cos_sin if quarter_turns(offset) is None else cos_sin.round())
            )
        forms = np.array([_ROTATION, *(rate * _ROTATION_SLOPES for rate in rates.values())])
        if any(self._is_periodic[param] for param in rates):
            return RandomWeights([*rates], forms, _UNIFORM)
        turns = np.array([*rates.values()]) * self._widths[[*rates]] / (2 * np.pi)
        once, twice = (np.exp(1j * k * offset) * np.sinc(k * turns).prod() for k in (1, 2))  # E[exp(ikθ)]
        products = [
            [1, once.real, once.imag],
            [once.real, (1 + twice.real) / 2, twice.imag / 2],
            [once.imag, twice.imag / 2, (1 - twice.real) / 2],
        ]
        return RandomWeights([*rates], forms, np.array(products))

    def linear(self, weights: Sequence[Weight]) -> RandomWeights:
        """For a readout's weights or a fixed gate's, e is 1 and then the parameters."""
        parts = [*map(self._affine, weights)]
        params = sorted({param for _, rates in parts for param in rates})
        forms = np.zeros((1 + len(params), len(weights), 1 + len(params)))
        for row, (offset, rates) in zip(forms[0], parts, strict=True):
            row[:] = [offset, *(rates.get(param, 0) for param in params)]
        forms[1:, :, 0] = forms[0, :, 1:].T
        return RandomWeights(params, forms, np.diag([1, *self._widths[params] ** 2 / 12]))

    def _affine(self, weight: Weight) -> tuple[float, dict[int, float]]:
        """Its constant part, and its slope in each parameter that moves it."""
        if weight.slot is None:
            return weight.constant, {}
        rates: dict[int, float] = defaultdict(float)
        for (param, feature), coefficient in self._terms[weight.slot].items():
            if min(param, feature) < ONE:
                raise NotExactError("an angle or a readout's weight is not linear in the parameters")
            rates[param] += weight.constant * coefficient * self._features[feature]
        return rates.pop(ONE, 0.0), {param: rate for param, rate in rates.items() if rate}

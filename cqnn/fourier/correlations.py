"""How a network's Fourier coefficients move together over random parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.inputs import Inputs
from .._support.memory import TooLargeError
from .._support.seeds import generator
from .._support.validation import Array
from ..metrics.draws import draws
from ..metrics.figures import Sampled, jackknife
from ..model import ModelLike, as_model
from ..network import QNN
from ..transfer.matrices import Complex
from .listing import coefficients, spectrum
from .series import leading_signs

MAX_COEFFICIENTS = 1000
_ROUNDING = 1e-13  # a coefficient's spread, beside the largest coefficient


@dataclass(frozen=True, eq=False, repr=False)
class Correlation:
    """Pearson's correlations between complex coefficients. `float()` gives their `mean`.

    Attributes
    ----------
    frequencies
        (F, n_inputs), in a model's units. The coefficients are its network's, which differ only by factors.
    matrix
        (F, F) and Hermitian, with NaN for a coefficient that never changes. For a list of m readouts it is
        (F·m, F·m), with those of one frequency together.
    mean
        The mean size of the entries off the diagonal, with its `stderr`. Coefficients with no correlation
        at all give about 0.9 / √n_draws.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> result = fourier.correlation(QNN(2, 2, frequencies="unit"))
    >>> result.matrix.shape, result.mean < 0.03
    ((5, 5), True)
    """

    frequencies: Array
    matrix: Complex
    mean: Sampled

    def __float__(self) -> float:
        return float(self.mean)

    def __repr__(self) -> str:
        return f"Correlation of {len(self.matrix):,} coefficients, with a mean size of {self.mean!r}"


def correlation(
    source: ModelLike,
    params: ArrayLike | None = None,
    *,
    frequencies: ArrayLike | None = None,
    n_draws: int = 5000,
    seed: Any = 0,
) -> Correlation:
    """The correlations between coefficients over random parameters (Strobl et al., arXiv:2508.20868).

    Each parameter is uniform over its period, or over the range of `random_params` if it has none. Trainable
    frequencies ω stay fixed: as they are in `params` or a model, or else at one random draw.

    Parameters
    ----------
    frequencies
        (F, n_inputs). By default they are the spectrum's, with one of each pair ±Ω.

    Returns
    -------
    Correlation
        The `frequencies`, the `matrix`, and the `mean` size of its entries off the diagonal.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net = QNN(2, 2, frequencies="unit")
    >>> fourier.correlation(net).mean < 0.03 < fourier.correlation(net.bind(net.groups["beta"], 0)).mean
    True
    """
    n_draws, rng = check.integer("n_draws", n_draws, 3), generator(seed)
    model = as_model(
        source, source.random_params(rng) if isinstance(source, QNN) and params is None else params
    )
    net = model.net.bind(model.net.groups["omega"], model.params)
    if frequencies is None:
        own = spectrum(net, net.random_params(rng)).frequencies
        own = own[leading_signs(own) >= 0]
    else:
        own = Inputs.of_numbers(model.inputs.names).rows(frequencies, "frequencies") * model.input_scale
    if (size := len(own) * len(net.program.readouts)) > MAX_COEFFICIENTS:
        raise TooLargeError(
            f"a correlation takes {MAX_COEFFICIENTS:,} coefficients; got {size:,}, so pass frequencies="
        )
    values = np.concatenate(
        [coefficients(net, sets, own) for sets in draws(net.program, (n_draws,), rng, size)]
    )
    return Correlation(model.unscaled_slopes(own), *_pearson(values.reshape(n_draws, size)))


def _pearson(values: Complex) -> tuple[Complex, Sampled]:
    centred = values - values.mean(axis=0)
    spreads = np.abs(centred).max(axis=0)
    varies = spreads > _ROUNDING * np.abs(values).max(initial=0)
    centred = centred[:, varies] / spreads[varies]
    products, pairs = centred.T @ centred.conj(), np.triu_indices(varies.sum(), 1)

    def matrix_without(left_out: slice) -> Complex:
        block = centred[left_out]
        shift = block.sum(axis=0, keepdims=True) / np.sqrt(len(centred) - len(block))
        covariance = products - block.T @ block.conj() - shift.T @ shift.conj()
        sizes = np.sqrt(covariance.diagonal().real)
        return np.asarray(covariance / np.outer(sizes, sizes))

    matrix = np.full((len(varies),) * 2, np.nan, complex)
    matrix[np.ix_(varies, varies)] = matrix_without(slice(0, 0))
    if varies.sum() < 2:
        return matrix, Sampled(np.nan, np.nan)
    return matrix, jackknife(lambda left_out: np.abs(matrix_without(left_out)[pairs]).mean(), len(values))

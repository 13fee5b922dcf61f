"""The variance of the gradient over random parameters, whose decay with width is a barren plateau."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.memory import TooLargeError, require_memory
from .._support.seeds import generator
from .._support.validation import Array
from ..network import QNN
from ..program.readouts import weight_slots
from .draws import draws, one_row
from .figures import Sampled, mean_of
from .moments import exact_variance
from .runner import Runner
from .weights import NotExactError

MAX_LINKS = 20_000_000
_LARGEST_ERROR = 0.1  # of the average; beyond it, the draws that were missed matter more than those seen


class Variances(np.ndarray[Any, np.dtype[np.float64]]):
    """An array of variances that says how well they are known. Whatever is computed from it is a plain array.

    Attributes
    ----------
    exact
        Whether they were found without sampling.
    stderr
        Each one's standard error, which is zero if they are exact.
    average
        Their mean, as a `Sampled` with its own standard error.

    Examples
    --------
    >>> import cqnn
    >>> variances = cqnn.metrics.gradient_variance(cqnn.QNN(n_layers=1, n_qubits=1), x=0.5)
    >>> variances.exact, variances.stderr, variances.average
    (True, array([0., 0., 0.]), 0.75 ± 0)
    """

    exact: bool
    stderr: Array
    average: Sampled

    def __new__(cls, values: Array, exact: bool, stderr: Array, average: Sampled) -> Self:
        array = values.view(cls)
        array.exact, array.stderr, array.average = exact, stderr, average
        return array

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __reduce__(self) -> Any:
        if not vars(self):  # a view
            return np.asarray(self).__reduce__()
        return type(self), (np.asarray(self), self.exact, self.stderr, self.average)


def gradient_variance(
    net: QNN, x: ArrayLike | None = None, *, exact: bool | None = None, n_draws: int = 10_000, seed: Any = 0
) -> Variances:
    """The variance of ∂F/∂θ at the input `x`, over random parameters (McClean et al., arXiv:1803.11173).

    Each parameter is uniform over its period, or over the range of `random_params` if it has none. The result
    is exact if each is in one rotation or one weight of the readout, and the circuit is narrow or shallow
    enough for an operator sweep. Otherwise it comes from `n_draws` gradients.

    Parameters
    ----------
    exact
        False always samples. True never does: it takes as long as memory allows, or says why it cannot.

    Returns
    -------
    Variances ([m,] n_params)
        An array that also has `exact`, `stderr` and `average`. m is for a list of readouts.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=1, n_qubits=1)  # F = cos(2α)·cos(2ωx + 2β)
    >>> print(cqnn.metrics.gradient_variance(net, x=0.5))  # in ω, β and α
    [0.25 1.   1.  ]
    """
    row, n_draws, rng = one_row(net, x), check.integer("n_draws", n_draws, minimum=2), generator(seed)
    if exact is None or check.flag("exact", exact):
        try:
            values = exact_variance(net.program, row, math.inf if exact else MAX_LINKS)
        except (NotExactError, TooLargeError) as error:
            if exact:
                raise type(error)(
                    f"this variance must be sampled, so leave out exact=True: {error}"
                ) from None
        else:
            values = values.reshape(*net.output_shape, net.n_params)
            return Variances(
                values, True, np.zeros_like(values), Sampled(values.sum() / max(values.size, 1), 0)
            )
    result = _sampled(net, row, n_draws, rng)
    largest_error = result.average * max(_LARGEST_ERROR, 10 / math.sqrt(n_draws))
    if exact is None and result.average.stderr > largest_error:
        raise TooLargeError(
            f"this variance cannot be found exactly, and {n_draws:,} draws are too few for it: a handful "
            "outweigh all the others, as with a global readout on many qubits. Raise n_draws, or pass "
            "exact=False for an estimate that is probably far too low"
        )
    return result


def _sampled(net: QNN, row: Array, n_draws: int, rng: np.random.Generator) -> Variances:
    program = net.program
    size = len(program.readouts) * net.n_params
    require_memory(24 * n_draws * size, f"sampling {n_draws:,} gradients")
    batches = draws(program, (n_draws,), rng, len(program.readouts) * program.slots.n_slots + size)
    if program.operators or weight_slots(program.readouts):
        slopes = np.concatenate([net.jacobian(params, row)[:, 0] for params in batches])
    else:
        runner = Runner(program, row, program.readouts, program.absolute)
        slopes = np.concatenate([runner.jacobian(params) for params in batches])
    slopes = slopes.reshape(n_draws, *net.output_shape, net.n_params)
    squares = (slopes - slopes.mean(axis=0)) ** 2 * (n_draws / (n_draws - 1))
    values = squares.mean(axis=0)
    unit = np.where(values, values, 1)  # or fourth powers would underflow
    stderr = unit * (squares / unit).std(axis=0, ddof=1) / np.sqrt(n_draws)
    return Variances(values, False, stderr, mean_of(squares.reshape(n_draws, -1).sum(axis=1) / max(size, 1)))

"""How widely, and how entangled, a circuit's states are over random parameters.

Both measures are from Sim, Johnson and Aspuru-Guzik, arXiv:1905.10876.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.memory import TooLargeError
from ..network import QNN
from ..program import Pauli, Term
from ..program.products import independent_parts
from .draws import draws, one_row
from .figures import Sampled, mean_of
from .runner import Runner

MAX_AMPLITUDES = 2**32


def expressibility(
    net: QNN, x: ArrayLike | None = None, seed: Any = 0, *, n_pairs: int = 5000, bins: int = 75
) -> Sampled:
    """How far the fidelities of random pairs of states are from those of Haar-random states. Lower is wider.

    It is the Kullback–Leibler divergence of their histogram, as in Sim et al. (arXiv:1905.10876), whose
    `n_pairs` and `bins` are the defaults. Each parameter is uniform over its period, or over the range of
    `random_params` if it has none.

    Returns
    -------
    Sampled
        A float with a `stderr`. Haar-random states themselves give up to bins / (2·n_pairs).

    Examples
    --------
    >>> import cqnn
    >>> product, entangled = (cqnn.QNN(3, 4, entangle=layers) for layers in ("none", "all"))
    >>> cqnn.metrics.expressibility(entangled, x=0.5) < 0.05 < cqnn.metrics.expressibility(product, x=0.5)
    True
    """
    row, n_pairs, bins = one_row(net, x), check.integer("n_pairs", n_pairs, 2), check.integer("bins", bins, 2)
    net.program.require_plain("expressibility")
    size = 2**net.n_qubits
    if 2 * n_pairs * size > MAX_AMPLITUDES:
        raise TooLargeError(
            f"expressibility takes {MAX_AMPLITUDES:,} amplitudes in all; got {n_pairs:,} pairs of states of "
            f"{net.n_qubits} qubits"
        )
    parts, fidelities = independent_parts(net.program), []
    runners, largest = [Runner(part, row) for part in parts], max(2**part.n_qubits for part in parts)
    for pairs in draws(net.program, (n_pairs, 2), seed, 4 * largest):
        overlaps = (np.vecdot(runner.states(pairs[:, 0]), runner.states(pairs[:, 1])) for runner in runners)
        fidelities.append(np.abs(math.prod(overlaps)) ** 2)
    places = np.minimum((np.concatenate(fidelities) * bins).astype(int), bins - 1)
    # Under Haar's measure a fidelity exceeds F with the chance (1 − F)^(size − 1), which needs logarithms.
    with np.errstate(divide="ignore"):
        low, high = ((size - 1) * np.log1p(-edge / bins) for edge in (places, places + 1))
    log_haar = low + np.log(-np.expm1(high - low))
    return mean_of(np.log(np.bincount(places)[places] / n_pairs) - log_haar)


def entangling_capability(
    net: QNN, x: ArrayLike | None = None, seed: Any = 0, *, n_draws: int = 10_000
) -> Sampled:
    """The mean Meyer–Wallach entanglement over random parameters (Sim et al., arXiv:1905.10876).

    It is 0 for product states, and 1 where each qubit alone is fully mixed. Each parameter is uniform over
    its period, or over the range of `random_params` if it has none.

    Returns
    -------
    Sampled
        A float with a `stderr`.

    Examples
    --------
    >>> import cqnn
    >>> nets = [cqnn.QNN(2, 4, entangle=layers) for layers in ("none", "all")]
    >>> [round(cqnn.metrics.entangling_capability(net, x=0.5), 1) for net in nets]
    [0.0, 0.7]
    """
    row, n_draws = one_row(net, x), check.integer("n_draws", n_draws, 2)
    net.program.require_plain("entangling capability")
    axes = tuple((Term(1.0, (Pauli(qubit, letter),)),) for qubit in range(net.n_qubits) for letter in "XYZ")
    runner, batches = Runner(net.program, row, axes), draws(net.program, (n_draws,), seed, len(axes))
    squares = np.concatenate([(runner.outputs(params) ** 2).sum(axis=1) for params in batches])
    return mean_of(np.maximum(1 - squares / net.n_qubits, 0))

"""The effective dimension: how many of a model's parameters some amount of data can resolve."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.cores import Cores, shared_out
from .._support.lazy import scipy
from .._support.validation import Array
from ..network import QNN
from .draws import draws, network
from .figures import Sampled, jackknife

_FEWEST_DATA = 19  # from which n / (2π·log n) exceeds 1
_ROUNDING = 1e-13  # of an output's scale
_FINEST_SQUARES = 1e6  # up to this factor on the eigenvalues, their rounding adds under 1e-9 each


def effective_dimension(
    net: QNN,
    X: ArrayLike,
    n_data: int | None = None,
    seed: Any = 0,
    *,
    likelihood: str = "gaussian",
    n_draws: int = 1000,
) -> Sampled:
    """The effective dimension of Abbas et al. (arXiv:2011.00027), with γ = 1.

    It is 2·log E[√det(1 + κ·F)] / log κ, where κ = n_data / (2π·log n_data). F is the Fisher information over
    the rows of X, scaled to a mean trace of n_params. E is over parameters that are uniform over their
    periods, or over the range of `random_params` if they have none.

    Parameters
    ----------
    n_data
        The size of the data set that X stands for. By default it is X's own.
    likelihood
        "gaussian" for a regression, whose targets are the outputs plus noise. "binary" for labels of ±1 whose
        means are the outputs: with the readout "z_product", that is the paper's classifier by parity.

    Returns
    -------
    Sampled
        A float with a `stderr`. With enough data it tends to F's rank.

    Examples
    --------
    >>> import cqnn, numpy as np
    >>> net, X = cqnn.QNN(n_layers=2, n_qubits=2), np.linspace(-3, 3, 50)
    >>> 8 < cqnn.metrics.effective_dimension(net, X, n_data=10**6) < net.n_params
    True
    """
    rows, n_draws = network(net).inputs.rows(X), check.integer("n_draws", n_draws, 2)
    check.require(len(rows), "X must have at least one row; got none")
    name = "n_data, which is len(X) unless it is given,"
    n_data = check.integer(name, len(rows) if n_data is None else n_data, _FEWEST_DATA)
    is_binary = check.option("likelihood", likelihood, ("gaussian", "binary")) == "binary"
    batches = draws(net.program, (n_draws,), seed, len(rows) * len(net.program.readouts) * net.n_params)
    resolution = n_data / (2 * np.pi * np.log(float(n_data)))
    singular_values = _by_squares if resolution * net.n_params < _FINEST_SQUARES else np.linalg.svdvals
    with Cores():
        stacks = (_scores(net, params, rows, is_binary) for params in batches)
        sizes = np.concatenate([shared_out(singular_values, s[0].size * min(s[0].shape), s) for s in stacks])
    if not sizes.any():
        return Sampled(0, 0)
    eigenvalues = (sizes / sizes.max()) ** 2

    def without(left_out: slice) -> float:
        kept = np.delete(eigenvalues, left_out, axis=0)
        volumes = np.log1p(resolution * net.n_params / (kept.sum(axis=1).mean() or 1) * kept).sum(axis=1) / 2
        return float(2 * scipy.special.logsumexp(volumes, b=1 / len(kept)) / np.log(resolution))

    return jackknife(without, n_draws)


def _scores(net: QNN, params: Array, rows: Array, is_binary: bool) -> Array:
    """For each set, a matrix S with the Fisher information SᵀS, up to one factor."""
    scores = net.jacobian(params, rows)
    if is_binary:
        variances = 1 - net.predict(params, rows)[..., None] ** 2
        if variances.min() < -1e-9:
            raise ValueError(
                "likelihood='binary' needs outputs between −1 and 1, as from the readout 'z_product'; got "
                f"one of size {np.sqrt(1 - variances.min()):.3g}"
            )
        scores /= np.sqrt(np.maximum(variances, _ROUNDING))
    return scores.reshape(len(params), len(rows) * len(net.program.readouts), net.n_params)


def _by_squares(matrices: Array) -> Array:
    """Singular values, several times sooner than by an SVD, but only down to 1e-8 of the largest."""
    scales = np.abs(matrices).max(axis=(1, 2), initial=np.finfo(float).tiny, keepdims=True)
    wide = (matrices if matrices.shape[1] < matrices.shape[2] else matrices.mT) / scales
    return np.asarray(np.sqrt(np.maximum(np.linalg.eigvalsh(wide @ wide.mT), 0)) * scales[:, 0])

"""The fidelity between a network's states: as a kernel over inputs, and as a metric over parameters."""

from __future__ import annotations

from math import prod

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.cores import Cores
from .._support.memory import require_memory
from .._support.validation import Array
from ..engines import EngineLike, resolve
from ..engines.native import NativeEngine
from ..engines.overlaps import overlap_of
from ..engines.states import compiled_states, fisher, states_vjp
from ..model import ModelLike, model_and_sets
from ..network import QNN
from ..program.pauli import Matrix
from ..program.products import independent_parts

_BLOCK_ROWS = 128  # enough for a quick matrix product, and few enough to square the result in cache


def kernel(
    net: ModelLike,
    params: ArrayLike | None = None,
    X: ArrayLike | None = None,
    Z: ArrayLike | None = None,
    engine: EngineLike = "native",
) -> Array:
    """The fidelity kernel |⟨ψ(x)|ψ(z)⟩|² of Havlíček et al. (arXiv:1804.11326).

    For scikit-learn's `kernel="precomputed"`, fit on `kernel(net, params, X_train)` and predict from
    `kernel(net, params, X_test, Z=X_train)`.

    Parameters
    ----------
    net, params
        A `QNN` with its parameters, or a `Model` or fitted regressor alone.
    X, Z
        The rows x and z. Z is X by default.
    engine
        Any but the native one measures each entry with a circuit of its own, U(z)†·U(x).

    Returns
    -------
    ndarray ([R,] len(X), len(Z))

    Examples
    --------
    >>> import cirq, cqnn, sympy
    >>> net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(sympy.Symbol("x"))(cirq.q(0))), inputs=["x"])
    >>> cqnn.metrics.kernel(net, [], [0.0, 1.0]).round(4)  # cos²((x − z)/2)
    array([[1.    , 0.7702],
           [0.7702, 1.    ]])
    """
    network, sets, batch, sides = _arguments("a kernel", net, params, X, Z)
    shape, runner = (len(sets), len(sides[0]), len(sides[-1])), resolve(engine)
    parts = independent_parts(network.program)
    require_memory(8 * prod(shape) * min(len(parts), 2), "the kernel")
    kernels = np.empty(shape)
    for own, matrix in zip(sets, kernels, strict=True):
        if not isinstance(runner, NativeEngine):
            matrix[:] = overlap_of(network.program).kernel(runner, own, sides)
            continue
        for index, part in enumerate(parts):
            states = [compiled_states(runner, part, own[None], rows)[0] for rows in sides]
            if index:
                matrix *= _fidelities(states, np.empty_like(matrix))
            else:
                _fidelities(states, matrix)
    return kernels.reshape(*batch, *shape[1:])


def kernel_vjp(
    net: ModelLike,
    params: ArrayLike | None = None,
    X: ArrayLike | None = None,
    cotangent: ArrayLike | None = None,
    Z: ArrayLike | None = None,
    engine: EngineLike = "native",
) -> Array:
    """The gradient of Σ cotangent·`kernel` in the parameters, at the cost of one gradient for each row.

    With `cotangent=np.outer(y, y)`, that sum is the numerator of the kernel-target alignment (Hubregtsen et
    al., arXiv:2105.02276).

    Returns
    -------
    ndarray ([R,] n_params)

    Examples
    --------
    >>> import cqnn, numpy as np
    >>> net, y = cqnn.QNN(n_layers=2, n_qubits=2), [1, 1, -1]
    >>> cqnn.metrics.kernel_vjp(net, net.random_params(seed=0), [0.1, 0.2, 0.9], np.outer(y, y)).shape
    (12,)
    """
    network, sets, batch, sides = _arguments("a kernel", net, params, X, Z)
    shape, runner = (len(sides[0]), len(sides[-1])), resolve(engine)
    cotangents = check.shaped_array("cotangent", cotangent, (*batch, *shape)).reshape(len(sets), *shape)
    parts, gradients = independent_parts(network.program), np.zeros(sets.shape)
    require_memory(8 * prod(shape) * (len(parts) + 2), "the kernel's gradient")
    for own, weights, gradient in zip(sets, cotangents, gradients, strict=True):
        if not isinstance(runner, NativeEngine):
            gradient[:] = overlap_of(network.program).kernel_vjp(runner, own, sides, weights)
            continue
        states = [[compiled_states(runner, part, own[None], rows)[0] for rows in sides] for part in parts]
        factors = [_fidelities(pair, np.empty(shape)) for pair in states] if len(parts) > 1 else []
        for index, part in enumerate(parts):
            share = prod(factors[:index] + factors[index + 1 :], start=weights)
            for rows, d_states in zip(sides, _fidelities_vjp(states[index], share), strict=True):
                gradient += states_vjp(runner, part, own[None], rows, d_states[None])[0]
    return gradients.reshape(*batch, network.n_params)


def quantum_fisher(
    net: ModelLike, params: ArrayLike | None = None, X: ArrayLike | None = None, engine: EngineLike = "native"
) -> Array:
    """The quantum Fisher information 4·Re(⟨∂ψ|∂ψ⟩ − ⟨∂ψ|ψ⟩⟨ψ|∂ψ⟩) at each row of X.

    It is that of Braunstein and Caves (Phys. Rev. Lett. 72, 3439), and four times the Fubini–Study metric of
    the quantum natural gradient (Stokes et al., arXiv:1909.02108). `net` is a `QNN` with its `params`, or a
    `Model` or fitted regressor alone.

    Returns
    -------
    ndarray ([R,] K, n_params, n_params)

    Examples
    --------
    >>> import cirq, cqnn, sympy
    >>> w, x = sympy.symbols("w x")
    >>> net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(w * x)(cirq.q(0))), inputs=[x], params=[w])
    >>> cqnn.metrics.quantum_fisher(net, [0.7], [[3.0]]).round(6)  # x²
    array([[[9.]]])
    """
    network, sets, batch, (rows,) = _arguments("the quantum Fisher information", net, params, X, None)
    matrices = fisher(resolve(engine), network.program, sets, rows)
    return matrices if batch else matrices[0]


def _arguments(
    purpose: str, source: ModelLike, params: ArrayLike | None, X: ArrayLike | None, Z: ArrayLike | None
) -> tuple[QNN, Array, tuple[int, ...], list[Array]]:
    """The network, its parameters (R, P), the caller's batch shape, and its rows for X and any Z."""
    model, sets = model_and_sets(source, params)
    model.net.program.require_plain(purpose)
    if X is None and model.net.n_inputs:
        raise ValueError(f"X must be given, with shape (K, {model.net.n_inputs}); got None")
    sides = [model.scaled_inputs(np.empty((1, 0)) if X is None else X)]
    if Z is not None:
        sides.append(model.scaled_inputs(Z))
    return model.net, np.atleast_2d(sets), sets.shape[:-1], sides


def _fidelities(states: list[Matrix], out: Array) -> Array:
    """Between two sets of states, or within one, for which half the products will do."""
    left, right, is_symmetric = states[0], states[-1], len(states) == 1

    def fill(start: int) -> None:
        block, first = left[start : start + _BLOCK_ROWS], start * is_symmetric
        end = start + len(block)
        parts = (block.conj() @ right[first:].T).view(np.float64)
        np.square(parts, out=parts)
        np.add(parts[:, ::2], parts[:, 1::2], out=out[start:end, first:])
        if is_symmetric:
            corner = out[start:end, start:end]
            corner[:] = (corner + corner.T) / 2
            np.fill_diagonal(corner, 1)
            out[end:, start:end] = out[start:end, end:].T

    if len(left) <= _BLOCK_ROWS:
        fill(0)
        return out
    with Cores() as cores:
        list(cores.helpers.map(fill, range(0, len(left), _BLOCK_ROWS)))
    return out


def _fidelities_vjp(states: list[Matrix], cotangent: Array) -> list[Matrix]:
    """The gradients of Σ cotangent·`_fidelities` in the states."""
    left, right = states[0], states[-1]
    weighted = left @ right.conj().T
    if len(states) == 1:
        weighted *= cotangent + cotangent.T
        return [2 * (weighted @ right)]
    weighted *= cotangent
    return [2 * (weighted @ right), 2 * (weighted.T @ left.conj()).conj()]

"""The contract that every engine keeps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._support.validation import Array, on_host
from ..program import Program

Criterion = Callable[[Array], tuple[Array, Array]]
"""From outputs (R, K, m) to a loss (R,) and its derivative in them."""


class Estimate(NamedTuple):
    """Outputs and their standard errors, of one shape.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> values, stderr = net.estimate(params, [[0.1], [0.2]])
    >>> stderr  # the native engine is exact
    array([0., 0.])
    """

    values: Array
    stderr: Array


class Engine(ABC):
    """Runs programs on checked, C-ordered float64 arrays.

    `params` is (R, P) and `X` is (K, n). Results keep every axis, with m for the readouts.
    """

    on_device = False
    """Whether the engine runs on a GPU. Such an engine takes CuPy arrays too. Its `predict`, `loss_and_grad`
    and `jacobian` also take other samples for each parameter set, as X (R, K, n) and y (R, K, m)."""
    batch_entries = 2**22
    """The numbers that training may hold for the restarts that it advances together."""

    def resident(self, array: Array) -> Array:
        """The array where this engine computes, so that many calls can use it without a copy."""
        return on_host(array)

    @abstractmethod
    def predict(self, program: Program, params: Array, X: Array) -> Array:
        """Outputs (R, K, m)."""

    def predict_before_vjp(self, program: Program, params: Array, X: Array) -> Array:
        """`predict`, when `vjp` or `param_vjp` will follow with the same arguments."""
        return self.predict(program, params, X)

    def estimate(self, program: Program, params: Array, X: Array) -> Estimate:
        """Outputs and standard errors, each (R, K, m)."""
        values = self.predict(program, params, X)
        return Estimate(values, np.zeros_like(values))

    @abstractmethod
    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        """For y (K, m), the mean squared error (R,) and its gradient (R, P)."""

    def criterion_and_grad(
        self, program: Program, params: Array, X: Array, criterion: Criterion
    ) -> tuple[Array, Array]:
        """Any other loss (R,) and its gradient (R, P). This way takes one batch of shifted circuits."""
        outputs, jacobian = self.jacobian(program, params, X)
        loss, slopes = criterion(outputs)
        return loss, np.einsum("rkm,rkmp->rp", slopes, jacobian)

    @abstractmethod
    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        """Outputs (R, K, m) and their derivatives in the parameters (R, K, m, P)."""

    @abstractmethod
    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        """The outputs' derivatives in the inputs (R, K, m, n)."""

    @abstractmethod
    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        """For a cotangent (R, K, m), the gradients of Σ cotangent·F: (R, P) and (R, K, n)."""

    def param_vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> Array:
        """The first of those alone."""
        return self.vjp(program, params, X, cotangent)[0]

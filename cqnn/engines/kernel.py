"""What the native and CUDA engines share: every call is one job of the kernel in csrc/core."""

from abc import abstractmethod
from enum import IntEnum

from .._support.validation import Array, is_cupy, on_host
from ..program import Program
from .base import Engine


class JobKind(IntEnum):
    """`Job::Kind` in csrc/core/plan.h, with the arrays that each gives. F counts the features."""

    PREDICT = 0
    """Outputs (R, K, m)."""
    LOSS = 1
    """For given targets, the mean squared error (R,) and its gradient (R, P)."""
    VJP = 2
    """For a given cotangent, the gradients in the parameters (R, P) and the features (R, K, F)."""
    JACOBIAN = 3
    """Outputs (R, K, m) and their derivatives in the parameters (R, K, m, P)."""
    FEATURE_GRADIENT = 4
    """The outputs' derivatives in the features (R, K, m, F)."""
    FISHER = 5
    """Only on the CPU: the quantum Fisher information (R, K, P, P)."""
    HESSIAN = 6
    """Only on the CPU: for given targets, the upper triangle of the loss's Hessian (R, P, P)."""


class KernelEngine(Engine):
    @abstractmethod
    def run(
        self, kind: JobKind, program: Program, params: Array, X: Array, given: Array | None = None
    ) -> tuple[Array, ...]:
        """One job's arrays."""

    def predict(self, program: Program, params: Array, X: Array) -> Array:
        return self.run(JobKind.PREDICT, program, params, X)[0]

    def loss_and_grad(self, program: Program, params: Array, X: Array, y: Array) -> tuple[Array, Array]:
        loss, gradient = self.run(JobKind.LOSS, program, params, X, y)
        return loss, gradient

    def jacobian(self, program: Program, params: Array, X: Array) -> tuple[Array, Array]:
        outputs, derivatives = self.run(JobKind.JACOBIAN, program, params, X)
        return outputs, derivatives

    def input_gradient(self, program: Program, params: Array, X: Array) -> Array:
        return self._in_inputs(program, X, *self.run(JobKind.FEATURE_GRADIENT, program, params, X))

    def vjp(self, program: Program, params: Array, X: Array, cotangent: Array) -> tuple[Array, Array]:
        d_params, d_features = self.run(JobKind.VJP, program, params, X, cotangent)
        return d_params, self._in_inputs(program, X, d_features)

    def _in_inputs(self, program: Program, X: Array, d_features: Array) -> Array:
        """Non-linear features are NumPy code, so their chain rule runs on the host."""
        if not (table := program.slots_and_rates).nonlinear:
            return d_features
        d_inputs = table.input_derivatives(on_host(X), on_host(d_features))
        return self.resident(d_inputs) if is_cupy(d_features) else d_inputs

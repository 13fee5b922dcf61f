"""A network as a PyTorch module. It computes in double precision on the CPU, whatever the tensors are."""

from __future__ import annotations

from collections.abc import Callable
from math import pi, prod
from typing import TYPE_CHECKING, Any, NoReturn

from numpy.typing import ArrayLike

from ._support.validation import Array, extra_module
from .adapters import NO_SECOND_DERIVATIVE, Adapter
from .engines import EngineLike
from .model import ModelLike, as_model

if TYPE_CHECKING:
    import torch
else:
    torch = extra_module("torch", "torch")


class QNNLayer(torch.nn.Module):
    """Maps inputs (..., n_inputs) to outputs (...), or (..., m) for a list of m readouts, of the same dtype.

    Parameters
    ----------
    net
        A `QNN`, or a `Model` or fitted regressor, whose units and parameter values are kept.
    params
        The starting values. Left out, they are uniform in [−π/2, π/2], from PyTorch's random generator.

    Examples
    --------
    >>> import cqnn, torch
    >>> layer = cqnn.torch.QNNLayer(cqnn.QNN(n_layers=2, n_qubits=2, n_inputs=3))
    >>> layer(torch.zeros(5, 3)).shape
    torch.Size([5])
    """

    def __init__(
        self, net: ModelLike, params: ArrayLike | None = None, engine: EngineLike = "native"
    ) -> None:
        super().__init__()
        self._adapter = Adapter(net, engine)
        self.net = self._adapter.net
        if params is None and self._adapter.model is None:
            start = torch.empty(self.net.n_params).uniform_(-pi / 2, pi / 2)
        else:
            start = torch.tensor(as_model(net, _array(params) if torch.is_tensor(params) else params).params)
        self.params = torch.nn.Parameter(start)

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        """The outputs for X (..., n_inputs).

        Returns
        -------
        torch.Tensor (...), or (..., m) for a list of m readouts
        """
        if not torch.is_tensor(X):
            raise TypeError(f"X must be a torch.Tensor; got {type(X).__name__}")
        if self._adapter.model is not None and X.is_floating_point():
            self._adapter.check_precision(X.dtype, torch.finfo(X.dtype).eps)
        samples = self._adapter.sample_shape(tuple(X.shape))
        if X.ndim == 2:  # the usual case, where reshaping would only add steps to the graph
            return _predict(self.params, X, self._adapter)
        rows = X.reshape(prod(samples), self.net.n_inputs)
        return _predict(self.params, rows, self._adapter).reshape((*samples, *self.net.output_shape))

    def extra_repr(self) -> str:
        """The network, for the layer's `repr`.

        Returns
        -------
        str
        """
        return repr(self.net)


class _Predict(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, params: torch.Tensor, X: torch.Tensor, adapter: Adapter) -> torch.Tensor:
        ctx.save_for_backward(params, X)
        ctx.adapter = adapter
        outputs = torch.from_numpy(adapter.predict(_array(params), _array(X)))
        return outputs.to(X.device, X.dtype if X.is_floating_point() else params.dtype)

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor) -> Any:
        params, X = ctx.saved_tensors
        # `once_differentiable` would let a loss on the gradient pass, with a second derivative of 0.
        pull_back = _FirstOrderOnly.apply if torch.is_grad_enabled() else _vjp
        return *pull_back(params, X, cotangent, ctx.adapter), None


_predict: Callable[..., torch.Tensor] = torch.compiler.disable(_Predict.apply)  # type: ignore[no-untyped-call]


class _FirstOrderOnly(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
        return _vjp(*arguments)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> NoReturn:
        raise NotImplementedError(NO_SECOND_DERIVATIVE)


def _vjp(
    params: torch.Tensor, X: torch.Tensor, cotangent: torch.Tensor, adapter: Adapter
) -> tuple[torch.Tensor, torch.Tensor]:
    d_params, d_inputs = adapter.vjp(_array(params), _array(X), _array(cotangent))
    return torch.from_numpy(d_params).to(params), torch.from_numpy(d_inputs).to(X)


def _array(tensor: torch.Tensor) -> Array:
    return (tensor.double() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)

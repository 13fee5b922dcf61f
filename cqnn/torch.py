"""A network as a PyTorch module. It computes in double precision on the CPU, whatever the tensors are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import pi, prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ._support.validation import Array, extra_module, flag
from .adapters import Adapter
from .adapters.derivative import Derivative
from .engines import EngineLike
from .model import ModelLike, as_model

if TYPE_CHECKING:
    import torch
else:
    torch = extra_module("torch", "torch")

from torch.autograd import forward_ad


class QNNLayer(torch.nn.Module):
    """Maps inputs (..., n_inputs) to outputs (...), or (..., m) for a list of m readouts, of the same dtype.

    Parameters
    ----------
    net
        A `QNN`, or a `Model` or fitted regressor, whose units and parameter values are kept.
    params
        The starting values. Left out, they are uniform in [−π/2, π/2], from PyTorch's random generator.
    grouped
        Whether each of `net.groups` is a parameter of its own, in the dictionary `groups`, so that it can
        have its own learning rate. `params` is then a copy of them all, in the network's order.

    Examples
    --------
    >>> import cqnn, torch
    >>> layer = cqnn.torch.QNNLayer(cqnn.QNN(n_layers=2, n_qubits=2, n_inputs=3))
    >>> layer(torch.zeros(5, 3)).shape
    torch.Size([5])
    >>> layer = cqnn.torch.QNNLayer(layer.net, grouped=True)
    >>> {role: len(part) for role, part in layer.groups.items()}
    {'omega': 12, 'beta': 4, 'alpha': 4}
    """

    def __init__(
        self,
        net: ModelLike,
        params: ArrayLike | None = None,
        engine: EngineLike = "native",
        *,
        grouped: bool = False,
    ) -> None:
        super().__init__()
        self._adapter = Adapter(net, engine)
        self.net = self._adapter.net
        if params is None and self._adapter.model is None:
            start = torch.empty(self.net.n_params).uniform_(-pi / 2, pi / 2)
        else:
            start = torch.tensor(as_model(net, _array(params) if torch.is_tensor(params) else params).params)
        if flag("grouped", grouped) and self.net.n_params:
            places = {role: np.flatnonzero(mask) for role, mask in self.net.groups.items() if mask.any()}
            self.groups = torch.nn.ParameterDict([(role, start[own]) for role, own in places.items()])
            self._order = torch.from_numpy(np.concatenate([*places.values()]).argsort())
        else:
            self.params = torch.nn.Parameter(start)

    def __getattr__(self, name: str) -> Any:
        if name == "params" and "groups" in self._modules:
            return torch.cat([*self.groups.values()])[self._order]
        return super().__getattr__(name)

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
        n_inputs = self.net.n_inputs
        if X.ndim == 2 and X.shape[1] == n_inputs:  # where reshaping would only add steps to the graph
            return predict(self._adapter, self.params, X)
        samples = self._adapter.sample_shape(tuple(X.shape))
        outputs = predict(self._adapter, self.params, X.reshape(prod(samples), n_inputs))
        return outputs.reshape((*samples, *self.net.output_shape))

    def extra_repr(self) -> str:
        """The network, for the layer's `repr`.

        Returns
        -------
        str
        """
        return repr(self.net)


class _Outputs(torch.autograd.Function):
    """The outputs, with a short way to their first gradient, which is all that most training asks for."""

    @staticmethod
    def forward(ctx: Any, adapter: Adapter, params: torch.Tensor, X: torch.Tensor) -> torch.Tensor:
        ctx.adapter = adapter
        ctx.save_for_backward(params, X)
        values = adapter.predict(_array(params), _array(X), before_vjp=True)
        return _tensor(values[0] if adapter.net.output_shape else values[0, :, 0], X, params)

    @staticmethod
    def backward(ctx: Any, cotangent: torch.Tensor) -> Any:
        (params, X), needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        if torch.is_grad_enabled() or _is_transformed():
            derivative = Derivative.of_outputs(ctx.adapter, len(X))
            return None, *derivative.pull_back(_apply, (params, X), (cotangent,), needed)
        found = ctx.adapter.vjp(_array(params), _array(X), _array(cotangent), in_inputs=needed[1])
        d_inputs = _tensor(found["inputs"][0], X, params) if needed[1] else None
        return None, _tensor(found["params"][0], params, params), d_inputs


def _results(derivative: Derivative, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    params, X = tensors[:2]
    results = zip(derivative.wanted, derivative.evaluate(*map(_array, tensors)), strict=True)
    return tuple(_tensor(array, params if space == "params" else X, params) for space, array in results)


def _remember(ctx: Any, arguments: tuple[Any, ...], results: Any = None) -> None:
    ctx.derivative, *tensors = arguments
    ctx.save_for_backward(*tensors)
    ctx.save_for_forward(*tensors)
    ctx.set_materialize_grads(False)


class _Recorded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> tuple[torch.Tensor, ...]:
        _remember(ctx, arguments)
        return _results(*arguments)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor | None) -> Any:
        return None, *ctx.derivative.pull_back(_apply, ctx.saved_tensors, gradients, ctx.needs_input_grad[1:])

    @staticmethod
    def jvp(ctx: Any, *changes: torch.Tensor | None) -> Any:
        return tuple(ctx.derivative.push_forward(_apply, ctx.saved_tensors, changes[1:]))


class _Transformed(_Recorded):
    """The form that `torch.func` needs. PyTorch takes longer to call it than a small network takes to run."""

    forward, setup_context = staticmethod(_results), staticmethod(_remember)  # type: ignore[assignment]

    @staticmethod
    def vmap(info: Any, in_dims: Sequence[int | None], *arguments: Any) -> Any:
        derivative, *tensors = arguments
        pairs = zip(tensors, in_dims[1:], strict=True)
        batched = (tensor[None] if axis is None else tensor.movedim(axis, 0) for tensor, axis in pairs)
        return _apply(derivative.batched(info.batch_size), *batched), 0


def _apply(derivative: Derivative, *tensors: torch.Tensor) -> Sequence[torch.Tensor]:
    run: Any = _results
    if is_recorded := torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        derivative = derivative._replace(before_vjp=True)
    if torch._C._are_functorch_transforms_active():
        run = _Transformed.apply
    elif is_recorded or forward_ad._current_level >= 0:
        run = _Recorded.apply
    results: Sequence[torch.Tensor] = run(derivative, *tensors)
    return results


def _predict(adapter: Adapter, params: torch.Tensor, X: torch.Tensor) -> torch.Tensor:
    """The outputs for X (K, n_inputs), with derivatives of any order."""
    if (params.requires_grad or X.requires_grad) and torch.is_grad_enabled() and not _is_transformed():
        return cast(torch.Tensor, _Outputs.apply(adapter, params, X))  # type: ignore[no-untyped-call]
    return _apply(Derivative.of_outputs(adapter, len(X)), params, X)[0]


predict: Callable[..., torch.Tensor] = torch.compiler.disable(_predict)  # type: ignore[no-untyped-call]


def _is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def _tensor(array: Array, like: torch.Tensor, params: torch.Tensor) -> torch.Tensor:
    """With the device and dtype of `like`, or the parameters' dtype in place of an integer."""
    if like.dtype is torch.float64 and like.is_cpu:
        return torch.from_numpy(array)
    return torch.from_numpy(array).to(like.device, like.dtype if like.is_floating_point() else params.dtype)


def _array(tensor: torch.Tensor) -> Array:
    if tensor.dtype is not torch.float64 and tensor.is_floating_point():
        tensor = tensor.double()
    return tensor.contiguous().numpy(force=True)

"""A network as a PyTorch module. It computes in double precision on the CPU, whatever the tensors are."""

from __future__ import annotations

from collections.abc import Sequence
from math import pi, prod
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ._support.validation import Array, extra_module, flag
from .adapters import Adapter
from .adapters.derivative import Apply, Derivative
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
        samples = self._adapter.sample_shape(tuple(X.shape))
        outputs = Derivative.of_outputs(self._adapter, prod(samples))
        if X.ndim == 2:  # the usual case, where reshaping would only add steps to the graph
            return cast(torch.Tensor, apply(outputs, self.params, X)[0])
        rows = X.reshape(prod(samples), self.net.n_inputs)
        return cast(torch.Tensor, apply(outputs, self.params, rows)[0]).reshape(
            (*samples, *self.net.output_shape)
        )

    def extra_repr(self) -> str:
        """The network, for the layer's `repr`.

        Returns
        -------
        str
        """
        return repr(self.net)


def _results(derivative: Derivative, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    params, X = tensors[:2]
    dtype = X.dtype if X.is_floating_point() else params.dtype
    results = map(torch.from_numpy, derivative.evaluate(*map(_array, tensors)))
    return tuple(
        result.to(params) if space == "params" else result.to(X.device, dtype)
        for (space, _), result in zip(derivative.wanted, results, strict=True)
    )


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
        tensors, needed = ctx.saved_tensors, ctx.needs_input_grad[1:]
        shapes = [tuple(tensor.shape) if need else None for tensor, need in zip(tensors, needed, strict=True)]
        return None, *ctx.derivative.pull_back(_apply, tensors, gradients, shapes)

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
    unpack_dual: Any = torch.autograd.forward_ad.unpack_dual
    if torch._C._are_functorch_transforms_active():
        run = _Transformed.apply
    elif torch.is_grad_enabled() or any(unpack_dual(tensor).tangent is not None for tensor in tensors):
        run = _Recorded.apply
    results: Sequence[torch.Tensor] = run(derivative, *tensors)
    return results


apply: Apply = torch.compiler.disable(_apply)  # type: ignore[no-untyped-call]


def _array(tensor: torch.Tensor) -> Array:
    return (tensor.double() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)

"""Gathering angles and calling a network, in the framework that the angles came in."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from ..adapters import Adapter
from ..compiler.importers.pennylane.values import Unsupported
from ..network import QNN

MAX_NETWORKS = 128
"""How many compiled circuits are kept."""

_adapter = lru_cache(MAX_NETWORKS)(Adapter)  # each keeps the networks for its higher derivatives


class Framework(NamedTuple):
    module: Any
    """It has `concatenate`, `moveaxis` and `real`."""
    stack: Callable[[Sequence[Any]], Any]
    predict: Callable[[QNN, Any, Any], Any]

    def joined(self, groups: Sequence[Sequence[Any]], batch: tuple[int, ...]) -> Any:
        """Groups of arrays of equal shape, all of which begin with `batch`, as one array (*batch, n)."""
        parts = []
        for group in groups or [[np.zeros((*batch, 0))]]:
            stacked = self.stack(group)
            stacked = self.module.moveaxis(stacked, 0, 1) if batch else stacked
            parts.append(stacked.reshape((*batch, prod(stacked.shape[len(batch) :]))))
        whole = parts[0] if len(parts) == 1 else self.module.concatenate(parts, axis=len(batch))
        return self.module.real(whole) if "complex" in str(whole.dtype) else whole


def framework_of(values: Sequence[Any]) -> Framework:
    match name := qml.math.get_interface(*{type(value): value for value in values}.values()):
        case "numpy" | "scipy":
            return Framework(np, np.array, QNN.predict)
        case "autograd":
            return _autograd()
        case "torch":
            return _torch(
                next((value.device for value in values if not getattr(value, "is_cpu", True)), "cpu")
            )
        case "jax":
            return _jax()
        case _:
            raise Unsupported(f"arrays from {name} cannot be differentiated. Use autograd, PyTorch or JAX")


def _on_network(predict: Callable[[Adapter, Any, Any], Any], net: QNN, params: Any, rows: Any) -> Any:
    return predict(_adapter(net, "native"), params, rows)


@cache
def _autograd() -> Framework:
    from .autograd import predict

    return Framework(
        qml.numpy, qml.numpy.array, qml.numpy.wrapper.tensor_wrapper(partial(_on_network, predict))
    )


@cache
def _torch(device: Any) -> Framework:
    import torch

    from ..torch import predict

    def stack(arrays: Sequence[Any]) -> torch.Tensor:
        tensors = [a if torch.is_tensor(a) else torch.tensor(np.asarray(a)) for a in arrays]
        return torch.stack([tensor.to(device) for tensor in tensors]).real.double()

    return Framework(torch, stack, partial(_on_network, predict))


@cache
def _jax() -> Framework:
    import jax.numpy as jnp

    from ..jax import function

    compiled = lru_cache(MAX_NETWORKS)(function)
    return Framework(jnp, jnp.array, lambda net, params, rows: compiled(net)(params, rows))

"""A network as a function in autograd, PennyLane's own framework, with derivatives of any order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from autograd.extend import defvjp_argnums, primitive
from autograd.tracer import isbox

from ..adapters import Adapter
from ..adapters.derivative import Derivative


def _evaluate(derivative: Derivative, *arrays: Any) -> Sequence[Any]:
    return derivative.evaluate(*(np.asarray(array, float) for array in arrays))


def _pull_back(needed: Sequence[int], _: Any, arguments: Sequence[Any], __: Any) -> Callable[[Any], Any]:
    derivative, *arrays = arguments
    is_needed = tuple(place in needed for place in range(1, len(arguments)))

    def pull_back(gradients: Any) -> list[Any]:
        results = derivative.pull_back(_apply, arrays, [*gradients], is_needed)
        return [results[place - 1] for place in needed]

    return pull_back


def _apply(derivative: Derivative, *arrays: Any) -> Any:
    return _primitive(derivative._replace(before_vjp=any(map(isbox, arrays))), *arrays)


def predict(adapter: Adapter, params: Any, rows: Any) -> Any:
    return _apply(Derivative.of_outputs(adapter, len(rows)), params, rows)[0]


_primitive = primitive(_evaluate)
defvjp_argnums(_primitive, _pull_back)

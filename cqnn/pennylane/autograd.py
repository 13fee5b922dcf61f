"""A network as a function in autograd, PennyLane's own framework, with derivatives of any order."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from autograd.extend import defvjp_argnums, primitive

from ..adapters.derivative import Derivative


def _evaluate(derivative: Derivative, *arrays: Any) -> Sequence[Any]:
    return derivative.evaluate(*(np.asarray(array, float) for array in arrays))


def _pull_back(needed: Sequence[int], _: Any, arguments: Sequence[Any], __: Any) -> Callable[[Any], Any]:
    derivative, *arrays = arguments
    shapes = [array.shape if place in needed else None for place, array in enumerate(arrays, 1)]

    def pull_back(gradients: Any) -> list[Any]:
        results = derivative.pull_back(apply, arrays, [*gradients], shapes)
        return [results[place - 1] for place in needed]

    return pull_back


apply = primitive(_evaluate)
defvjp_argnums(apply, _pull_back)

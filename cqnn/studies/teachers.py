"""The functions that students learn, and the samples taken from them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.validation import Array
from ..model import Model, as_model
from ..network import QNN
from .fits import Samples
from .seeds import derive, params_by_name

Teacher = Callable[[Array], ArrayLike]


def drawn_model(net: QNN, seed: int, draw: int) -> Model:
    """The network with one draw's random parameters."""
    return Model(net, params_by_name(net, derive(seed, "teacher", draw)))


def drawn(source: Any, n_inputs: int, seed: int, draw: int) -> Teacher:
    """One draw of a teacher. A function, a `Model` or a regressor is the same in every draw."""
    if callable(source):
        return cast(Teacher, source)
    if not isinstance(source, QNN | Model) and not hasattr(source, "model_"):
        raise TypeError(f"teachers must be networks, models, fitted regressors or functions; got {source!r}")
    model = drawn_model(source, seed, draw) if isinstance(source, QNN) else as_model(source)
    if model.net.n_inputs != n_inputs:
        raise ValueError(f"teachers must take {n_inputs} input(s), as the students do; got {source!r}")
    return model.predict


def input_ranges(bounds: ArrayLike, n_inputs: int) -> Array:
    """(low, high) for each input, from one pair for all or one for each."""
    limits = check.finite_array("bounds", bounds)
    if limits.shape not in ((2,), (n_inputs, 2)) or (limits[..., 0] >= limits[..., 1]).any():
        raise ValueError(
            f"bounds must be (low, high), or {n_inputs} such pairs, with low < high; got {limits.tolist()}"
        )
    return np.full((n_inputs, 2), limits)


def inputs(bounds: Array, count: int, seed: int) -> Array:
    """Rows that are uniform within `bounds`, which is (low, high) for each input."""
    return np.random.default_rng(seed).uniform(bounds[:, 0], bounds[:, 1], (count, len(bounds)))


def checked(name: str, teacher: Teacher, output_shape: tuple[int, ...]) -> Callable[[Array], Array]:
    """The teacher, held to the students' output shape."""

    def targets(X: Array) -> Array:
        label = f"the outputs of teacher {name!r}"
        y = check.finite_array(label, teacher(X.copy())).copy()
        shape = (len(X), *output_shape)
        one_output = {y.shape, shape} <= {(len(X),), (len(X), 1)}
        return y.reshape(shape) if one_output else check.shaped_array(label, y, shape)

    return targets


def rescaled(teacher: Callable[[Array], Array], X: Array) -> Callable[[Array], Array]:
    """The teacher, with each output mapped so that it spans [0, 1] on X. A constant becomes 0."""
    y = teacher(X)
    low, span = y.min(axis=0), np.ptp(y, axis=0)
    return lambda rows: (teacher(rows) - low) / np.where(span > 0, span, 1)


def signature(samples: Samples) -> list[float]:
    """A few numbers that tell these samples from others, but that rounding errors barely move."""
    numbers = []
    for array in samples:
        flat = array.ravel()
        numbers += [float(flat.mean()), float(np.dot(flat - flat.mean(), np.sin(np.arange(flat.size))))]
    return numbers

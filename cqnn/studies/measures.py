"""The measures of `cqnn.metrics` as a table's columns."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from .. import fourier, metrics
from .._support import validation as check
from .._support.seeds import generator
from ..metrics.draws import one_row
from ..network import QNN

# Each is a function of a network, the inputs that it needs, and a seed.
_AT_X: dict[str, Callable[..., float]] = {
    "expressibility": metrics.expressibility,
    "entangling_capability": metrics.entangling_capability,
    "gradient_variance": lambda net, x, seed: metrics.gradient_variance(net, x, seed=seed).average,
}
_OTHERS: dict[str, Callable[..., float]] = {
    "effective_dimension": lambda net, X, seed: metrics.effective_dimension(net, X, seed=seed),
    "lie_dimension": lambda net, _, seed: metrics.lie_dimension(net),
    "fourier_correlation": lambda net, _, seed: fourier.correlation(net, seed=seed).mean,
}
MEASURES = _AT_X | _OTHERS


def chosen(measures: str | Iterable[str], X: Any) -> list[str]:
    """The names that a user asks for, where "all" is those that can be had."""
    if isinstance(measures, str) and measures == "all":
        return [name for name in MEASURES if name != "effective_dimension" or X is not None]
    listed = measures if isinstance(measures, Iterable) and not isinstance(measures, str) else [measures]
    names = [check.option("measures", name, MEASURES) for name in listed]
    if "effective_dimension" in names and X is None:
        raise ValueError("X must be given for the effective dimension; got None")
    return names


def columns(net: QNN, names: Iterable[str], x: Any, X: Any, seed: Any) -> dict[str, float]:
    """Each measure and its standard error, which are NaN where the measure refuses the network."""
    row = {}
    for name in names:
        # A fault in the arguments must not pass for a refusal.
        inputs, rng = one_row(net, x if net.n_inputs else None)[0] if name in _AT_X else X, generator(seed)
        value: float = metrics.Sampled(np.nan, np.nan)
        with suppress(fourier.TooLargeError if name == "effective_dimension" else ValueError):
            value = MEASURES[name](net, inputs, rng)
        row[name] = float(value)
        if isinstance(value, metrics.Sampled) and name != "lie_dimension":
            row[f"{name}_stderr"] = value.stderr
    return row

"""Checks on users' arguments. Each message names the argument, what was expected and what came."""

from collections.abc import Collection, Iterable
from importlib import import_module
from itertools import pairwise
from numbers import Integral, Real
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from .._native import is_ready

Array = NDArray[np.float64]
T = TypeVar("T")


def finite_array(name: str, value: Any, on_device: bool = False) -> Array:
    """Return `value` as a C-ordered float64 array of finite numbers, without a copy if it is one.

    A CuPy array is copied to the host, unless it may stay `on_device`.
    """
    array: Array = value
    if is_ready(array):
        return array
    if is_cupy(value):
        if on_device and value.dtype.kind in "biuf" and np.isfinite(value).all():
            resident: Array = value.astype(np.float64, order="C", copy=False)
            return resident
        value = value.get()  # where a fault is found again, with its place
    if not is_ready(array := _converted(name, value)):
        index = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise ValueError(
            f"{name} must be finite, with no NaN or infinity; got {array[index]} at index {index}"
        )
    return array


def is_cupy(value: Any) -> bool:
    return type(value).__module__ == "cupy"


def on_host(value: T) -> T:
    """A NumPy copy of a CuPy array, and anything else as it is."""
    return cast(Any, value).get() if is_cupy(value) else value


def unmasked_array(name: str, value: Any) -> NDArray[Any]:
    """`np.asarray`, which would drop a mask in silence."""
    if any(map(np.ma.is_masked, value if isinstance(value, list | tuple) else [value])):
        raise ValueError(f"{name} must have no missing values; got a masked array with some")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers; {error}") from None


def _converted(name: str, value: Any) -> Array:
    array = unmasked_array(name, value)
    # NumPy would parse text, drop imaginary parts and count dates in its own units.
    if array.dtype.kind not in "biuf":
        for item in array.flat:
            is_real = isinstance(item, Real | np.bool_) and not isinstance(item, np.timedelta64)
            if array.dtype != object or not is_real:
                raise TypeError(f"{name} must hold real numbers; got {item!r}")
    try:
        return np.require(array, np.float64, ["C", "A"])
    except OverflowError:
        raise ValueError(f"{name} must be finite; got an integer too large for float64") from None


def shaped_array(name: str, value: Any, shape: tuple[int, ...], on_device: bool = False) -> Array:
    """Return `value` as a finite array of exactly this shape."""
    array = finite_array(name, value, on_device)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}; got {array.shape}")
    return array


def parameter_sets(value: Any, n_params: int, name: str = "params", on_device: bool = False) -> Array:
    """Return `value` as (n_params,) or (R, n_params)."""
    array = finite_array(name, value, on_device)
    if array.ndim not in (1, 2) or array.shape[-1] != n_params:
        remedy = ". Flatten it with ravel()" if array.size == n_params else ""
        raise ValueError(
            f"{name} must have shape ({n_params},) or (n_sets, {n_params}); got {array.shape}{remedy}"
        )
    return array


def boolean_mask(name: str, value: Any, size: int) -> NDArray[np.bool_]:
    """Return `value` as `size` booleans. Integers are refused: they could be meant as indices."""
    mask = np.asarray(value)
    if mask.dtype != bool and mask.size:
        raise TypeError(f"{name} must be a boolean mask; got dtype {mask.dtype}")
    if mask.shape != (size,):
        raise ValueError(f"{name} must have shape ({size},); got {mask.shape}")
    return mask.astype(bool)


def integer(name: str, value: Any, minimum: int = 1) -> int:
    """Return `value` as an int of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}; got {value}")
    return int(value)


def number(name: str, value: Any) -> float:
    """Return `value` as one finite float."""
    return float(shaped_array(name, value, ()))


def flag(name: str, value: Any) -> bool:
    """Return `value` if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def option(name: str, value: Any, allowed: Collection[str]) -> str:
    """Return `value` if it is one of the `allowed` names."""
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}; got {value!r}")
    return value


def require(condition: Any, rule: str) -> None:
    """Enforce a rule that types cannot state."""
    if not condition:
        raise ValueError(rule)


def is_ascending(values: Iterable[Any]) -> bool:
    """Whether the values are in order, with no two equal."""
    return all(left < right for left, right in pairwise(values))


def extra_module(module: str, extra: str) -> ModuleType:
    """Import a module that only one of cqnn's extras installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{module} is not installed; in a clone of cqnn, run: pip install ".[{extra}]"', name=module
        ) from error

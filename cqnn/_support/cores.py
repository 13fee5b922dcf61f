"""Linear algebra on all cores, one matrix to a thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Self

import numpy as np

from .blas import serial_blas
from .threads import get_threads
from .validation import Array

_MIN_SHARE = 2e6  # multiplications that repay the waking of a thread


class Cores:
    """A context in which BLAS is serial and `shared_out` is parallel.

    Its threads end with it, so forks are safe.
    """

    def __enter__(self) -> Self:
        self.threads = get_threads()
        self.helpers = ThreadPoolExecutor(self.threads)
        self._token = _current.set(self)
        serial_blas.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        serial_blas.__exit__()
        _current.reset(self._token)
        self.helpers.shutdown()


_current: ContextVar[Cores | None] = ContextVar("cores", default=None)


def shared_out(function: Callable[..., Array], cost: int, *stacks: Array) -> Array:
    """`function(*stacks)`, split along the first axis in `Cores`. An item takes `cost` multiplications."""
    cores, count = _current.get(), len(stacks[0])
    shares = min(cores.threads, count, int(count * cost / _MIN_SHARE)) if cores else 1
    if not cores or shares < 2 or not isinstance(stacks[0], np.ndarray):  # a GPU takes the whole stack
        return function(*stacks)
    own, *others = zip(*(np.array_split(stack, shares) for stack in stacks), strict=True)
    futures = [cores.helpers.submit(function, *parts) for parts in others]
    return np.concatenate([function(*own), *(future.result() for future in futures)])

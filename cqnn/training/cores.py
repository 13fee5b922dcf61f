"""Linear algebra on all cores, one matrix to a thread.

BLAS's own threads are slower than that on small matrices, and change the rounding with their number.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from threading import Lock
from typing import Any, ClassVar, Self

import numpy as np
from threadpoolctl import ThreadpoolController

from .._support.threads import get_threads
from .._support.validation import Array

_MIN_SHARE = 2e6  # multiplications that repay the waking of a thread

_libraries = cache(ThreadpoolController)


class Cores:
    """A context in which BLAS is serial and `map` is parallel. Its threads end with it, so forks are safe."""

    _lock = Lock()
    _open: ClassVar[int] = 0
    _blas_limit: ClassVar[Any] = None

    def __enter__(self) -> Self:
        self._threads = get_threads()
        self._helpers = ThreadPoolExecutor(self._threads)
        with self._lock:  # the limit is the whole process's, and fits in several threads may overlap
            if not Cores._open:
                Cores._blas_limit = _libraries().limit(limits=1, user_api="blas")
            Cores._open += 1
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            Cores._open -= 1
            if not Cores._open:
                Cores._blas_limit.restore_original_limits()
        self._helpers.shutdown()

    def map(self, function: Callable[..., Array], cost: int, *stacks: Array) -> Array:
        """`function(*stacks)`, with the first axis shared out. One item takes `cost` multiplications."""
        count = len(stacks[0])
        shares = min(self._threads, count, int(count * cost / _MIN_SHARE))
        if shares < 2 or not isinstance(stacks[0], np.ndarray):  # a GPU takes the whole stack
            return function(*stacks)
        *others, own = (
            [stack[start:stop] for stack in stacks]
            for start, stop in pairwise(count * share // shares for share in range(shares + 1))
        )
        futures = [self._helpers.submit(function, *parts) for parts in others]
        last = function(*own)
        return np.concatenate([*(future.result() for future in futures), last])

"""BLAS's own threads are slower than one on small matrices, and change the rounding with their number."""

import sys
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController


@cache
def _libraries(with_scipy: bool) -> ThreadpoolController:
    """Those loaded so far. SciPy brings a BLAS of its own."""
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """A context in which BLAS has one thread. The limit is the whole process's, so uses may overlap."""

    def __init__(self) -> None:
        self._lock, self._open = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._open:
                self._limit = _libraries("scipy.linalg" in sys.modules).limit(limits=1)
            self._open += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._open -= 1
            if not self._open:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()

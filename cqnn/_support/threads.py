"""The limit on cqnn's threads."""

import os

from .._native import usable_cpus
from .validation import integer


def _from_environment() -> int:
    if text := os.environ.get("CQNN_NUM_THREADS"):
        return integer("CQNN_NUM_THREADS", int(text) if text.strip().isdecimal() else text)
    # joblib and batch schedulers share out a machine through OpenMP's variable.
    text = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return int(text) if text.isdecimal() else 0


limit = _from_environment()
"""The most threads that a call may use, or 0 for one per usable CPU."""


def set_threads(count: int | None) -> None:
    """Limit every later call to `count` threads. None goes back to CQNN_NUM_THREADS or OMP_NUM_THREADS.

    Examples
    --------
    >>> import cqnn
    >>> cqnn.set_threads(1)
    >>> cqnn.get_threads()
    1
    >>> cqnn.set_threads(None)
    """
    global limit
    limit = _from_environment() if count is None else integer("count", count)


def get_threads() -> int:
    """The threads that a large call will use: the limit, or the usable CPUs if they are fewer.

    Returns
    -------
    int

    Examples
    --------
    >>> import cqnn
    >>> cqnn.get_threads() >= 1
    True
    """
    return min(limit or usable_cpus(), usable_cpus())

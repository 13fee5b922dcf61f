"""Refusing work that cannot fit in memory before it starts, and taking other work a block at a time."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

_ALWAYS_FITS = 2**26
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class TooLargeError(ValueError, MemoryError):
    """A request needs more memory than this machine has free, or is past a stated limit of size or work."""


def require_memory(n_bytes: int, what: str) -> None:
    """Raise `TooLargeError` unless `n_bytes` are free."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (free := _free_bytes()):
        raise TooLargeError(f"{what} needs {gibibytes(n_bytes)} of memory; {gibibytes(free)} is free")


def _free_bytes() -> int:
    import psutil

    free = int(psutil.virtual_memory().available)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit)) if limit.isdecimal() else free


def gibibytes(n_bytes: int) -> str:
    size = Decimal(n_bytes) / 2**30  # a state of 1,100 qubits would overflow a float
    return f"{size:,.1f} GiB" if size < 10**9 else f"{size:.1e} GiB"


def blocks(count: int, size: int) -> Iterator[slice]:
    """Slices of `size` items, or of one if that is less, which cover `count` items."""
    size = max(size, 1)
    return (slice(start, start + size) for start in range(0, count, size))

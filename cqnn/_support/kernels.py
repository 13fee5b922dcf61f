"""Which build of the SIMD kernel runs."""

import os

from .. import _native
from .validation import option


def available() -> list[str]:
    """The kernels that this processor can run, fastest first."""
    return list(_native.kernels())


def chosen() -> str:
    """The kernel that CQNN_KERNEL names, or else the fastest."""
    return option("CQNN_KERNEL", os.environ.get("CQNN_KERNEL") or available()[0], available())

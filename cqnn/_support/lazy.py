"""Stand-ins for the libraries that are slow to import. Each loads when one of its names is first used.

A module that every job imports takes them from here, and uses them only inside functions and annotations.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["cirq", "pd", "scipy", "sympy"]


class _Library:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # as `inspect` and `pickle` ask
            raise AttributeError(attribute)
        return vars(self).setdefault(attribute, getattr(import_module(self._name), attribute))


if TYPE_CHECKING:
    import cirq
    import pandas as pd
    import scipy
    import sympy
else:
    cirq, pd, scipy, sympy = map(_Library, ["cirq", "pandas", "scipy", "sympy"])

"""Reading the sympy expressions that users write as angles and weights."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .._support.lazy import sympy
from ..program.builder import SlotBuilder
from ..program.slots import ONE, Key, Terms


class AngleReader(SlotBuilder):
    """Symbols match by name, as in Cirq."""

    def __init__(self, param_names: Sequence[str], input_names: Sequence[str]) -> None:
        super().__init__(len(input_names))
        self._by_name = {name: (index, ONE) for index, name in enumerate(param_names)}
        self._by_name |= {name: (ONE, index) for index, name in enumerate(input_names)}

    def read(self, angle: Any) -> Terms:
        """Return the angle's terms, or raise ValueError with the reason."""
        terms = self.terms(angle)
        if not all(map(math.isfinite, terms.values())):
            raise ValueError(f"its angle must be finite; got {angle}")
        return terms

    def key(self, symbol: sympy.Symbol) -> Key:
        if symbol.name not in self._by_name:
            raise ValueError(f"its symbol {symbol.name!r} is in neither inputs nor params")
        return self._by_name[symbol.name]

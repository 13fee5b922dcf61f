"""Reading a sympy angle as a sum of constant × parameter × feature."""

import math
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import sympy
from sympy.core.function import AppliedUndef

from ..program.features import evaluator, input_symbol
from ..program.slots import ONE, Terms, summed

_RULE = "an angle must be a sum of terms constant × [a parameter] × [an expression of the inputs alone]"


class AngleReader:
    """Walks angles term by term, far quicker than `sympy.expand`. Symbols match by name, as in Cirq."""

    def __init__(self, param_names: Sequence[str], input_names: Sequence[str]) -> None:
        self._keys = {name: (index, ONE) for index, name in enumerate(param_names)}
        self._keys |= {name: (ONE, index) for index, name in enumerate(input_names)}
        self._features: list[sympy.Expr] = [input_symbol(index) for index in range(len(input_names))]
        self._feature_index = {feature: index for index, feature in enumerate(self._features)}
        self._n_inputs = len(input_names)

    @property
    def nonlinear(self) -> list[sympy.Expr]:
        """The non-linear features met so far."""
        return self._features[self._n_inputs :]

    def read(self, angle: Any) -> Terms:
        """Return the angle's terms, or raise ValueError with the reason."""
        terms = self._terms(angle)
        if not all(map(math.isfinite, terms.values())):
            raise ValueError(f"its angle must be finite; got {angle}")
        return terms

    def _terms(self, angle: Any) -> Terms:
        if isinstance(angle, sympy.Symbol):
            return {self._key(angle): 1.0}
        if isinstance(angle, sympy.Add):
            return summed(term for part in angle.args for term in self._terms(part).items())
        if isinstance(angle, sympy.Mul):
            return self._product(angle)
        if not isinstance(angle, sympy.Basic) or angle.is_number:
            return {(ONE, ONE): _real(angle)}
        return {(ONE, self._feature(angle)): 1.0}

    def _product(self, angle: sympy.Mul) -> Terms:
        factors = [self._terms(factor) for factor in angle.args]
        of_inputs = [terms for terms in factors if any(f != ONE for _, f in terms)]
        whole = [terms for terms in of_inputs if all(p == ONE for p, _ in terms)]
        if len(whole) > 1:  # (π − x0)(π − x1) stays one feature: multiplied out, it would lose digits
            feature = sympy.Mul(*compress(angle.args, (terms in whole for terms in factors)))
            factors = [terms for terms in factors if terms not in whole]
            factors.append({(ONE, self._feature(feature)): 1.0})
        product = factors[0]
        for factor in factors[1:]:
            product = summed(self._times(product, factor, angle))
        return product

    def _times(self, left: Terms, right: Terms, angle: sympy.Mul) -> Iterator[tuple[tuple[int, int], float]]:
        for (p, f), a in left.items():
            for (q, g), b in right.items():
                if ONE not in (p, q):
                    raise ValueError(f"{_RULE}; got {angle}, which multiplies parameters")
                feature = max(f, g) if ONE in (f, g) else self._index(self._features[f] * self._features[g])
                yield (max(p, q), feature), a * b

    def _feature(self, expression: sympy.Expr) -> int:
        renaming = {}
        for symbol in expression.free_symbols:
            param, index = self._key(symbol)
            if param != ONE:
                raise ValueError(f"{_RULE}; got {expression}, which is not linear in {symbol}")
            renaming[symbol] = input_symbol(index)
        if expression.has(AppliedUndef, sympy.Derivative, sympy.Integral):
            raise ValueError(f"its angle must be made of functions that have values; got {expression}")
        return self._index(expression.xreplace(renaming))

    def _index(self, feature: sympy.Expr) -> int:
        if feature == 1:
            return ONE
        if feature not in self._feature_index:
            evaluator(feature)  # refuses it now, while its gate is known
            self._feature_index[feature] = len(self._features)
            self._features.append(feature)
        return self._feature_index[feature]

    def _key(self, symbol: sympy.Symbol) -> tuple[int, int]:
        if symbol.name not in self._keys:
            raise ValueError(f"its symbol {symbol.name!r} is in neither inputs nor params")
        return self._keys[symbol.name]


def _real(constant: Any) -> float:
    try:
        return float(constant)
    except TypeError:
        raise ValueError(f"its angle must be real; got {constant}") from None

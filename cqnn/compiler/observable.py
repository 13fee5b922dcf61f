"""Sums of Pauli strings, projectors and Hermitian matrices, which Cirq has no one class for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from numbers import Number
from typing import Any, Self

import numpy as np

from .._support.lazy import cirq, sympy
from ..program import MAX_MATRIX_QUBITS
from ..program.pauli import PAULI_MATRICES

Factors = frozenset[tuple["cirq.Qid", str]]
"""A label for each qubit: "X", "Y" or "Z", or one of those after "+" or "-" for its projector (I ± P)/2."""

_LABELS = {sign + letter for sign in ("", "+", "-") for letter in "XYZ"}
_TOLERANCE = 1e-7  # a matrix typed with eight digits, or kept in single precision, will do


class Observable:
    """A readout that adds up Pauli strings, projectors and Hermitian matrices, with weights that may train.

    It supports `+` and `-` with all that it is made from, and `*` with a number, a sympy expression of the
    parameters, or an observable on other qubits.

    Parameters
    ----------
    operator
        A Cirq `PauliString`, `PauliSum`, `ProjectorString` or `ProjectorSum`, a number, a sympy expression,
        or a Hermitian matrix.
    qubits
        For a matrix, the qubits that it acts on. As in Cirq, the first is its most significant bit.

    Examples
    --------
    >>> import cirq, cqnn, sympy
    >>> a, b = cirq.LineQubit.range(2)
    >>> hopping = cqnn.Observable([[0, 1], [1, 2]], [b])
    >>> readout = sympy.Symbol("w") * hopping + cirq.ProjectorString({a: 0, b: 1}) - cirq.Z(a)
    >>> cqnn.QNN(n_layers=1, n_qubits=2, readout=readout).param_names[-1]
    'w'
    """

    __array_ufunc__ = None  # so that a NumPy number times this is an observable, not an array

    terms: dict[Factors, Any]
    """Each product of one-qubit factors, and its weight: a float or a sympy expression."""

    def __init__(self, operator: Any = 0, qubits: Sequence[cirq.Qid] | cirq.Qid | None = None) -> None:
        self.terms = _real(_terms(operator) if qubits is None else _matrix_terms(operator, qubits))

    @classmethod
    def from_terms(cls, terms: Iterable[tuple[Iterable[tuple[cirq.Qid, str]], Any]]) -> Self:
        """The sum of terms, each its pairs (qubit, label) and its weight.

        A label is "X", "Y" or "Z", or one of those after "+" or "-" for the projector (I ± P)/2.

        Returns
        -------
        Observable
        """
        observable = cls()
        observable.terms = _real((_factors(pairs), weight) for pairs, weight in terms)
        return observable

    @property
    def qubits(self) -> tuple[cirq.Qid, ...]:
        """The qubits that it reads, in order."""
        return tuple(sorted({qubit for factors in self.terms for qubit, _ in factors}))

    @property
    def symbols(self) -> list[str]:
        """The names of the symbols in its weights, in the order in which the terms bring them."""
        weights = (weight for weight in self.terms.values() if isinstance(weight, sympy.Basic))
        return [*dict.fromkeys(name for w in weights for name in sorted(s.name for s in w.free_symbols))]

    def __add__(self, other: Any) -> Self:
        total = type(self)()
        total.terms = dict(self.terms)  # checking them again would make a long sum slow
        for factors, weight in Observable(other).terms.items():
            total.terms[factors] = total.terms.get(factors, 0) + weight
        return total

    def __mul__(self, other: Any) -> Self:
        pairs = product(self.terms.items(), Observable(other).terms.items())
        return self.from_terms(([*left, *right], a * b) for (left, a), (right, b) in pairs)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, other: Any) -> Self:
        return self.__add__(-Observable(other))

    def __rsub__(self, other: Any) -> Self:
        return (-self).__add__(other)

    def __truediv__(self, divisor: Any) -> Self:
        return self.__mul__(1 / divisor)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Observable) and self.terms == other.terms

    def __repr__(self) -> str:
        terms = [(sorted(factors), weight) for factors, weight in self.terms.items()]
        return f"cqnn.Observable.from_terms({terms})"


def _terms(operator: Any) -> Iterable[tuple[Factors, Any]]:
    match operator:
        case Observable():
            return operator.terms.items()
        case cirq.PauliString():
            return [(frozenset((q, str(pauli)) for q, pauli in operator.items()), operator.coefficient)]
        case cirq.ProjectorString():
            bits = operator.projector_dict
            if not set(bits.values()) <= {0, 1}:
                raise ValueError(f"a projector must give each qubit the value 0 or 1; got {operator!r:.200}")
            return [(frozenset((q, "-Z" if bit else "+Z") for q, bit in bits.items()), operator.coefficient)]
        case cirq.PauliSum() | cirq.ProjectorSum():
            return [term for string in operator for term in _terms(string)]
        case cirq.Operation(gate=cirq.IdentityGate()):
            return [(frozenset(), 1.0)]
        case Number() | sympy.Expr():
            return [(frozenset(), operator)]
        case _:
            raise TypeError(
                "an observable must be made of Cirq's Pauli strings and projectors, their sums, weights, and "
                f"matrices with their qubits, as in cqnn.Observable(matrix, qubits); got {operator!r:.200}"
            )


def _factors(pairs: Iterable[tuple[cirq.Qid, str]]) -> Factors:
    listed = list(pairs)
    if len(dict(listed)) < len(listed):
        raise ValueError(f"the factors of a product must act on different qubits; got {listed!r:.200}")
    for qubit, label in listed:
        if not isinstance(qubit, cirq.Qid) or label not in _LABELS:
            raise ValueError(f"a factor must be a qubit and a label such as 'Z' or '-Z'; got {qubit, label}")
    return frozenset(listed)


def _matrix_terms(given: Any, qubits: Sequence[cirq.Qid] | cirq.Qid) -> Iterator[tuple[Factors, float]]:
    """The matrix's Pauli terms, whose weights are found one qubit at a time."""
    qubits = [qubits] if isinstance(qubits, cirq.Qid) else list(qubits)
    _factors((qubit, "Z") for qubit in qubits)
    if len(qubits) > MAX_MATRIX_QUBITS:
        raise ValueError(
            f"a matrix may act on at most {MAX_MATRIX_QUBITS} qubits; got {len(qubits)}. Write it as a sum "
            "of Pauli strings, projectors or smaller matrices"
        )
    matrix = np.asarray(given.toarray() if hasattr(given, "toarray") else given, complex)
    size = 2 ** len(qubits)
    if matrix.shape != (size, size):
        raise ValueError(f"a matrix on {len(qubits)} qubits must have shape {size, size}; got {matrix.shape}")
    scale = np.abs(matrix).max()
    if not np.isfinite(scale) or np.abs(matrix - matrix.conj().T).max() > _TOLERANCE * scale:
        raise ValueError("a matrix must be Hermitian and finite to be a readout")
    paulis, weights = np.array([*PAULI_MATRICES.values()]) / 2, matrix[None]
    while size := size // 2:
        weights = np.einsum("pji,siajb->spab", paulis, weights.reshape(-1, 2, size, 2, size))
    for letters, weight in zip(product("IXYZ", repeat=len(qubits)), weights.real.ravel(), strict=True):
        if abs(weight) > 1e-15 * scale:
            yield frozenset(pair for pair in zip(qubits, letters, strict=True) if pair[1] != "I"), weight


def _real(terms: Iterable[tuple[Factors, Any]]) -> dict[Factors, Any]:
    """Like terms added up and zeros left out, with each number checked and made a float."""
    total: dict[Factors, Any] = {}
    for factors, weight in terms:
        total[factors] = total[factors] + weight if factors in total else weight
    numeric = [factors for factors, weight in total.items() if not getattr(weight, "free_symbols", None)]
    weights = np.array([total[factors] for factors in numeric], complex)
    # Products of Pauli sums leave imaginary rounding errors, even on terms that should have cancelled.
    rounding = 1e-14 * np.abs(weights.real).max(initial=0, where=np.isfinite(weights))
    if (bad := ~np.isfinite(weights) | (np.abs(weights.imag) > rounding)).any():
        term = " ".join(f"{label}({qubit})" for qubit, label in sorted(numeric[bad.argmax()]))
        raise ValueError(
            f"a readout must have real, finite numbers as coefficients; got {weights[bad.argmax()]} {term}"
        )
    total |= zip(numeric, weights.real.tolist(), strict=True)
    return {factors: weight for factors, weight in total.items() if weight != 0}

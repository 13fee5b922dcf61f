"""Qiskit's parameter expressions and observables. Its qubit 0 is a label's last letter."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
from qiskit.circuit import ParameterExpression
from qiskit.quantum_info import Operator, Pauli, PauliList, ScalarOp, SparseObservable, SparsePauliOp
from scipy.sparse import issparse

from ...observable import Observable
from .steps import Qubits, plain

_LABELS = {"X": "X", "Y": "Y", "Z": "Z", "0": "+Z", "1": "-Z", "+": "+X", "-": "-X", "r": "+Y", "l": "-Y"}


def expression(value: Any) -> Any:
    """A float or a sympy expression, whose symbols have the parameters' names."""
    if not isinstance(value, ParameterExpression):
        return float(value)
    return plain(_sympified(value)) if value.parameters else float(value)


def _sympified(value: ParameterExpression) -> Any:
    # Where all but one parameter cancel, as in b − b + x, `sympify` gives any one of them.
    if len(value.parameters) > 1 and (text := str(value)) in {each.name for each in value.parameters}:
        return sympy.Symbol(text)
    return value.sympify()


def as_operator(given: Any) -> Any:
    """Anything that Qiskit takes for an observable as one of its classes, and anything else as it is."""
    match given:
        case str() if re.fullmatch(r"[IXYZ01+\-rl]+", given):
            return SparseObservable.from_label(given)
        case Mapping() if given and all(isinstance(key, str | Pauli) for key in given):
            labels = (key if isinstance(key, str) else key.to_label() for key in given)
            return SparseObservable.from_list([*zip(labels, given.values(), strict=True)])
        case Pauli():
            return SparsePauliOp(given)
        case ScalarOp():
            return SparsePauliOp("I" * given.num_qubits, given.coeff)
        case np.ndarray(ndim=2) if given.dtype != object:
            return Operator(given)
        case _:
            return Operator(given.toarray()) if issparse(given) else given


def is_operator(given: Any) -> bool:
    return isinstance(given, SparsePauliOp | SparseObservable | Operator)


def is_list(given: Any) -> bool:
    return isinstance(given, list | tuple | PauliList) or (isinstance(given, np.ndarray) and given.ndim == 1)


def observable_of(operator: Any, qubits: Qubits) -> Observable:
    """An operator that `is_operator`, with its qubit i on `qubits[i]`."""
    if isinstance(operator, Operator):
        return Observable(operator.data, qubits[::-1])
    return Observable.from_terms(
        ([(qubits[i], _LABELS[letter]) for letter, i in zip(letters, indices, strict=True)], _weight(weight))
        for letters, indices, weight in operator.to_sparse_list()
    )


def _weight(weight: Any) -> Any:
    symbolic = isinstance(weight, ParameterExpression) and weight.parameters
    return sympy.sympify(_sympified(weight), strict=True) if symbolic else complex(weight)

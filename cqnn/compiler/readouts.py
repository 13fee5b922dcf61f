"""Reading what users pass as a readout."""

from collections.abc import Sequence
from typing import Any

import cirq
import numpy as np

from .._support.validation import option
from ..program import Direction, Pauli, Readout, Term

NAMES = tuple(f"{axis}_{reach}" for axis in ("x", "y", "z", "general") for reach in ("sum", "product"))

Observable = str | cirq.PauliSum | cirq.PauliString[Any]
Observables = Observable | Sequence[Observable]


def listed(observables: Observables, argument: str) -> list[str | cirq.PauliSum]:
    """Check one readout or a list of them, and return a list of names and Pauli sums."""
    given = observables if isinstance(observables, list | tuple) else [observables]
    if not given:
        raise ValueError(f"{argument} must hold at least one readout; got an empty list")
    return [_checked(observable, argument) for observable in given]


def _checked(observable: Any, argument: str) -> str | cirq.PauliSum:
    if isinstance(observable, str):
        return option(argument, observable, NAMES)
    if isinstance(observable, cirq.Operation) and isinstance(observable.gate, cirq.IdentityGate):
        observable = cirq.PauliString()
    if not isinstance(observable, cirq.PauliSum | cirq.PauliString):
        raise TypeError(
            f"{argument} must be a name such as 'z_sum', a cirq.PauliSum, a cirq.PauliString or a list of "
            f"those; got {observable!r}"
        )
    strings = [observable] if isinstance(observable, cirq.PauliString) else list(observable)
    weights = np.array([np.nan if cirq.is_parameterized(s) else s.coefficient for s in strings], complex)
    # Products of Pauli sums leave imaginary rounding errors, even on terms that should have cancelled.
    rounding = 1e-14 * np.abs(weights.real).max(initial=0, where=np.isfinite(weights))
    if (bad := ~np.isfinite(weights) | (np.abs(weights.imag) > rounding)).any():
        raise ValueError(
            f"{argument} must have real, finite numbers as coefficients; got {strings[bad.argmax()]}"
        )
    return cirq.PauliSum.wrap(observable)


def weight_names(observables: Sequence[str | cirq.PauliSum], n_qubits: int) -> list[str]:
    """Names for the parameters of the `general` readouts: (u0, ux, uy, uz) for each qubit of each."""
    general = [index for index, observable in enumerate(observables) if _is_general(observable)]
    suffixes = [f"_{index}" for index in general] if len(general) > 1 else [""] * len(general)
    return [f"u{axis}_{q}{suffix}" for suffix in suffixes for q in range(n_qubits) for axis in "0xyz"]


def compiled(
    observables: Sequence[str | cirq.PauliSum], index_of: dict[cirq.Qid, int], first_slot: int
) -> tuple[Readout, ...]:
    """The readouts in a `Program`'s form. Their weights take the slots from `first_slot` on."""
    readouts = []
    for observable in observables:
        if isinstance(observable, cirq.PauliSum):
            readouts.append(_pauli_terms(observable, index_of))
            continue
        factors: list[Pauli | Direction]
        if _is_general(observable):
            factors = [Direction(qubit, first_slot + 4 * qubit) for qubit in range(len(index_of))]
            first_slot += 4 * len(index_of)
        else:
            factors = [Pauli(qubit, observable[0].upper()) for qubit in range(len(index_of))]
        products = [(factor,) for factor in factors] if observable.endswith("sum") else [tuple(factors)]
        readouts.append(tuple(Term(1.0, product) for product in products))
    return tuple(readouts)


def _is_general(observable: str | cirq.PauliSum) -> bool:
    return isinstance(observable, str) and observable.startswith("general")


def _pauli_terms(observable: cirq.PauliSum, index_of: dict[cirq.Qid, int]) -> Readout:
    weights = {
        tuple(sorted(Pauli(index_of[qubit], str(pauli)) for qubit, pauli in string.items())): complex(
            string.coefficient
        )
        for string in observable
    }
    return tuple(Term(weights[key].real, key) for key in sorted(weights) if weights[key].real)

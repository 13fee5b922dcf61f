"""Reading what users pass as a readout, and giving it back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import cirq, scipy
from .._support.validation import option
from ..program import MAX_MATRIX_QUBITS, Program
from ..program.readouts import Direction, Factor, Pauli, Projector, Readout, Term, label_of, labelled
from ..program.slots import ONE, Terms
from .angles import AngleReader
from .observable import Observable

NAMES = tuple(f"{axis}_{reach}" for axis in ("x", "y", "z", "general") for reach in ("sum", "product"))

ObservableLike: TypeAlias = (
    "str | cirq.PauliSum | cirq.PauliString[Any] | cirq.ProjectorSum | cirq.ProjectorString | Observable"
    " | NDArray[Any]"
)
Observables: TypeAlias = "ObservableLike | Sequence[ObservableLike]"


def are_names(observables: Observables) -> bool:
    given = observables if isinstance(observables, list | tuple) else [observables]
    return all(isinstance(observable, str) for observable in given)


def listed(observables: Observables, argument: str, qubits: Sequence[cirq.Qid]) -> list[str | Observable]:
    """Check one readout or a list of them. A bare matrix acts on all of the `qubits`."""
    given = observables if isinstance(observables, list | tuple) else [observables]
    if not given:
        raise ValueError(f"{argument} must hold at least one readout; got an empty list")
    return [_checked(observable, argument, qubits) for observable in given]


def _checked(observable: Any, argument: str, qubits: Sequence[cirq.Qid]) -> str | Observable:
    if isinstance(observable, str):
        return option(argument, observable, NAMES)
    if (isinstance(observable, np.ndarray) or scipy.sparse.issparse(observable)) and observable.ndim == 2:
        qubits = qubits or cirq.LineQubit.range(observable.shape[0].bit_length() - 1)
        if observable.shape[0] != 2 ** len(qubits):
            raise ValueError(
                f"{argument} must act on all {len(qubits)} qubits if it is a bare matrix; got shape "
                f"{observable.shape}. Name its qubits with cqnn.Observable(matrix, qubits)"
            )
        return Observable(observable, qubits)
    kinds = cirq.PauliSum, cirq.PauliString, cirq.ProjectorSum, cirq.ProjectorString, Observable
    if isinstance(observable, kinds) or isinstance(getattr(observable, "gate", None), cirq.IdentityGate):
        return Observable(observable)
    raise TypeError(
        f"{argument} must be a name such as 'z_sum', a cirq.PauliSum, a cirq.PauliString, a "
        "cirq.ProjectorSum, a cirq.ProjectorString, a NumPy matrix, a cqnn.Observable or a list of those; "
        f"got {observable!r:.300}"
    )


def qubits_of(observables: Sequence[str | Observable]) -> set[cirq.Qid]:
    """The qubits that the readouts name."""
    return {qubit for o in observables if isinstance(o, Observable) for qubit in o.qubits}


def symbols_of(observables: Sequence[str | Observable]) -> list[str]:
    """The names in the readouts' weights, as they come."""
    return [*dict.fromkeys(name for o in observables if isinstance(o, Observable) for name in o.symbols)]


def weight_names(observables: Sequence[str | Observable], n_qubits: int) -> list[str]:
    """Names for the parameters of the `general` readouts: (u0, ux, uy, uz) for each qubit of each."""
    general = [index for index, observable in enumerate(observables) if _is_general(observable)]
    suffixes = [f"_{index}" for index in general] if len(general) > 1 else [""] * len(general)
    return [f"u{axis}_{q}{suffix}" for suffix in suffixes for q in range(n_qubits) for axis in "0xyz"]


def compiled(
    observables: Sequence[str | Observable],
    labels: Sequence[Any],
    reader: AngleReader,
    first_param: int,
    slots: list[Terms],
) -> tuple[Readout, ...]:
    """The readouts in a `Program`'s form. Their weights are appended to `slots`.

    The `general` ones take the parameters from `first_param` on.
    """
    readouts, index_of = [], {label: index for index, label in enumerate(labels)}
    for observable in observables:
        if isinstance(observable, Observable):
            readouts.append(tuple(_terms(observable, index_of, reader, slots)))
            continue
        factors: list[Factor]
        if _is_general(observable):
            factors = [Direction(qubit, len(slots) + 4 * qubit) for qubit in range(len(index_of))]
            slots += [{(first_param + index, ONE): 1.0} for index in range(4 * len(index_of))]
            first_param += 4 * len(index_of)
        else:
            factors = [Pauli(qubit, observable[0].upper()) for qubit in range(len(index_of))]
        products = [(factor,) for factor in factors] if observable.endswith("sum") else [tuple(factors)]
        readouts.append(tuple(Term(1.0, product) for product in products))
    return tuple(readouts)


def _is_general(observable: str | Observable) -> bool:
    return isinstance(observable, str) and observable.startswith("general")


def _terms(
    observable: Observable, index_of: dict[cirq.Qid, int], reader: AngleReader, slots: list[Terms]
) -> Iterator[Term]:
    weights = {
        tuple(sorted(labelled(index_of[qubit], label) for qubit, label in factors)): weight
        for factors, weight in observable.terms.items()
    }
    for factors, weight in sorted(weights.items(), key=lambda item: item[0]):
        if getattr(weight, "free_symbols", None):
            slots.append(_weight(weight, reader))
            yield Term(1.0, factors, len(slots) - 1)
        else:
            yield Term(weight, factors)


def _weight(weight: Any, reader: AngleReader) -> Terms:
    try:
        terms = reader.read(weight)
    except ValueError as error:
        reason = str(error).replace("an angle", "it").replace("its angle", "it")
        raise ValueError(f"cannot compile the readout's weight {weight!s:.200}: {reason}") from None
    if any(feature != ONE for _, feature in terms):
        raise ValueError(f"a readout's weights must not depend on the inputs; got {weight!s:.200}")
    return terms


def given_back(
    program: Program, readout: Readout, slots: Sequence[Any]
) -> cirq.PauliSum | cirq.ProjectorSum | Observable:
    """One readout for these slot values: a Pauli sum, unless it has a projector too wide to multiply out."""
    if all(sum(isinstance(f, Projector) for f in term.factors) <= MAX_MATRIX_QUBITS for term in readout):
        return program.pauli_sum(readout, slots)
    whole = Observable.from_terms(
        (
            [(program.qubits[f.qubit], label_of(f)) for f in term.factors if not isinstance(f, Direction)],
            term.weight(slots),
        )
        for term in readout
    )
    if whole.symbols or {label for factors in whole.terms for _, label in factors} - {"+Z", "-Z"}:
        return whole
    return cirq.ProjectorSum.from_projector_strings(
        [
            cirq.ProjectorString({qubit: int(label == "-Z") for qubit, label in sorted(factors)}, weight)
            for factors, weight in whole.terms.items()
        ]
    )

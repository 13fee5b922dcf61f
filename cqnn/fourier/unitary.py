"""The unitary's own Fourier series (Eqs. 10–12), and the superoperators made from it (Eqs. 33, 42–45)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, product

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.inputs import Inputs
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..model import Model, ModelLike, as_model
from ..network import QNN
from ..program import Channel, Fixed, Gate, Program, Rotation
from ..program.pauli import pauli_matrix
from ..transfer.matrices import Complex, Indices
from .arguments import pattern_signs
from .limits import brief, check_series

MAX_ENTRIES = 2**25


@dataclass(frozen=True, eq=False, repr=False)
class UnitaryExpansion:
    """U(x) = Σ_j matrices[j] · exp(i · frequencies[j] · x). Call it for one input row.

    Term j has the frequency Σ_g signs[j, g] · ω_g, over the encoding gates in time order, plus that of
    the global phase. Terms are in the order of Eq. 23, and equal frequencies are not merged. The first qubit
    is the most significant bit.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net = QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> unitary = fourier.unitary_expansion(net, params)
    >>> unitary([0.3]).shape
    (4, 4)
    """

    frequencies: Array
    matrices: Complex
    signs: Indices
    inputs: Inputs

    def __len__(self) -> int:
        return len(self.matrices)

    def __call__(self, x: ArrayLike) -> Complex:
        """The unitary at one input row.

        Returns
        -------
        complex ndarray (2^Q, 2^Q)
        """
        row = self.inputs.row(x)
        return np.tensordot(np.exp(1j * (self.frequencies @ row)), self.matrices, 1)

    def __repr__(self) -> str:
        return "<UnitaryExpansion: {:,} matrices of {} × {}>".format(*self.matrices.shape)


@dataclass(frozen=True, eq=False, repr=False)
class Superoperator:
    """O → Σ_k left[k]† · O · right[k]. Call it on a matrix.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net = QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> part = fourier.superoperator(net, params, layer=1, pattern=[2, -2])
    >>> part(net.observable().matrix()).shape, part.matrix.shape
    ((4, 4), (16, 16))
    """

    left: Complex
    right: Complex

    def __call__(self, operator: ArrayLike) -> Complex:
        """The image of an operator of the same shape.

        Returns
        -------
        complex ndarray (2^Q, 2^Q)
        """
        matrix = np.asarray(operator)
        for part in (matrix.real, matrix.imag):
            check.shaped_array("operator", part, self.left.shape[1:])
        return self._images(matrix)

    @cached_property
    def matrix(self) -> Complex:
        """The matrix in the Pauli basis, which runs through I, X, Y, Z with the last qubit fastest."""
        size = self.left.shape[1]
        _check_entries("this superoperator's matrix", size**4)
        basis = np.array([*map(pauli_matrix, product("IXYZ", repeat=size.bit_length() - 1))])
        matrix: Complex = np.tensordot(basis.conj(), self._images(basis), ((1, 2), (1, 2))) / size
        return matrix

    def _images(self, operators: Complex) -> Complex:
        pairs = zip(self.left, self.right, strict=True)
        return sum(
            (left.conj().T @ operators @ right for left, right in pairs), np.zeros(operators.shape, complex)
        )

    def __repr__(self) -> str:
        return "<Superoperator on {} × {} matrices>".format(*self.left.shape[1:])


def unitary_expansion(
    source: ModelLike, params: ArrayLike | None = None, *, layer: int | None = None
) -> UnitaryExpansion:
    """The 2^(LQ) terms of the circuit's unitary, or those of one layer, counted from 0 (Eqs. 12 and 24).

    Returns
    -------
    UnitaryExpansion
        `frequencies` (N, n_inputs) and `matrices` (N, 2^Q, 2^Q), where N is 2 to the number of encoding
        gates.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net = QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> fourier.unitary_expansion(net, params)
    <UnitaryExpansion: 16 matrices of 4 × 4>
    """
    model = as_model(source, params)
    program = model.net.program
    program.require_plain("a unitary expansion or a layer's superoperator")
    check_series(replace(program, absolute=False))
    if layer is None:
        return _expansion(model, 0, len(program.moments))
    layers = _layers(program)
    if check.integer("layer", layer, minimum=0) >= len(layers):
        raise ValueError(f"layer must be below {len(layers)}, the number of layers; got {layer}")
    return _expansion(model, *layers[layer])


def superoperator(
    source: ModelLike, params: ArrayLike | None = None, *, layer: int, pattern: ArrayLike
) -> Superoperator:
    """H_l^a: the part of O → u†Ou, for one layer u, that gains the frequency Σ pattern[q] · ω_q.

    `pattern` has −2, 0 or 2 for each of the layer's encoding gates.

    Returns
    -------
    Superoperator
        It acts on matrices (2^Q, 2^Q).

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net = QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> fourier.superoperator(net, params, layer=0, pattern=[0, 2])
    <Superoperator on 4 × 4 matrices>
    """
    terms = unitary_expansion(source, params, layer=check.integer("layer", layer, minimum=0))
    signs = pattern_signs(pattern, terms.signs.shape[1])
    left, right = ((terms.signs * side * signs >= 0).all(axis=1) for side in (-1, 1))
    return Superoperator(terms.matrices[left], terms.matrices[right])


def _layers(program: Program) -> list[tuple[int, int]]:
    """A range of moments for each one with encodings. Each starts as long before it as the first does."""
    moments = program.moments
    marks = [index for index, gates in enumerate(moments) if any(_encodes(program, gate) for gate in gates)]
    starts = [max(mark - marks[0], before + 1) for before, mark in pairwise(marks)]
    return [*pairwise([0, *starts, len(moments)])]


def _encodes(program: Program, gate: Gate) -> bool:
    return isinstance(gate, Rotation) and bool(program.slots.has_inputs[gate.slot])


def _expansion(model: Model, start: int, stop: int) -> UnitaryExpansion:
    """That of a range of moments."""
    from ..compiler.phase import with_global_phase  # it loads Cirq

    program = model.net.program
    if not program.is_as_written and (exact := with_global_phase(program, start, stop)):
        check_series(exact := replace(exact, absolute=False))
        units = {"input_offset": model.input_offset, "input_scale": model.input_scale}
        offsets, slopes = Model(QNN.from_program(exact), model.params, inputs=None, **units).angles()
        terms = _terms(model, exact, exact.gates[1:], offsets, slopes)
        # The last slot is the phase's, as an angle of rotation.
        return replace(
            terms,
            frequencies=terms.frequencies - slopes[-1] / 2,
            matrices=terms.matrices * np.exp(-0.5j * offsets[-1]),
        )
    return _terms(model, program, [*chain(*program.moments[start:stop])], *model.angles())


def _terms(
    model: Model, program: Program, gates: Sequence[Gate], offsets: Array, slopes: Array
) -> UnitaryExpansion:
    slots = [gate.slot for gate in gates if isinstance(gate, Rotation) and _encodes(program, gate)]
    n_qubits, n_terms = program.n_qubits, 2 ** len(slots)
    _check_entries(f"an expansion in {brief(n_terms)} matrices on {n_qubits} qubits", n_terms * 4**n_qubits)

    terms = np.eye(2**n_qubits, dtype=complex).reshape(1, *[2] * n_qubits, -1)
    for gate in gates:
        assert not isinstance(gate, Channel)
        match gate:
            case Fixed():
                terms = _apply(gate.matrix, gate.qubits, terms)
            case Rotation():
                flipped = _apply(pauli_matrix(gate.paulis), gate.qubits, terms)
                phase = np.exp(0.5j * offsets[gate.slot])
                parts = np.stack([(terms - flipped) * phase, (terms + flipped) / phase], axis=1) / 2
                terms = parts.reshape(-1, *terms.shape[1:]) if _encodes(program, gate) else parts.sum(axis=1)
    signs = 1 - 2 * (np.arange(n_terms)[:, None] >> np.arange(len(slots))[::-1] & 1)
    return UnitaryExpansion(
        signs @ slopes[slots] / 2, terms.reshape(n_terms, 2**n_qubits, -1), signs, model.inputs
    )


def _apply(matrix: Complex, qubits: Sequence[int], terms: Complex) -> Complex:
    axes = [qubit + 1 for qubit in qubits]
    applied = np.tensordot(
        matrix.reshape([2] * 2 * len(axes)), terms, (range(len(axes), 2 * len(axes)), axes)
    )
    return np.moveaxis(applied, range(len(axes)), axes)


def _check_entries(what: str, n_entries: int) -> None:
    if n_entries > MAX_ENTRIES:
        raise TooLargeError(
            f"{what} has {brief(n_entries)} entries, past the {MAX_ENTRIES:,} that can be listed; take one "
            "layer= or fewer qubits, or use fourier.spectrum or fourier.harmonic for the output"
        )

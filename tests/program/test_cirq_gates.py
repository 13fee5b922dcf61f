"""Where cqnn makes a gate without Cirq's help, it is the gate that Cirq makes."""

import cirq
import numpy as np
import pytest
import sympy

from cqnn.program.gates import NAMED_MATRICES, phasor, placed


@pytest.mark.parametrize("name", NAMED_MATRICES)
def test_named_matrices(name):
    np.testing.assert_allclose(NAMED_MATRICES[name], cirq.unitary(getattr(cirq, name)), rtol=0, atol=1e-15)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("exponent_pos", [2.5, sympy.Rational(5, 2), sympy.Symbol("b")])
def test_a_phasor_with_symbols(sign, exponent_pos):
    string, angle = sign * cirq.DensePauliString("XIY"), 3 * sympy.Symbol("a")
    qubits = cirq.LineQubit.range(3)[::-1]
    own = placed(phasor(string, angle, exponent_pos), qubits)
    theirs = cirq.PauliStringPhasorGate(string, exponent_neg=angle, exponent_pos=exponent_pos).on(*qubits)
    assert (type(own), own, own.gate, repr(own)) == (type(theirs), theirs, theirs.gate, repr(theirs))
    assert cirq.to_json(own) == cirq.to_json(theirs)

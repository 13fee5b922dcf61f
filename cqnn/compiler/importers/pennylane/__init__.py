"""PennyLane's tapes in Cirq's terms, for `QNN.from_pennylane` and for the device."""

from ...._support.validation import extra_module

extra_module("pennylane", "pennylane")

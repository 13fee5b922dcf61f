"""Rescaled readouts, which keep a mere difference in scale from deciding a comparison."""

import cirq
import numpy as np

from ..network import QNN


def spread(net: QNN) -> float:
    """The root mean variance of the output over the unit square, at random parameters."""
    rng = np.random.default_rng(0)
    outputs = net.predict(net.random_params(rng, size=200), rng.uniform(size=(64, net.n_inputs)))
    return float(np.sqrt(outputs.var(axis=1).mean()))


def matching_readout(net: QNN, reference: QNN) -> cirq.PauliSum:
    """The multiple of Σσz that gives `net`, which reads Σσz, the spread of `reference`."""
    # Rounded, so that a study resumes on a processor that rounds differently.
    weight = float(f"{spread(reference) / spread(net):.3g}")
    return cirq.PauliSum.from_pauli_strings([weight * cirq.Z(qubit) for qubit in net.qubits])

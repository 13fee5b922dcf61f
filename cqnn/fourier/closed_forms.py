"""The counts that the paper prints."""

from typing import Any

from ..model import as_network
from .limits import check_series


def closed_form(net: Any) -> int | None:
    """The paper's upper bound on N_h (Tables 1 and 2, Eqs. 17 and 18, Fig. 2), or None if it gives none.

    `count` can be smaller: for encoding="y", for qubits that share a constant term, and for two qubits
    entangled in more than two layers.
    """
    network = as_network(net)
    check_series(network.program)
    shape = network.architecture
    if shape is None or shape.readout == "custom" or shape.frequencies != "trainable":
        return None
    chi = int(3**shape.n_layers)
    axis, reach = shape.readout.split("_")
    if shape.entangle == "none" or (shape.n_qubits == 1 and shape.entangler != "custom"):
        thirds = {"x": 1, "y": 2, "z": 2, "general": 3}[axis]
        one_qubit = thirds * chi // 3 if shape.encoding == "x" else 2 * chi // 3 + 1
        return shape.n_qubits * one_qubit if reach == "sum" else int(one_qubit**shape.n_qubits)
    ninths = {"z_sum": 5, "z_product": 4, "general_product": 9}.get(shape.readout)
    if ninths is None or (shape.n_qubits, shape.encoding, shape.entangler) != (2, "x", "e2"):
        return None
    return ninths * chi**2 // 9

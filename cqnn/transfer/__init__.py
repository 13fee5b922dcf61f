"""The operator sweep: a readout taken back through the gates, as a vector over Pauli strings."""

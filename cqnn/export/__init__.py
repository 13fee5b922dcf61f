"""Networks and fitted models as OpenQASM."""

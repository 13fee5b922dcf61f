"""Other libraries' circuits and observables in Cirq's terms, so that there is still one compiler."""

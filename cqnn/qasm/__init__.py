"""A `Program` as OpenQASM text. `cqnn.export` is the users' side of it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_Floats = NDArray[np.float64]
_Complex = NDArray[np.complex128]
_Residues = NDArray[np.uint64]
_Shifts = Sequence[tuple[int, bool]]
_Checks = Sequence[Sequence[int]]
_Budget = tuple[float, float]

PRIME: int

class OverBudget(Exception): ...

class Sweep:
    def __init__(
        self,
        operations: Sequence[tuple[int, int, int, int, int, NDArray[np.int64]]],
        steps: NDArray[np.int64],
        scales: Sequence[float],
        /,
    ) -> None: ...
    def count_exact(
        self, weights: _Residues, shifts: _Shifts, checks: _Checks, budget: _Budget, threads: int, /
    ) -> bytes: ...
    def count_rounded(
        self, weights: _Complex, shifts: _Shifts, checks: _Checks, budget: _Budget, threads: int, /
    ) -> bytes: ...
    def list_series(
        self, weights: _Complex, shifts: _Shifts, slopes: _Floats, budget: _Budget, threads: int, /
    ) -> tuple[list[int], _Residues, _Floats, _Complex]: ...
    def power(self, weights: _Complex, budget: _Budget, /) -> list[float]: ...
    def rank(
        self,
        weights: _Residues,
        first_constant: int,
        phases: _Residues,
        uses: Sequence[tuple[int, int, int]],
        budget: _Budget,
        threads: int,
        /,
    ) -> int: ...

def two_sided(
    keys: _Residues, frequencies: _Floats, coefficients: _Complex, offset: _Floats, /
) -> tuple[_Floats, _Complex]: ...
def evaluate(frequencies: _Floats, coefficients: _Complex, points: _Floats, threads: int, /) -> _Floats: ...

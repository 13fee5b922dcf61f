"""A finite Fourier series, as users get it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _fourier
from .._support import threads
from .._support import validation as check
from .._support.inputs import Inputs
from .._support.lazy import pd
from .._support.validation import Array
from ..transfer.matrices import Complex

_ROWS_SHOWN = 9


def leading_signs(frequencies: Array) -> Array:
    """The sign of each row's first non-zero entry, which tells Ω from −Ω."""
    signs = np.zeros(len(frequencies))
    for column in frequencies.T[::-1]:
        signs = np.where(column, np.sign(column), signs)
    return signs


def frequency_columns(frequencies: Array, input_names: tuple[str, ...]) -> dict[str, Array]:
    return {f"frequency_{name}": column for name, column in zip(input_names, frequencies.T, strict=True)}


class Tabular(ABC):
    """Prints as one line and a short table, in a terminal and in a notebook."""

    @property
    @abstractmethod
    def summary(self) -> str: ...

    @abstractmethod
    def _preview(self) -> pd.DataFrame: ...

    def __repr__(self) -> str:
        table = self._preview()
        return f"{self.summary}\n{table.to_string(index=False)}" if len(table) else self.summary

    def _repr_html_(self) -> str:
        return f"<p>{self.summary}</p>{self._preview().to_html(index=False)}"


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Tabular):
    """The real function Σ_j coefficients[j] · exp(i · frequencies[j] · x). Call it to evaluate it.

    Attributes
    ----------
    frequencies
        Distinct angular frequencies (N, n). Each Ω comes with −Ω, whose coefficient is the conjugate.
    coefficients
        (N,), or (N, m) for a list of m readouts.
    error_bound
        The most that the terms left out by `largest` add to an output, at any input.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net = QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> series = fourier.spectrum(net, params)
    >>> len(series), len(series.largest(4))
    (45, 4)
    >>> print(abs(series([0.3]) - net.predict(params, [0.3])) < 1e-12)
    [ True]
    """

    frequencies: Array
    coefficients: Complex
    inputs: Inputs
    error_bound: Any = 0.0

    @property
    def input_names(self) -> tuple[str, ...]:
        """The name of each column of `frequencies`."""
        return self.inputs.names

    def __len__(self) -> int:
        return len(self.frequencies)

    def __call__(self, X: ArrayLike) -> Array:
        """The series at X (K, n_inputs).

        Returns
        -------
        ndarray (K,), or (K, m) for a list of m readouts
        """
        rows = self.inputs.rows(X)
        values = _fourier.evaluate(*self._one_sided, rows, threads.limit)
        return values.reshape(len(rows), *self.coefficients.shape[1:])

    @cached_property
    def amplitudes(self) -> Array:
        """Each term's |coefficient|, (N,). Several readouts add in quadrature."""
        amplitudes: Array = np.hypot.reduce(np.abs(self._columns), axis=1)
        return amplitudes

    @property
    def power(self) -> Any:
        """Σ |coefficient|², which is the output's mean square over all inputs, for each readout."""
        return (np.abs(self.coefficients) ** 2).sum(axis=0)

    def largest(self, n_terms: int) -> Self:
        """The largest terms, in descending order. There is one fewer where `n_terms` would split a pair.

        Returns
        -------
        Spectrum
            Its `error_bound` covers the terms left out.
        """
        n_terms = check.integer("n_terms", n_terms, minimum=0)
        candidates = np.arange(len(self))
        if n_terms < len(self):
            candidates = np.flatnonzero(self.amplitudes >= np.partition(self.amplitudes, -n_terms)[-n_terms])
        signs = leading_signs(self.frequencies[candidates])
        one_sided = self.frequencies[candidates] * signs[:, None]
        order = np.lexsort((-signs, *one_sided.T, -self.amplitudes[candidates]))[:n_terms]
        kept = candidates[order[:-1] if signs[order].sum() else order]
        left_out = np.abs(np.delete(self.coefficients, kept, axis=0)).sum(axis=0)
        return replace(
            self,
            frequencies=self.frequencies[kept],
            coefficients=self.coefficients[kept],
            error_bound=self.error_bound + left_out,
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each term: its frequency along each input, then its coefficient, amplitude and phase.

        Returns
        -------
        pandas.DataFrame (N, n_inputs + 3·m)
        """
        columns: dict[str, Any] = frequency_columns(self.frequencies, self.input_names)
        for readout, values in enumerate(self._columns.T):
            suffix = f"_{readout}" if self.coefficients.ndim > 1 else ""
            parts = {"coefficient": values, "amplitude": np.abs(values), "phase": np.angle(values)}
            columns |= {name + suffix: column for name, column in parts.items()}
        return pd.DataFrame(columns)

    @property
    def summary(self) -> str:
        """One line with the number of terms and the error bound."""
        error = f", within {np.max(self.error_bound):.3g} of the output" if np.any(self.error_bound) else ""
        return f"Spectrum of {len(self):,} terms{error}"

    def _preview(self) -> pd.DataFrame:
        return self.largest(_ROWS_SHOWN).to_frame()

    @property
    def _columns(self) -> Complex:
        return self.coefficients if self.coefficients.ndim > 1 else self.coefficients[:, None]

    @cached_property
    def _one_sided(self) -> tuple[Array, Complex]:
        signs = leading_signs(self.frequencies)
        return self.frequencies[signs >= 0], self._columns[signs >= 0] * (1 + signs[signs >= 0, None])

"""What a model learned: the few tones that describe its prediction over the data's range.

Harmonics are not orthogonal on a finite window, so the spectrum's largest terms can cancel there. Tones are
fitted to the prediction itself instead, one at a time, with all their frequencies refined together.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from .. import validation as check
from ..model import Model, as_model
from ..validation import Array
from .arguments import input_names, last_argument
from .listing import spectrum
from .series import Tabular, frequency_columns, leading_signs

# Below, each input is scaled to [−1/2, 1/2], so the resolution is 2π.
_CLOSEST = 1.5 * math.pi  # closer tones could cancel each other, at any amplitude
_SLOWEST_FIRST, _SLOWEST = 1.0, math.pi  # and so could a slow tone and the offset
_WEAKEST = 0.01  # of the strongest
_MAX_CELLS = 2**20
_SEARCHED = 3  # dimensions in one periodogram
_MAX_HINTS, _LISTED_ENCODINGS = 64, 12


@dataclass(frozen=True, eq=False, repr=False)
class Peaks(Tabular):
    """The prediction as offset + Σ_j amplitudes[j] · cos(frequencies[j] · x + phases[j]), strongest first.

    Attributes
    ----------
    frequencies
        Angular frequencies (k, n). Of ±Ω, the one that is positive along the input with the most cycles.
    resolution
        2π over each input's range, (n,). Tones closer than that may be reported as one.
    explained
        The share of the prediction's variance that the tones account for.
    """

    frequencies: Array
    amplitudes: Array
    phases: Array
    offset: float
    resolution: Array
    explained: float
    input_names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.amplitudes)

    def to_frame(self) -> pd.DataFrame:
        """A row for each tone."""
        columns = frequency_columns(self.frequencies, self.input_names)
        return pd.DataFrame({**columns, "amplitude": self.amplitudes, "phase": self.phases})

    _preview = to_frame

    @property
    def summary(self) -> str:
        resolution = ", ".join(f"{width:.3g}" for width in self.resolution)
        return f"Peaks: {len(self)}, with {self.explained:.2%} of the variance; resolution {resolution}"


def peaks(
    source: Any,
    params: ArrayLike | None = None,
    X: ArrayLike | None = None,
    *,
    max_peaks: int = 10,
    n_samples: int = 8192,
) -> Peaks | list[Peaks]:
    """The main tones of the prediction over the box that X spans, for a network of any size.

    Call it as `peaks(model, X)` or `peaks(net, params, X)`. It stops at `max_peaks`, or at 1% of the
    strongest. A list of readouts gives a list.
    """
    params, X = last_argument("X", source, params, X)
    model = as_model(source, params)
    names = input_names(source, model)
    if isinstance(X, pd.DataFrame) and hasattr(source, "feature_names_in_") and tuple(X.columns) != names:
        raise ValueError(f"X must have the columns {list(names)}; got {list(X.columns)}")
    rows = check.input_rows(X, len(names))
    check.integer("max_peaks", max_peaks)
    if not len(rows) or not (span := np.ptp(rows, axis=0)).any():
        raise ValueError(f"X must span a range; got {len(rows)} rows, with no two different")
    centre, varied = rows.min(axis=0) + span / 2, span > 0
    to_inputs = np.diag(span)[varied]
    n_samples = check.integer("n_samples", n_samples, minimum=64)
    points = scipy.stats.qmc.Halton(len(to_inputs), seed=0).random(n_samples) - 0.5
    inputs = centre + points @ to_inputs
    values = model.predict(inputs).reshape(n_samples, -1)
    slopes = model.net.input_gradient(model.params, model.scaled_inputs(inputs)).reshape(*values.shape, -1)
    slopes = slopes * model.output_scale.reshape(-1, 1) / model.input_scale @ to_inputs.T

    hints = _hints(model) @ to_inputs.T if len(to_inputs) > _SEARCHED else np.zeros((0, len(to_inputs)))

    found = []
    for readout, column in enumerate(values.T):
        fit = _extract(points, column, slopes[:, readout], hints, max_peaks)
        frequencies = np.zeros((len(fit.tones), len(names)))
        frequencies[:, varied] = fit.tones / span[varied]
        signs = np.sign([tone[np.abs(tone).argmax()] for tone in fit.tones])
        phases = signs * np.angle(fit.phasors * np.exp(-1j * (frequencies @ centre)))
        order = np.argsort(-np.abs(fit.phasors))
        tones = (frequencies * signs[:, None] + 0.0)[order], np.abs(fit.phasors)[order], phases[order]
        explained = 1 - fit.residual.var() / column.var() if len(order) else 0.0
        resolution = np.divide(2 * np.pi, span, out=np.full(len(span), np.inf), where=varied)
        found.append(Peaks(*tones, float(fit.weights[0]), resolution, float(explained), names))
    return found if model.net.output_shape else found[0]


def _hints(model: Model) -> Array:
    """Frequencies to try where there are too many inputs to search: the largest terms', or the gates'."""
    table = model.net.program.slots
    slopes = table.affine(model.params)[1][table.has_inputs, : table.n_inputs] / model.input_scale
    if len(slopes) <= _LISTED_ENCODINGS:
        with suppress(ValueError):  # no finite series, or too many qubits
            largest = spectrum(model).largest(2 * _MAX_HINTS).frequencies
            return largest[leading_signs(largest) > 0]
    return slopes[-_MAX_HINTS:]


class _Fit:
    """The least-squares offset and amplitudes for given tones (k, n)."""

    def __init__(self, points: Array, values: Array, tones: Array) -> None:
        self.points, self.values, self.tones = points, values, tones
        self.waves = np.exp(1j * (points @ tones.T))
        self.design = np.column_stack([np.ones(len(points)), self.waves.real, -self.waves.imag])
        self.weights = _solve(self.design, values)
        self.phasors = self.weights[1 : len(tones) + 1] + 1j * self.weights[len(tones) + 1 :]
        self.residual = values - self.design @ self.weights
        self.error = float(self.residual @ self.residual)

    @cached_property
    def phase_slopes(self) -> Array:
        """The fit's derivative in each tone's phase, (K, k)."""
        slopes: Array = -(self.waves * self.phasors).imag
        return slopes

    def refined(self) -> "_Fit":
        """Gauss–Newton steps on the tones. One that would come too near another stays where it is."""
        fit = self
        for _ in range(30):
            columns = (fit.phase_slopes[:, :, None] * fit.points[:, None, :]).reshape(len(fit.points), -1)
            step = _solve(np.column_stack([columns, fit.design]), fit.residual)[: fit.tones.size]
            step = step.reshape(fit.tones.shape)
            step /= np.maximum(1, np.linalg.norm(step, axis=1, keepdims=True))
            for length in (1, 1 / 4, 1 / 16):
                tones = fit.tones.copy()
                for index, moved in enumerate(fit.tones + length * step):
                    if _is_clear(moved[None], np.delete(tones, index, axis=0), first=index == 0)[0]:
                        tones[index] = moved
                if (trial := _Fit(fit.points, fit.values, tones)).error < fit.error:
                    break
            if trial.error >= fit.error * (1 - 1e-3):
                return min(fit, trial, key=lambda candidate: candidate.error)
            fit = trial
        return fit


def _solve(design: Array, values: Array) -> Array:
    gram = design.T @ design
    scale = np.sqrt(np.diag(gram)) + np.finfo(float).tiny ** 0.25
    solution: Array = (
        np.linalg.lstsq(gram / np.outer(scale, scale), design.T @ values / scale, rcond=1e-12)[0] / scale
    )
    return solution


def _is_clear(candidates: Array, others: Array, first: bool) -> Any:
    """Whether each candidate is far enough from zero, and from the other tones and their mirrors."""
    distances = np.linalg.norm(candidates[:, None] - np.concatenate([others, -others]), axis=-1)
    fast = np.linalg.norm(candidates, axis=1) >= (_SLOWEST_FIRST if first else _SLOWEST)
    return fast & (distances >= _CLOSEST).all(axis=1)


def _extract(points: Array, values: Array, slopes: Array, hints: Array, max_peaks: int) -> _Fit:
    fit = _Fit(points, values, np.zeros((0, points.shape[1])))
    rounding = max(1e-12 * fit.error, 1e-22 * float(values @ values), 1e-60)
    while len(fit.tones) < max_peaks and fit.error > rounding:
        hinted = hints[_is_clear(hints, fit.tones, first=not len(fit.tones))]
        candidates = np.concatenate([hinted, *_candidates(fit, slopes - fit.phase_slopes @ fit.tones)])
        if not len(candidates):
            break
        best = candidates[np.abs(fit.residual @ np.exp(1j * (points @ candidates.T))).argmax()]
        trial = _Fit(points, values, np.vstack([fit.tones, best])).refined()
        if abs(trial.phasors[-1]) < _WEAKEST * np.abs(trial.phasors).max():
            break
        fit = trial
    return fit


def _candidates(fit: _Fit, slopes: Array) -> Iterator[Array]:
    """The residual's periodogram peak along each axis, and among the directions in which it varies most."""
    n_samples, n_inputs = fit.points.shape
    moments = slopes.T @ slopes / fit.error  # the mean of ΩΩᵀ, weighted by power
    principal = np.linalg.eigh(moments)[1][:, ::-1]
    subspaces = [
        *np.eye(n_inputs)[:, :, None],
        *(principal[:, :size] for size in range(1, _SEARCHED + 1) if n_inputs >= max(size, 2)),
    ]
    for basis in subspaces:
        typical = np.sqrt(np.abs(np.diag(basis.T @ moments @ basis)))
        if not len(fit.tones) and typical.max() > n_samples:
            raise ValueError(
                f"n_samples must be above {typical.max():.0f} for a prediction with about "
                f"{typical.max() / (2 * np.pi):.0f} cycles across X; got {n_samples}"
            )
        width = np.pi / (4 * np.minimum(typical, n_samples) + 8 * np.pi)
        along = fit.points @ basis
        cells = np.rint((along - along.min(axis=0)) / width).astype(int)
        shape = [scipy.fft.next_fast_len(int(2 * size + 2), real=True) for size in cells.max(axis=0)]
        if math.prod(shape) > _MAX_CELLS:
            continue
        binned = np.bincount(np.ravel_multi_index(cells.T, shape), fit.residual, math.prod(shape))
        strength = np.abs(scipy.fft.rfftn(binned.reshape(shape)))
        strongest = np.argsort(-strength, axis=None)[:256]
        turns = np.column_stack(np.unravel_index(strongest, strength.shape)) / shape
        tones = 2 * np.pi * (turns - np.rint(turns)) / width @ basis.T
        yield tones[_is_clear(tones, fit.tones, first=not len(fit.tones))][:1]

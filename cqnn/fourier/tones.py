"""What a model learned: the few tones that describe its prediction over the data's range.

Harmonics are not orthogonal on a finite window, so the spectrum's largest terms can cancel there. Tones are
fitted to the prediction itself instead, one at a time, with all their frequencies refined together.
A trend would take many false tones, so that is done with and without a polynomial, and the simplest fit wins.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.lazy import pd, scipy
from .._support.periodogram import periodogram
from .._support.validation import Array
from ..model import Model, as_model
from ..training.gauss_newton import Quadratic
from ..training.levenberg import LevenbergMarquardt
from ..transfer.matrices import Indices
from .arguments import last_argument
from .listing import spectrum
from .series import Tabular, frequency_columns, leading_signs

# Below, each input is scaled to [−1/2, 1/2], so the resolution is 2π.
_WEAKEST = 0.01  # of the strongest
_FAINTEST = 0.001  # of the prediction's standard deviation
_DETAILS = np.array([0.1, 0.05, 0.02])  # of the same
_CLEAN, _EXACT = 1e-5, 1e-12  # of its variance
_PRICE = 0.5  # each number in a fit must lower the logarithm of its error by this much
_MAX_STEPS, _SHORTEST, _LEAST_GAIN = 60, 1 / 16, 1e-3  # in refining; the gain is a share of the error
_MAX_POWERS = 70
_MAX_CELLS = 2**20
_SEARCHED = 3  # dimensions in one periodogram
_MAX_HINTS, _LISTED_ENCODINGS = 64, 12


class _Limits(NamedTuple):
    """The trend's degree, and the room that tones need lest they cancel it or each other at any amplitude."""

    degree: int
    slowest_first: float
    slowest: float
    closest: float = 1.5 * math.pi


_LIMITS = _Limits(0, 1.0, math.pi), _Limits(2, math.pi, math.pi), _Limits(4, 2 * math.pi, 2 * math.pi)
_STRAIGHT = _Limits(1, math.pi, math.pi)
_CROWDED = _Limits(0, 0.05, 0.05, 0.2)


@dataclass(frozen=True, eq=False, repr=False)
class Peaks(Tabular):
    """The prediction as offset + trend + Σ_j amplitudes[j] · cos(frequencies[j] · x + phases[j]).

    Attributes
    ----------
    frequencies
        Angular frequencies (k, n), strongest first. Of ±Ω, the one that is positive along the input with
        the most cycles.
    trend
        A polynomial in x − `centre`, as {each input's power: coefficient}. It is empty if tones will do.
    resolution
        2π over each input's range, (n,). Closer tones are parted only if nothing else is in the prediction.
    explained
        The share of the prediction's variance that the tones and the trend account for.

    Examples
    --------
    >>> import cqnn
    >>> model = cqnn.Model(cqnn.QNN(1, 1), [10.0, 0.0, 0.0], output_offset=3)  # 3 + cos(20·x)
    >>> found = cqnn.fourier.peaks(model, [[0.0], [1.0]])
    >>> len(found), round(found.offset, 6), found.trend
    (1, 3.0, {})
    """

    frequencies: Array
    amplitudes: Array
    phases: Array
    offset: float
    resolution: Array
    explained: float
    input_names: tuple[str, ...]
    trend: dict[tuple[int, ...], float]
    centre: Array

    def __len__(self) -> int:
        return len(self.amplitudes)

    def to_frame(self) -> pd.DataFrame:
        """A row for each tone.

        Returns
        -------
        pandas.DataFrame
            Its frequency along each input, its amplitude and its phase.
        """
        columns = frequency_columns(self.frequencies, self.input_names)
        return pd.DataFrame({**columns, "amplitude": self.amplitudes, "phase": self.phases})

    _preview = to_frame

    @property
    def summary(self) -> str:
        """One line that says what was found."""
        resolution = ", ".join(f"{width:.3g}" for width in self.resolution)
        found = f"{len(self)} and a trend" if self.trend else len(self)
        return f"Peaks: {found}, with {self.explained:.2%} of the variance; resolution {resolution}"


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
    strongest.

    Returns
    -------
    Peaks, or a list of m for a list of readouts
        With k tones, `frequencies` is (k, n_inputs), and `amplitudes` and `phases` are (k,).

    Examples
    --------
    >>> import cqnn
    >>> found = cqnn.fourier.peaks(cqnn.QNN(1, 1), [10.0, 0.0, 0.0], [[0.0], [1.0]])  # cos(20·x)
    >>> found.frequencies.round(3), found.amplitudes.round(3)
    (array([[20.]]), array([1.]))
    """
    params, X = last_argument("X", source, params, X)
    model = as_model(source, params)
    names, rows = model.inputs.names, model.inputs.rows(X)
    check.integer("max_peaks", max_peaks)
    if not len(rows) or not (span := np.ptp(rows, axis=0)).any():
        raise ValueError(f"X must span a range; got {len(rows)} rows, with no two different")
    centre, varied = rows.min(axis=0) + span / 2, span > 0
    to_inputs = np.diag(span)[varied]
    n_samples = check.integer("n_samples", n_samples, minimum=64)
    points = np.asfortranarray(scipy.stats.qmc.Halton(len(to_inputs), seed=0).random(n_samples) - 0.5)
    inputs = centre + points @ to_inputs
    values = model.predict(inputs).reshape(n_samples, -1)
    slopes = model.net.input_gradient(model.params, model.scaled_inputs(inputs)).reshape(*values.shape, -1)
    slopes = model.unscaled_slopes(slopes * model.output_scale.reshape(-1, 1)) @ to_inputs.T

    hints = _hints(model) @ to_inputs.T if len(to_inputs) > _SEARCHED else np.zeros((0, len(to_inputs)))

    found = []
    for readout, column in enumerate(values.T):
        fit = _simplest(points, column, slopes[:, readout], hints, max_peaks)
        frequencies = np.zeros((len(fit.tones), len(names)))
        frequencies[:, varied] = fit.tones / span[varied]
        signs = np.sign([tone[np.abs(tone).argmax()] for tone in fit.tones])
        phases = signs * np.angle(fit.phasors * np.exp(-1j * (frequencies @ centre)))
        order = np.argsort(-np.abs(fit.phasors))
        tones = (frequencies * signs[:, None] + 0.0)[order], np.abs(fit.phasors)[order], phases[order]
        explained = 1 - fit.residual.var() / column.var() if len(order) or fit.limits.degree else 0.0
        resolution = np.divide(2 * np.pi, span, out=np.full(len(span), np.inf), where=varied)
        powers = fit.powers @ np.eye(len(names), dtype=int)[varied]
        offset, *weights = (fit.trend / np.prod(span**powers, axis=1)).tolist()
        trend = dict(zip(map(tuple, powers[1:].tolist()), weights, strict=True))
        found.append(Peaks(*tones, offset, resolution, float(explained), names, trend, centre))
    return found if model.net.output_shape else found[0]


def _hints(model: Model) -> Array:
    """Frequencies to try where there are too many inputs to search: the largest terms', or the gates'."""
    slopes = model.angles()[1][model.net.program.slots.has_inputs]
    if len(slopes) <= _LISTED_ENCODINGS:
        with suppress(ValueError):  # no finite series, or too many qubits
            largest = spectrum(model).largest(2 * _MAX_HINTS).frequencies
            return largest[leading_signs(largest) > 0]
    return slopes[-_MAX_HINTS:]


def _powers(n_inputs: int, degree: int) -> Indices:
    """The monomials up to a degree, 1 first. Products of inputs go only as high as keeps them few."""
    mixed = max(d for d in range(degree + 1) if math.comb(n_inputs + d, d) <= _MAX_POWERS)
    inputs = range(n_inputs)
    factors = [f for d in range(mixed + 1) for f in itertools.combinations_with_replacement(inputs, d)]
    factors += [(index,) * d for d in range(mixed + 1, degree + 1) for index in inputs]
    return np.array([np.bincount(np.array(f, int), minlength=n_inputs) for f in factors])


def _waves(points: Array, tones: Array, out: Array | None = None) -> Array:
    """The cosine and the sine of each tone at each point, (2, k, K). One tangent is quicker than both."""
    waves = np.empty((2, len(tones), len(points))) if out is None else out
    cos, sin = waves
    np.tan(np.dot(tones / 2, points.T, out=sin), out=sin)
    np.divide(2, np.add(np.square(sin, out=cos), 1, out=cos), out=cos)  # 1 + cos
    sin *= cos
    cos -= 1
    return waves


class _Decomposition:
    """The least-squares trend and amplitudes for given tones (k, n)."""

    def __init__(self, points: Array, values: Array, limits: _Limits) -> None:
        self.points, self.values, self.limits = points, values, limits
        self.powers = _powers(points.shape[1], limits.degree)
        self.monomials = np.array([np.prod(points[:, p > 0] ** p[p > 0], axis=1) for p in self.powers]).T
        self._tune(np.zeros((0, points.shape[1])))

    def with_tones(self, tones: Array) -> _Decomposition:
        fit = copy(self)
        fit._tune(tones)
        return fit

    def _tune(self, tones: Array) -> None:
        self.tones, n_tones = tones, len(tones)
        self.design = np.empty((2 * n_tones + len(self.powers), len(self.points))).T
        _waves(self.points, tones, out=self.design.T[: 2 * n_tones].reshape(2, n_tones, len(self.points)))
        self.design[:, 2 * n_tones :] = self.monomials
        self.gram = self.design.T @ self.design
        weights = _solve(self.gram, self.design.T @ self.values[:, None])[:, 0]
        cosines, sines, self.trend = np.split(weights, [n_tones, 2 * n_tones])
        self.phasors = cosines - 1j * sines
        self.residual = self.values - self.design @ weights
        self.error = float(self.residual @ self.residual)

    @property
    def is_exact(self) -> bool:
        spread = len(self.values) * float(self.values.var())
        return self.error <= max(_EXACT * spread, 1e-22 * float(self.values @ self.values), 1e-60)

    @property
    def cost(self) -> float:
        """Lower for a closer fit with fewer numbers that matter, judged both coarsely and finely."""
        sizes = np.append(np.abs(self.phasors).repeat(3), 2 * np.abs(self.trend) * self.monomials.std(axis=0))
        details = _DETAILS * self.values.std()
        # A tone of about half a cycle or less is likely a trend in disguise.
        slow = np.linalg.norm(self.tones, axis=1) < 1.1 * math.pi
        doubts = 2 * (slow & (np.abs(self.phasors) > details[0])).sum() + self.limits.degree / 4
        n_numbers = (sizes > details[:, None]).sum(axis=1) + doubts
        return float(np.mean(_PRICE * n_numbers + np.log(self.error / len(self.values) + details**2)))

    def is_clear(self, candidates: Array, others: Array, first: bool) -> Any:
        """Whether each candidate is far enough from zero, and from the other tones and their mirrors."""
        distances = np.linalg.norm(candidates[:, None] - np.concatenate([others, -others]), axis=-1)
        slowest = self.limits.slowest_first if first else self.limits.slowest
        fast = np.linalg.norm(candidates, axis=1) >= slowest
        return fast & (distances >= self.limits.closest).all(axis=1)

    @property
    def phase_slopes(self) -> Array:
        """The fit's derivative in each tone's phase, (K, k)."""
        cos, sin, _ = np.split(self.design, [len(self.tones), 2 * len(self.tones)], axis=1)
        slopes: Array = cos * -self.phasors.imag - sin * self.phasors.real
        return slopes

    @property
    def slopes(self) -> Array:
        """The fit's gradient at each point, (K, n)."""
        # A monomial's slope in an input is itself, times its power over that input.
        trend = self.monomials * self.trend @ self.powers / self.points
        slopes: Array = self.phase_slopes @ self.tones + trend
        return slopes


class _Refinement(LevenbergMarquardt):
    """Moves the tones of `fit`, with the trend and the amplitudes projected out.

    A rejected move is shortened, since damping would turn it and let the tones creep along their limits.
    """

    def __init__(self, fit: _Decomposition) -> None:
        self.fit, self.length = fit, 1.0
        super().__init__(self._quadratic, fit.tones.reshape(1, -1), damping=np.zeros(1))

    def run(self) -> _Decomposition:
        for _ in range(_MAX_STEPS):
            trial = self.attempt()
            self.length = 1 if trial.gain > 0 else self.length / 4
            if 0 < trial.gain <= _LEAST_GAIN * trial.loss or self.length < _SHORTEST:
                break
        return self.fit

    def _quadratic(self, params: Array) -> Quadratic:
        if np.any((tones := params.reshape(self.fit.tones.shape)) != self.fit.tones):
            if (trial := self.fit.with_tones(tones)).error >= self.fit.error:
                return self.model  # The move will be rejected, so it needs no model of its own.
            self.fit = trial
        fit = self.fit
        columns = (fit.phase_slopes.T[:, None] * fit.points.T).reshape(tones.size, -1).T
        overlap = fit.design.T @ columns
        gram = columns.T @ columns - overlap.T @ _solve(fit.gram, overlap)
        return Quadratic(np.array([fit.error / 2]), -fit.residual[None] @ columns, gram[None])

    def move(self, gradient: Array) -> Array:
        """No tone moves by more than `length`. One that would come too near another stays where it is."""
        fit, tones = self.fit, self.fit.tones.copy()
        steps = super().move(gradient).reshape(tones.shape)
        steps *= self.length / np.maximum(1, np.linalg.norm(steps, axis=1, keepdims=True))
        for index, moved in enumerate(fit.tones + steps):
            if fit.is_clear(moved[None], np.delete(tones, index, axis=0), first=index == 0)[0]:
                tones[index] = moved
        return (tones - fit.tones).reshape(1, -1)


def _solve(gram: Array, right: Array) -> Array:
    """The least-norm solution for the columns of `right`."""
    scale = np.sqrt(np.diag(gram))[:, None] + np.finfo(float).tiny ** 0.25
    solution: Array = np.linalg.lstsq(gram / (scale * scale.T), right / scale, rcond=1e-12)[0] / scale
    return solution


def _simplest(points: Array, values: Array, slopes: Array, hints: Array, max_peaks: int) -> _Decomposition:
    def extracted(limits: _Limits) -> _Decomposition:
        return _extract(_Decomposition(points, values, limits), slopes, hints, max_peaks)

    fits = []
    for fit in map(extracted, _LIMITS):
        if fit.is_exact:
            return fit
        fits.append(fit)
    best = min(fits, key=attrgetter("cost"))
    # Tones that are slow or close together are believed only where they leave nothing unexplained.
    if best.residual.var() < _WEAKEST * values.var() and (crowded := extracted(_CROWDED)).is_exact:
        return crowded
    # A curve that is not needed pulls at a tone of about one cycle, which it can partly stand for.
    if best.limits.degree:
        best = min(best, extracted(_STRAIGHT), key=attrgetter("cost"))
    # What a parabola misses of a trend such as exp(x) pulls at the tones. That shows in a clean prediction.
    quartic, clean = fits[-1], best.residual.var() < _CLEAN * values.var()
    closer = len(quartic.tones) == len(best.tones) and quartic.error < best.error / 10
    if best.limits.degree and clean and closer:
        best = quartic
    # Beside a trend, a tone that is held at the slowest allowed is only more of the trend.
    free = np.linalg.norm(best.tones, axis=1) > 1.02 * best.limits.slowest
    return best.with_tones(best.tones[free]) if best.limits.degree else best


def _extract(fit: _Decomposition, slopes: Array, hints: Array, max_peaks: int) -> _Decomposition:
    while len(fit.tones) < max_peaks and not fit.is_exact:
        hinted = hints[fit.is_clear(hints, fit.tones, first=not len(fit.tones))]
        candidates = np.concatenate([hinted, *_candidates(fit, slopes - fit.slopes)])
        if not len(candidates):
            break
        best = candidates[np.hypot(*_waves(fit.points, candidates) @ fit.residual).argmax()]
        trial = _Refinement(fit.with_tones(np.vstack([fit.tones, best]))).run()
        if abs(trial.phasors[-1]) < max(_WEAKEST * np.abs(trial.phasors).max(), _FAINTEST * fit.values.std()):
            break
        fit = trial
    return fit


def _candidates(fit: _Decomposition, slopes: Array) -> Iterator[Array]:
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
        along -= along.min(axis=0)
        shape = [scipy.fft.next_fast_len(2 * round(n) + 2, real=True) for n in along.max(axis=0) / width]
        if math.prod(shape) > _MAX_CELLS:
            continue
        strength = periodogram(along, fit.residual, width, shape)
        strongest = _largest(strength.ravel(), 256)
        turns = np.column_stack(np.unravel_index(strongest, strength.shape)) / shape
        tones = 2 * np.pi * (turns - np.rint(turns)) / width @ basis.T
        yield tones[fit.is_clear(tones, fit.tones, first=not len(fit.tones))][:1]


def _largest(values: Array, count: int) -> Indices:
    """The places of the largest values, in descending order."""
    places = np.argpartition(-values, min(count, len(values)) - 1)[:count]
    return places[np.lexsort((places, -values[places]))]

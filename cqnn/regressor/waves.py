"""Growing a sum of waves one qubit at a time, each started where the residuals suggest."""

from dataclasses import replace

import numpy as np

from ..training.cores import Cores
from ..validation import Array
from .evidence import FIXED, K, Candidate, Prior, train
from .periodogram import Periodogram
from .posterior import linearised
from .samples import Samples
from .surfaces import Waves

MOST_WAVES = 32
_MOST_UNKNOWNS = 320
K.update(pat=3, wit=30, cost=1.0, wtol=0.1, sym=1.0, w0=0.1)


def grown(samples: Samples, rng: np.random.Generator, cores: Cores, max_iter: int) -> list[Candidate]:
    """The best sums of 0, 1, 2, ... waves, until more stop adding to the evidence."""
    n_inputs = samples.X.shape[1]
    periodogram = Periodogram(samples.X)
    flat = Prior(np.zeros(1), np.ones(1), np.array([FIXED]), np.zeros(0, int))
    sums = [train(Candidate(Waves(), np.zeros(1), flat, 1.0, damping=0.0), samples, cores, min(4, max_iter), 0.0)]
    for count in range(1, min(MOST_WAVES, max(2, _MOST_UNKNOWNS // (n_inputs + 2))) + 1):
        starts = _extensions(sums[-1], samples, periodogram, rng, cores)
        tried = [train(start, samples, cores, min(5, max_iter), K["wtol"]) for start in starts]
        best = train(max(tried, key=lambda c: c.evidence), samples, cores, min(K["wit"], max_iter), K["wtol"])
        sums.append(best)
        if count - np.argmax([score(c, n_inputs) for c in sums]) >= K["pat"]:
            break
    return sums


def score(candidate: Candidate, n_inputs: int) -> float:
    from math import lgamma
    count = len(candidate.vector) // (n_inputs + 2)
    known = candidate.determined[1:].reshape(count, n_inputs + 2)
    distinct = np.sum(known[:, :-2].max(axis=1) * known[:, -2:].mean(axis=1))
    return candidate.evidence + K["sym"] * (lgamma(distinct + 1) + distinct * np.log(2)) - K["cost"] * count


def _extensions(
    last: Candidate, samples: Samples, periodogram: Periodogram, rng: np.random.Generator, cores: Cores
) -> list[Candidate]:
    """`last` with one more wave: the best from the periodogram, and the best of the slow ones."""
    X, weight, n_inputs = samples.X, samples.weight, samples.X.shape[1]
    outputs, jacobian = last.surface.jacobian(last.vector, X)
    residuals = (samples.y - outputs)[:, 0]
    values = weight * residuals
    if not values.any():
        values = weight
    first = len(last.vector) == 1
    spread = np.full(n_inputs, K["w0"] / n_inputs) if first else last.prior.variance[1 : 1 + n_inputs]
    peaks = periodogram.peaks(values, spread, 6)
    if n_inputs > 1 and len(peaks):
        peaks[0] = periodogram.refined(values, peaks[0], spread)
    slow = rng.normal(size=(24, n_inputs)) * np.sqrt(spread)
    slow[0] = values @ X * spread
    for row in range(1, 5):  # towards the directions in which the residuals curve most
        for _ in range(3):
            slow[row] = (values * (X @ slow[row])) @ X * spread
            slow[row] /= np.abs(slow[row]).max() + 1e-300
    slow *= (np.geomspace(0.15, 1.5, len(slow)) / (np.std(X @ slow.T, axis=0) + 1e-9))[:, None]
    if first:
        slow = slow[:1]
    omega = np.vstack([peaks / 2, slow])
    gain, amplitudes = _gains(omega, last, jacobian[:, 0], residuals, samples)
    chosen = [len(peaks) + gain[len(peaks) :].argmax()]
    if len(peaks):
        chosen.append(gain[: len(peaks)].argmax())
    return [_with_wave(last, omega[row], amplitudes[row], spread) for row in chosen]


def _gains(omega: Array, last: Candidate, jacobian: Array, residuals: Array, samples: Samples) -> tuple[Array, Array]:
    """Each new wave's gain in log probability while the old ones adjust to it, and its (uy, uz)."""
    root = np.sqrt(samples.weight)
    angles = (2 * omega) @ samples.X.T
    new = np.stack([-np.sin(angles), np.cos(angles)], axis=1) * root
    old = jacobian * root[:, None] * np.sqrt(last.prior.variance / last.noise)
    overlap = new.reshape(-1, len(root)) @ old
    if old.shape[0] < old.shape[1]:
        gram = old @ old.T
        gram[np.diag_indices_from(gram)] += 1 + 1e-13 * gram.diagonal()
        fresh = np.linalg.solve(gram, new.reshape(-1, len(root)).T).T.reshape(new.shape) @ new.mT
    else:
        gram = old.T @ old
        gram[np.diag_indices_from(gram)] += 1 + 1e-13 * gram.diagonal()
        fresh = new @ new.mT - overlap.reshape(len(omega), 2, -1) @ np.linalg.solve(gram, overlap.T).T.reshape(len(omega), 2, -1).mT
    fresh += np.eye(2) * (0.1 + 1e-9 * samples.count)
    match = new @ (root * residuals)
    amplitudes = np.linalg.solve(fresh, match[..., None])[..., 0]
    alone = np.linalg.solve(new @ new.mT + 0.1 * np.eye(2), match[..., None])[..., 0]
    return np.vecdot(amplitudes, match) / (2 * last.noise), alone


def _with_wave(last: Candidate, omega: Array, amplitudes: Array, spread: Array) -> Candidate:
    n_inputs = len(omega)
    vector = np.concatenate([last.vector, omega, amplitudes])
    count = len(vector) // (n_inputs + 2)
    variance = np.append(last.prior.variance, [0] * n_inputs + 2 * [max(amplitudes @ amplitudes, last.noise)])
    variance[1:].reshape(count, -1)[:, :-2] = np.maximum(spread, omega**2 / count)
    variance[0] = 25
    groups = np.column_stack([np.tile(np.arange(n_inputs), (count, 1)), *[n_inputs + np.arange(count)] * 2])
    prior = Prior(0 * vector, variance, np.append(FIXED, groups), np.repeat([0, 1], [n_inputs, count]))
    return Candidate(last.surface, vector, prior, last.noise, damping=1.0)


def tones(candidate: Candidate, n_inputs: int) -> Array:
    """The angular frequencies (N, n) of a sum of waves, the strongest first."""
    waves = candidate.vector[1:].reshape(-1, n_inputs + 2)
    return 2 * waves[np.argsort(-np.hypot(*waves[:, -2:].T), kind="stable"), :-2]

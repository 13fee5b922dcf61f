"""The default network: one unentangled qubit for each plane wave of a lattice, with trained readout weights.

It is linear in those weights and has a closed form, so growing it compiles nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from ..model import Model
from ..network import QNN
from .collocation import spread
from .problem import Box, Term

# Harmonics spent on the gap between the box and the period, in which the function turns back to its start.
_SPARE, _SPARE_SHARE = 14, 1 / 16
_POINTS_PER_WAVE = 3.4


@dataclass(frozen=True, eq=False)
class Waves:
    """Harmonics k inside an ellipsoid with these semi-axes (n,), of a period that is longer than the box.

    Any smooth function on the box extends to a periodic one, so the error falls exponentially as they grow.
    For each unknown in turn, the parameters are each wave's weights of cosine and sine, over its scale.
    """

    box: Box
    harmonics: Array
    scales: Array
    """The size (m,) of each unknown."""

    @cached_property
    def lattice(self) -> NDArray[np.int64]:
        """One of each pair ±k (Q, n), starting with 0."""
        points = np.zeros((1, 0), int)
        for axis, most in enumerate(self.harmonics.astype(int)):  # the whole grid might not fit in memory
            steps = np.arange(-most, most + 1)
            points = np.column_stack([points.repeat(len(steps), axis=0), np.tile(steps, len(points))])
            points = points[np.linalg.norm(points / self.harmonics[: axis + 1], axis=1) <= 1]
        return points[len(points) // 2 :]

    @property
    def spacing(self) -> Array:
        """The lowest frequency (n,), for inputs in [−1, 1]."""
        return np.pi * self.harmonics / (self.harmonics * (1 + _SPARE_SHARE) + _SPARE)

    @cached_property
    def frequencies(self) -> Array:
        return self.lattice * self.spacing

    @property
    def n_params(self) -> int:
        return 2 * len(self.scales) * len(self.lattice)

    def at(self, X: Array, terms: Sequence[Term]) -> "WavesAt":
        return WavesAt(self, X, terms)

    def rows(self, X: Array, terms: Sequence[Term]) -> Array:
        """The Jacobian (T·K, P) of these terms, each over its unknown's scale."""
        rows = np.zeros((len(terms), len(X), self.n_params))
        for term, own in zip(terms, rows, strict=True):
            self.at(X, [term]).add_rows(np.empty(0), np.full((len(X), 1), 1 / self.scales[term.unknown]), own)
        return rows.reshape(-1, self.n_params)

    def n_points(self, free: list[int]) -> int:
        """How many points pin the waves down along these inputs."""
        return int(_POINTS_PER_WAVE * len(replace(self, harmonics=self.harmonics[free]).lattice)) + 10

    def points(self, free: list[int], rng: np.random.Generator, least: int = 0) -> Array:
        return spread(self.box, max(least, self.n_points(free)), free, rng)

    def model(self, params: Array) -> Model:
        """The network itself. The constant wave becomes the model's offset."""
        n_unknowns, n_inputs = len(self.scales), len(self.harmonics)
        weights = params.reshape(n_unknowns, -1, 2)
        readout = "general_sum" if n_unknowns == 1 else ["general_sum"] * n_unknowns
        net = QNN(1, len(self.lattice) - 1, n_inputs, "none", readout=readout)
        # Rx(2ω·x) leaves a qubit with ⟨Z⟩ = cos(2ω·x) and ⟨Y⟩ = −sin(2ω·x).
        axes = np.zeros((n_unknowns, net.n_qubits, 4))
        axes[..., 2], axes[..., 3] = -weights[:, 1:, 1], weights[:, 1:, 0]
        whole = np.zeros(net.n_params)
        whole[net.groups["omega"]] = self.frequencies[1:].ravel() / 2
        whole[net.groups["readout"]] = axes.ravel()
        return Model(
            net,
            whole,
            input_offset=self.box.centre,
            input_scale=self.box.radius,
            output_offset=(self.scales * weights[:, 0, 0]).reshape(net.output_shape),
            output_scale=self.scales.reshape(net.output_shape),
        )


class WavesAt:
    """Some derivatives of the waves, at fixed points."""

    def __init__(self, waves: Waves, X: Array, terms: Sequence[Term]) -> None:
        self.unknowns = np.array([term.unknown for term in terms])
        slopes = 1j * waves.frequencies / waves.box.radius
        self.factors = np.array([waves.scales[t.unknown] * (slopes**t.orders).prod(axis=1) for t in terms])
        self.shape = len(waves.scales), len(waves.lattice)
        angles = waves.box.unit(X) * waves.spacing
        self.phases = reduce(np.multiply, map(_phases, angles.T, waves.lattice.T))

    def values(self, params: Array) -> Array:
        weights = params.view(complex).reshape(self.shape).conj()
        values: Array = (self.phases @ (self.factors * weights[self.unknowns]).T).real
        return values

    def add_rows(self, params: Array, slopes: Array, rows: Array) -> None:
        blocks = rows.view(complex).reshape(len(rows), *self.shape)
        for unknown in np.unique(self.unknowns):
            own = self.unknowns == unknown
            block = (slopes[:, own] @ self.factors[own].view(float)).view(complex)
            block *= self.phases
            blocks[:, unknown] += block


def _phases(angles: Array, harmonics: NDArray[np.int64]) -> NDArray[np.complex128]:
    """exp(i·angle·k) as (K, Q), with one exponential for each distinct k."""
    distinct, places = np.unique(harmonics, return_inverse=True)
    table: NDArray[np.complex128] = np.exp(1j * np.outer(angles, distinct))
    return table.take(places, axis=1)

"""A trained network with its uncertainty, in the units of the targets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from ..network import QNN
from ..program.transforms import side_by_side
from .evidence import LEAST_NOISE, Candidate, Trainer
from .functions import Scaled, Waves
from .prior import Family, Prior
from .samples import Dataset, Units

_PINNED = 1e-60  # the prior variance of an unknown that must not move


@dataclass(frozen=True)
class Solution:
    """Vectors are laid out as in `Scaled`. The posterior covariance is S·(I − W·Wᵀ)·S for S = prior_std."""

    net: QNN
    vector: Array
    prior_mean: Array
    prior_std: Array
    explained: Array
    """W (D, r)."""
    noise_std: Array
    n_iter: int
    rows: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """The labels of the samples that every output was trained on."""

    @classmethod
    def of(cls, candidate: Candidate, trainer: Trainer, units: Units) -> Self:
        """Finish a candidate from this trainer, whose targets are in these units."""
        function, prior, samples = candidate.function, candidate.prior, trainer.samples
        explained = trainer.explained(candidate)
        columns = np.column_stack([candidate.vector, prior.mean, np.sqrt(prior.variance), explained])
        if isinstance(function, Scaled):
            net = function.net
        else:
            net, places = Waves.network(len(columns), samples.X.shape[1])
            whole = np.zeros((net.n_params + 2, columns.shape[1]))
            whole[places], whole[-1, :2] = columns, 1
            columns = whole
        columns[_unseen(net, samples.X)] = 0
        shift, stretch = _vector_units(net, units)
        vector, mean = shift + stretch * columns[:, :2].T
        std, explained = stretch * columns[:, 2], columns[:, 3:].copy()
        # Outputs that shared one noise in training each get their own part of it.
        errors = function.predict(candidate.vector, samples.X) - samples.y
        misfit = samples.weight @ (errors**2 + LEAST_NOISE)
        shares = misfit / misfit.sum() * samples.count / samples.weight.sum()
        noise_std = units.scale * np.sqrt(candidate.noise * shares)
        return cls(net, vector, mean, std, explained, noise_std, candidate.n_iter, samples.label)

    def resumed(self) -> tuple[Candidate, Units]:
        """A candidate that goes on from here, and the units of its targets."""
        _, offset, scale = Scaled(self.net).split(self.vector)
        noise_std = np.maximum(self.noise_std, np.sqrt(LEAST_NOISE) * np.abs(scale))
        noise = np.max(noise_std / np.maximum(np.abs(scale), noise_std))
        units = Units(offset, noise_std / noise)
        shift, stretch = _vector_units(self.net, units)
        variance = np.maximum((self.prior_std / stretch) ** 2, _PINNED)
        # Parameters that shared a variance go on sharing one.
        widths = self.prior_std[: self.net.n_params]
        groups = (np.flatnonzero(widths == width) for width in np.unique(widths[widths > 0]))
        families = tuple(Family(group, np.zeros_like(group)) for group in groups if len(group) > 1)
        prior = Prior((self.prior_mean - shift) / stretch, variance, families)
        return Candidate(Scaled(self.net), (self.vector - shift) / stretch, prior, noise**2), units

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One solution with a list of readouts, from solutions for one output each."""
        rank = max(part.explained.shape[1] for part in parts)

        def gathered(arrays: list[Array]) -> Array:
            return np.concatenate([a[cut] for cut in (np.s_[:-2], np.s_[-2:-1], np.s_[-1:]) for a in arrays])

        return cls(
            QNN.from_program(side_by_side([part.net.program for part in parts])),
            gathered([part.vector for part in parts]),
            gathered([part.prior_mean for part in parts]),
            gathered([part.prior_std for part in parts]),
            # No output depends on another's rows of W, so they can share its columns.
            gathered([np.pad(p.explained, ((0, 0), (0, rank - p.explained.shape[1]))) for p in parts]),
            np.concatenate([part.noise_std for part in parts]),
            max(part.n_iter for part in parts),
            reduce(np.intersect1d, [part.rows for part in parts]),
        )


class Regression(NamedTuple):
    """A solution, and the units in which it takes its inputs."""

    solution: Solution
    inputs: Units

    def error(self, samples: Dataset) -> Array:
        """Each output's root mean square error (m,) on raw samples."""
        outputs = Scaled(self.solution.net).predict(self.solution.vector, self.inputs.of(samples.X))
        errors = (outputs - samples.y) * np.sqrt(samples.weight / samples.weight.sum())[:, None]
        size: Array = np.hypot.reduce(errors, initial=0)  # squares could overflow
        return size


def _unseen(net: QNN, X: Array) -> NDArray[np.intp]:
    """The parameters that only multiply inputs that were always zero, as a constant one is when scaled."""
    table = net.program.slots
    silent = np.isin(table.feature, np.flatnonzero(~X.any(axis=0)))
    return np.setdiff1d(table.params_in(silent), table.params_in(~silent))


def _vector_units(net: QNN, units: Units) -> tuple[Array, Array]:
    """What to add to a vector, after what to multiply it by, so that its outputs leave these units."""
    shift = np.concatenate([np.zeros(net.n_params), units.offset, np.zeros_like(units.offset)])
    return shift, np.concatenate([np.ones(net.n_params), units.scale, units.scale])

"""Choosing one network for some outputs: its kind, its size, its start, and the rows that it should trust."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ..network import QNN
from ..training.cores import Cores
from ..validation import Array
from . import outliers, waves
from .design import Design
from .evidence import K, Candidate, train
from .samples import Samples, Units
from .solution import Solution
from .starts import starts

SEARCH_ROWS = 4000
"""The search sees a random subset of this many rows. Only its winner trains on them all."""

K.update(first=12, R=4, bias=0.0, tol=0.05, cap=100)
LOG = []


@dataclass(frozen=True)
class Search:
    design: Design
    rng: np.random.Generator
    cores: Cores

    def solve(self, samples: Samples, output_axis: bool) -> tuple[Solution, Units]:
        """The solution for raw samples, and the units of its inputs."""
        standard, network = Units.standard(samples.X, samples.weight), self.design.network
        choices = [standard]
        if network is not None:  # a user's circuit may have been written for their own units
            raw = Units(np.zeros_like(standard.offset), np.ones_like(standard.scale))
            choices = [raw] if network.program.slots.nonlinear else [standard, raw]
        together = not output_axis or (network is not None and network.output_shape)
        groups = [samples.y] if together else [column[:, None] for column in samples.y.T]
        results = []
        for inputs in choices:
            X, spread = inputs.of(samples.X), standard.scale / inputs.scale
            parts, evidences = zip(*(self._solve(Samples(X, y, samples.weight), spread) for y in groups), strict=True)
            results.append((sum(evidences), parts, inputs))
        _, parts, inputs = max(results, key=lambda result: result[0])
        return parts[0] if together else Solution.joined(parts), inputs

    def resume(self, solution: Solution, samples: Samples) -> Solution:
        """Go on from a solution, on samples whose inputs are already in its units."""
        candidate, units = solution.resumed()
        if self.design.robust:
            samples = samples.where(outliers.trusted(outliers.errors(candidate, units, samples), samples.y))
        return self._finish(candidate, units, samples, self.design.max_iter)[0]

    def _solve(self, samples: Samples, input_scale: Array) -> tuple[Solution, float]:
        """The solution and its evidence. `input_scale` is each column's standard deviation in samples.X."""
        subset = samples.at_most(SEARCH_ROWS, self.rng)
        best, units = self._select(subset, input_scale)
        if self.design.robust:
            best, units, samples = self._without_outliers(best, units, subset, samples, input_scale)
        until = self.design.max_iter
        if len(samples.X) > SEARCH_ROWS:
            best, until = replace(best, n_iter=min(best.n_iter, until - 1)), min(until, best.n_iter + 20)
        return self._finish(best, units, samples, until)

    def _finish(self, best: Candidate, units: Units, samples: Samples, until: int) -> tuple[Solution, float]:
        standard = replace(samples, y=units.of(samples.y))
        final = train(best, standard, self.cores, until, 0.01 * max(1, samples.count / 1000))
        return Solution.of(final, standard, units, self.cores), final.evidence

    def _without_outliers(
        self, best: Candidate, units: Units, subset: Samples, samples: Samples, input_scale: Array
    ) -> tuple[Candidate, Units, Samples]:
        """Search again without the gross outliers, unless that makes the predictions clearly worse."""
        errors = first_errors = outliers.errors(best, units, subset)
        trimmed, trusted = (best, units), np.ones(len(errors), bool)
        for _ in range(3):
            now = outliers.trusted(errors, subset.y)
            if np.array_equal(now, trusted):
                break
            trusted = now
            trimmed = self._select(subset.where(trusted), input_scale)
            errors = outliers.errors(*trimmed, subset)
        if trusted.all() or outliers.clearly_worse(errors, first_errors):
            return best, units, samples
        return *trimmed, samples.where(outliers.trusted(outliers.errors(*trimmed, samples), samples.y))

    def _select(self, samples: Samples, input_scale: Array) -> tuple[Candidate, Units]:
        """The candidate with the most evidence, and the units of its outputs."""
        units, n_inputs = Units.standard(samples.y, samples.weight), samples.X.shape[1]
        samples = replace(samples, y=units.of(samples.y))
        centred = (samples.X - samples.X.mean(axis=0)) / input_scale if (input_scale != 1).any() else samples.X
        sums = [
            max(
                waves.grown(Samples(centred, column[:, None], samples.weight), self.rng, self.cores, self.design.max_iter),
                key=lambda c: waves.score(c, n_inputs),
            )
            for column in samples.y.T
        ]
        tones = np.vstack([waves.tones(candidate, n_inputs) for candidate in sums]) / input_scale
        best, record = (sums[0], waves.score(sums[0], n_inputs) - K["bias"]) if self.design.allows_waves else (None, -np.inf)
        LOG[:] = [(sums[0], record)]
        last = -np.inf
        for net in self.design.networks(n_inputs):
            candidate = self._race(net, samples, tones)
            LOG.append((candidate, candidate.evidence))
            if candidate.evidence > record or best is None:
                best, record = candidate, candidate.evidence
            if candidate.evidence < last and not K.get("all"):
                break
            last = candidate.evidence
        return best, units

    def _race(self, net: QNN, samples: Samples, tones: Array) -> Candidate:
        """Train several starts, dropping the worse half each time that the iterations double."""
        count = self.design.restarts or (K["R"] if self.design.allows_waves else 12)
        runners, until = starts(net, samples, tones, count, self.rng), K["first"]
        while True:
            until = min(self.design.max_iter, until if len(runners) > 1 else max(until, K["cap"]))
            runners = [train(runner, samples, self.cores, until, K["tol"]) for runner in runners]
            if len(runners) == 1:
                return runners[0]
            runners = sorted(runners, key=lambda runner: -runner.evidence)[: ceil(len(runners) / 2)]
            until *= 2

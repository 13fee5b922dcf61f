"""From raw samples of numbers to a model with its uncertainty."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._support.validation import Array
from ..model import Model
from . import assembly, averaging, layers, waves
from .evidence import CLEAN, Candidate
from .likelihood import Gaussian
from .samples import Dataset, Units
from .search import FOLDS, SEARCH_ROWS, Learner, Search
from .uncertainty import Spread, unseen

_FEW_ROWS = 500  # among more, a noisy row seldom gets a wave, so new weights need no new search
_INNER_SHARE = 0.7  # of the rows, from which a fit is tried on the outer ones
_DECISIVE = 1.5  # the ratio of two fits' errors


class Solution(NamedTuple):
    """A model, and for each of its m outputs the spread, the unseen error and the inputs' effects (n, m)."""

    model: Model
    spreads: list[Spread]
    noise_std: Array
    effects: Array
    n_iter: int
    evidence: float


class Regression(Search):
    """The search for a regressor's model."""

    likelihood = Gaussian()

    def cold(self, samples: Dataset, output_axis: bool) -> Solution:
        """The likeliest fit. Outputs each get their own network, unless the user's has a list of readouts."""
        network = self.design.network
        together = not output_axis or (network is not None and network.output_shape)
        groups = [samples.y] if together else [column[:, None] for column in samples.y.T]
        learn = waves.grown if self.design.allows_waves else partial(layers.chosen, self.design)
        solutions = []
        for inputs in self._input_units(samples):
            parts = [self._solve(replace(samples, y=y), inputs, learn) for y in groups]
            solutions.append(parts[0] if together else _joined(parts, inputs))
        return max(solutions, key=lambda solution: solution.evidence)

    def warm(self, samples: Dataset, last: Model, noise_std: Array) -> Solution:
        """The last fit carried on, unless it cannot follow these samples and a new one does far better."""
        targets = Units.standard(samples.y, samples.weight)
        inputs, start = Units(last.input_offset, last.input_scale), layers.resumed(last, targets)
        old = self._solve(samples, inputs, lambda trainer, _: trainer.train(start, trainer.max_iter))
        errors = (fit.predict(samples.X).reshape(samples.y.shape) - samples.y for fit in (last, old.model))
        before, after = (samples.mean((own / targets.scale) ** 2) + 1e-30 for own in errors)
        # The last fit may have seen these rows, so its unseen error falls only as far as the misfit does.
        factors = np.maximum(noise_std * np.sqrt(min(after / before, 1)) / (old.noise_std + 1e-300), 1)
        spreads = [*map(Spread.widened, old.spreads, factors)]
        old = old._replace(spreads=spreads, noise_std=factors * old.noise_std)
        if before < 1 and np.all(old.noise_std <= _DECISIVE * noise_std):
            return old
        new = self.cold(samples, bool(last.net.output_shape))
        return new if np.any(old.noise_std > _DECISIVE * new.noise_std) else old

    def unexplained(self, samples: Dataset) -> float:
        """The share of one target's variance that a sum of waves leaves."""
        subset = samples.shuffled(SEARCH_ROWS, self.rng)
        scaled = replace(subset, y=Units.standard(subset.y, subset.weight).of(subset.y))
        return waves.grown(self._trainer(scaled), self.rng).noise if scaled.y.any() else 1.0

    def _solve(self, raw: Dataset, inputs: Units, learn: Learner) -> Solution:
        """The solution for one group of outputs."""
        targets = Units.standard(raw.y, raw.weight)
        everything = replace(raw, X=inputs.of(raw.X), y=targets.of(raw.y))
        samples = everything.shuffled(SEARCH_ROWS, self.rng)
        best, held = learn(self._trainer(samples), self.rng), samples.folds(FOLDS)
        if many := len(raw.X) > SEARCH_ROWS:
            best = self._further(best, everything)
        # A mean of fits errs less than one, unless that one is exact, has very many rows or was asked for.
        if learn is waves.grown and not many and best.noise > CLEAN:
            best, fits = self._averaged(best, samples, held)
        else:
            fits = [self._further(best, samples.without(own)) for own in held]
        effects = self._effects([best], samples.X)
        # Distances count most along the inputs that matter, and not at all along constant ones.
        metric = np.sqrt(effects.mean(axis=1)) + 1 / len(effects)
        metric *= (np.ptp(samples.X, axis=0) > 1e-12) / np.linalg.norm(metric)
        metric /= Units.standard(samples.X, samples.weight).scale
        radius = np.linalg.norm((samples.X - np.median(samples.X, axis=0)) * metric, axis=1)
        outer = 1.0 * (radius > np.quantile(radius, _INNER_SHARE))
        fits.append(learn(self._trainer(samples.without(outer)), self.rng))
        outputs, spreads, noise = np.array([fit.predict(samples.X) for fit in fits]), [], []
        for output, (offset, scale) in enumerate(zip(*targets, strict=True)):
            own = samples.output(output)
            near = unseen(outputs[:-1, :, output], held, own, metric)
            far = unseen(outputs[-1:, :, output], outer[None], own, metric)
            spreads.append(Spread.of(near, metric).drifting(far, offset, scale))
            noise.append(scale * np.sqrt(near.mean(near.y)))
        model = assembly.model_of([best], everything.X, inputs, targets)
        return Solution(model, spreads, np.array(noise), effects, best.n_iter, best.evidence)

    def _averaged(self, first: Candidate, samples: Dataset, held: Array) -> tuple[Candidate, list[Candidate]]:
        """The mean, and each fold's mix: trained waves, those with noisy rows trusted less, and a bank."""
        ones = np.ones(samples.X.shape[1])
        residuals = unseen(first.predict(samples.X).T, np.ones((1, len(samples.X))), samples, ones)
        precision = 1 / Spread.of(residuals, ones).noise(residuals.X)
        wary = replace(samples, weight=samples.weight * precision / precision.mean())

        def warily(fit: Candidate, rows: Dataset) -> Candidate:
            few = len(samples.X) <= _FEW_ROWS
            return waves.grown(self._trainer(rows), self.rng) if few else self._further(fit, rows)

        trainers = [self._trainer(samples.without(own)) for own in held]
        plain = [waves.grown(trainer, self.rng) for trainer in trainers]
        kinds = [plain, [*map(warily, plain, map(wary.without, held))]]
        bank = averaging.Bank(samples.X, np.sqrt(self._effects(plain, samples.X)[:, 0]), self.rng)
        fits = averaging.stacked([*kinds, [*map(bank.fitted, trainers, plain)]], held, samples)
        return averaging.averaged(warily(first, wary), fits, samples), fits


def _joined(parts: list[Solution], inputs: Units) -> Solution:
    models, spreads, noise_std, effects, n_iter, evidence = zip(*parts, strict=True)
    each = [spread for (spread,) in spreads], np.hstack(noise_std), np.hstack(effects)
    return Solution(assembly.joined(models, inputs), *each, max(n_iter), sum(evidence))

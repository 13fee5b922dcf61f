"""From raw samples of classes to a model of their logits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._support.validation import Array
from ..model import Model
from . import assembly, averaging, classes, layers, waves
from .calibration import Mix, best_mix
from .evidence import Candidate, Trainer
from .kernel import Kernel
from .likelihood import LOGIT_SCALE, Categorical
from .periodogram import NARROW, WIDE
from .samples import Dataset, Units
from .search import FOLDS, SEARCH_ROWS, Search

_BANK_ROWS, _KERNEL_ROWS = 20_000, 1500
_ALL_FOLDS, _FEWEST_FOLDS = 100_000, 2  # rows times functions, past which only some of the folds are fitted
_WORTH_WAVES = 1.0  # in log probability of the rows held out

Logits = Sequence[Candidate]
"""Functions whose outputs, side by side, are the classes'. Of two classes, the first may be left out as 0."""


class Solution(NamedTuple):
    """A model of the logits, and the inputs' effects (n, m) on each."""

    model: Model
    effects: Array
    n_iter: int
    evidence: float


class Classification(Search):
    """Each class has a function, trained on the odds of that class against the rest."""

    likelihood = Categorical()

    def best(self, raw: Dataset, shift: Array) -> Solution:
        """The calibrated model, with `shift` (m,) added to its logits."""
        solutions = [self._solve(raw, inputs, shift) for inputs in self._input_units(raw)]
        return max(solutions, key=lambda solution: solution.evidence)

    def _solve(self, raw: Dataset, inputs: Units, shift: Array) -> Solution:
        samples = classes.evenly_drawn(replace(raw, X=inputs.of(raw.X)), len(raw.X), self.rng)
        count = max(_ALL_FOLDS // (len(samples.X) * len(_trained(samples))), _FEWEST_FOLDS)
        held = classes.folds(samples, FOLDS)[:count]
        fits, mix = (self._mean_of_waves if self.design.allows_waves else self._layered)(samples, held)

        effects = np.hstack([self._effects([fit], self.rng.permutation(samples.X)) for fit in fits])
        offset = mix.offset + shift if effects.shape[1] > 1 else np.diff(mix.offset + shift)
        units = Units(offset, np.full(len(offset), LOGIT_SCALE * mix.shares.sum()))
        model = assembly.model_of(fits, samples.X, inputs, units)
        return Solution(model, effects, max(fit.n_iter for fit in fits), sum(fit.evidence for fit in fits))

    def _layered(self, samples: Dataset, held: Array) -> tuple[Logits, Mix]:
        """The networks that the user asked for, and their calibration."""
        subset = classes.evenly_drawn(samples, SEARCH_ROWS, self.rng)
        if self.design.network is not None and self.design.network.output_shape:
            fits = [layers.chosen(self.design, self._trainer(subset), self.rng)]
        else:
            fits = self._apart(subset, lambda trainer, _: layers.chosen(self.design, trainer, self.rng))
        fits = self._carried_on(fits, samples)
        folds = [[self._carried_on(fits, samples.without(own))] for own in held]
        # The folds go on from a fit that saw their rows, so they may call for caution but not for boldness.
        return fits, _mix(folds, held, samples, most=1)

    def _mean_of_waves(self, samples: Dataset, held: Array) -> tuple[Logits, Mix]:
        """The mean over the folds of several kinds of sums of waves, and its calibration."""
        parts = [samples.without(own) for own in held]
        lines, grown = zip(*map(self._grown, parts), strict=True)
        X = self.rng.permutation(samples.X)[:_BANK_ROWS]
        effects = np.hstack([self._effects(own, X) for own in zip(*grown, strict=True)]).mean(axis=1)
        bank = averaging.Bank(X, np.sqrt(effects), self.rng)
        kernel = Kernel.chosen(
            classes.evenly_drawn(samples, _KERNEL_ROWS, self.rng), np.sqrt(effects), self.rng
        )
        folds = [self._kinds(*own, bank, kernel) for own in zip(parts, lines, grown, strict=True)]

        # Where lines do as well alone, they take four qubits each and not a hundred.
        straight = [kinds[:1] for kinds in folds]
        mix, alone = _mix(folds, held, samples), _mix(straight, held, samples)
        if alone.loss < mix.loss + _WORTH_WAVES:
            folds, mix = straight, alone
        each = zip(*(fits for kinds in folds for fits in kinds), strict=True)
        means = [averaging.mean(own, np.tile(mix.shares, len(folds)), X.shape[1]) for own in each]
        return means, mix

    def _grown(self, samples: Dataset) -> tuple[Logits, Logits]:
        """Lines, and sums of waves that grow from them. Several classes share the time for finding waves."""
        subset = classes.evenly_drawn(samples, SEARCH_ROWS, self.rng)
        lines = self._apart(subset, lambda trainer, _: waves.line(trainer))
        breadth = WIDE if len(lines) == 1 else NARROW
        grown = self._apart(
            subset, lambda trainer, i: waves.Grower(trainer, self.rng, breadth).grown(lines[i])
        )
        if len(samples.X) > SEARCH_ROWS:
            return self._carried_on(lines, samples), self._carried_on(grown, samples)
        return lines, grown

    def _kinds(
        self, samples: Dataset, lines: Logits, grown: Logits, bank: averaging.Bank, kernel: Kernel
    ) -> list[Logits]:
        """Four kinds: the lines, the grown waves, the kernel, and the bank, which adds to the lines."""
        subset = classes.evenly_drawn(samples, _BANK_ROWS, self.rng)
        if len(lines) > 1:
            lines = self._in_turn(subset, lambda trainer, _: waves.line(trainer), lines)
            lines = self._carried_on(lines, samples)
        banks = self._in_turn(subset, lambda trainer, i: bank.fitted(trainer, grown[i]), lines)
        return [lines, grown, kernel.fitted(subset, grown[0]), banks]

    def _apart(self, samples: Dataset, learn: Callable[[Trainer, int], Candidate]) -> list[Candidate]:
        """Each class's function, beside others that know only how common their classes are."""
        rates = classes.base_rates(samples) - samples.offset
        problems = (classes.against_the_rest(samples, own, rates) for own in _trained(samples))
        return [learn(self._trainer(problem), index) for index, problem in enumerate(problems)]

    def _in_turn(
        self, samples: Dataset, learn: Callable[[Trainer, int], Candidate], fits: Logits
    ) -> list[Candidate]:
        """Each class's function anew, beside the latest of the others. Repeated, it fits the softmax."""
        outputs, fits = _outputs(fits, samples.X), list(fits)
        for index, own in enumerate(_trained(samples)):
            fits[index] = learn(self._trainer(classes.against_the_rest(samples, own, outputs)), index)
            outputs[:, [own]] = fits[index].predict(samples.X)
        return fits

    def _carried_on(self, fits: Logits, samples: Dataset) -> list[Candidate]:
        if fits[0].predict(samples.X[:1]).size > 1:
            return [self._further(fits[0], samples)]
        return self._in_turn(
            samples, lambda trainer, index: self._further(fits[index], trainer.samples), fits
        )


def _trained(samples: Dataset) -> range:
    """The classes that have a function. Of two, the second has the log odds."""
    return range(int(samples.y.shape[1] == 2), samples.y.shape[1])


def _outputs(fits: Logits, X: Array) -> Array:
    outputs = np.hstack([fit.predict(X) for fit in fits])
    return outputs if outputs.shape[1] > 1 else np.hstack([np.zeros_like(outputs), outputs])


def _mix(folds: Sequence[Sequence[Logits]], held: Array, samples: Dataset, most: float = np.inf) -> Mix:
    """The best mix of the kinds, from each fold's fits of each kind on the rows that it held out."""
    outputs = [
        [_outputs(fits, samples.X[own > 0]) for fits in kinds] for kinds, own in zip(folds, held, strict=True)
    ]
    rows, base = np.nonzero(held)[1], LOGIT_SCALE * classes.base_rates(samples)
    weight = samples.weight[rows] * held[held > 0]
    return best_mix(LOGIT_SCALE * np.concatenate(outputs, axis=1), base, samples.y[rows], weight, most)

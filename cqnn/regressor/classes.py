"""Samples whose targets are classes: y has a column for each, with a 1 for the row's own."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from .._support.validation import Array
from .likelihood import LOGIT_SCALE
from .samples import Dataset

_LEAST_COUNT = 1e-3  # of a class, so that one with no weight still has a logit


def base_rates(samples: Dataset) -> Array:
    """The outputs (m,) that give the classes their shares of the weight. The first is 0."""
    logits = np.log(np.maximum(samples.weight @ samples.y, _LEAST_COUNT))
    return np.asarray((logits - logits[0]) / LOGIT_SCALE)


def evenly_drawn(samples: Dataset, most: int, rng: np.random.Generator) -> Dataset:
    """At most so many rows, class by class, with as many of a rare class as of a common one if it can.

    Their offset makes up for that, so a function that fits them has the odds of all the samples.
    """
    shuffled = rng.permutation(len(samples.X))
    turn = np.sum(samples.y[shuffled].cumsum(axis=0) * samples.y[shuffled], axis=1)
    rows = shuffled[np.argsort(turn, kind="stable")[:most]]
    drawn = samples.where(rows[np.argsort(samples.y[rows].argmax(axis=1), kind="stable")])
    return replace(drawn, offset=drawn.offset + base_rates(drawn) - base_rates(samples))


def folds(samples: Dataset, count: int) -> Array:
    """As `Dataset.folds`, but none takes all of a class. Rows that come class by class are spread evenly."""
    held = samples.folds(count)
    return np.asarray(held * (((1 - held) @ samples.y > 0) @ samples.y.T))


def against_the_rest(samples: Dataset, own: int, outputs: Array) -> Dataset:
    """Whether each row is of one class, with an offset for what the others' `outputs` (K, m) take from it."""
    rivals = logsumexp(LOGIT_SCALE * np.delete(outputs + samples.offset, own, axis=1), axis=1, keepdims=True)
    alone = samples.output(own)
    return replace(alone, offset=alone.offset - rivals / LOGIT_SCALE)

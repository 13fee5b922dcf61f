"""One fit of a study, as a worker runs it."""

import pickle
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..network import QNN
from ..training import fit
from ..validation import Array
from .seeds import params_by_name

Record = dict[str, Any]


class Samples(NamedTuple):
    """A teacher's outputs on the training inputs, and on fresh ones."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array


class Place(NamedTuple):
    """Where a fit stands in its study."""

    teacher: str
    draw: int
    student: str
    restart: int

    @classmethod
    def of(cls, record: Record) -> "Place":
        return cls(*(record[field] for field in cls._fields))


class Outcome(NamedTuple):
    """What came of a fit."""

    loss: float
    test_loss: float
    n_iter: int
    stop_reason: str
    seconds: float
    seed: int
    params: list[float]


FIELDS = (*Place._fields, *Outcome._fields)

# A worker that gets the same student again reuses its compiled plan.
_unpickled = lru_cache(maxsize=64)(pickle.loads)


def train(place: Place, student: bytes, samples: Samples, seed: int, options: Mapping[str, Any]) -> Record:
    """Train the pickled student from the start that `seed` gives. The record has `FIELDS`."""
    net: QNN = _unpickled(student)
    began = time.perf_counter()
    result = fit(net, samples.X, samples.y, init=params_by_name(net, seed), progress=False, **options)
    seconds = time.perf_counter() - began
    test_loss = float(np.mean((net.predict(result.params, samples.X_test) - samples.y_test) ** 2))
    params = result.params.tolist()
    outcome = Outcome(result.loss, test_loss, result.n_iter, result.stop_reason, seconds, seed, params)
    return place._asdict() | outcome._asdict()

"""One fit of a study, as a worker runs it."""

import pickle
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..engines import EngineLike
from ..engines.qsim import QsimEngine
from ..network import QNN
from ..training import fit
from ..validation import Array
from .seeds import derive, params_by_name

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


# A worker that gets the same student again reuses its compiled plan.
_unpickled = lru_cache(maxsize=64)(pickle.loads)


def train(
    place: Place, student: bytes, samples: Samples, seed: int, options: Mapping[str, Any], engine: EngineLike
) -> Record:
    """Train the pickled student from the start that `seed` gives."""
    net: QNN = _unpickled(student)
    if isinstance(engine, QsimEngine):  # Its shots must not depend on the fits that came before.
        engine = QsimEngine(engine.shots, derive(seed, *place), engine.noise, engine.trajectories)
    start, began = params_by_name(net, seed), time.perf_counter()
    result = fit(net, samples.X, samples.y, init=start, engine=engine, progress=False, **options)
    seconds = time.perf_counter() - began
    errors = net.predict(result.params, samples.X_test, engine) - samples.y_test
    return place._asdict() | {
        "loss": result.loss,
        "test_loss": float(np.mean(errors**2)),
        "n_iter": result.n_iter,
        "stop_reason": result.stop_reason,
        "seconds": seconds,
        "seed": seed,
        "params": result.params.tolist(),
    }

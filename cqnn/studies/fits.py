"""A study's fits, as a worker runs them."""

import pickle
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._support.cores import Cores
from .._support.validation import Array
from ..engines import Engine, EngineLike, resolve
from ..network import QNN
from ..training.batching import batches
from ..training.losses import Squared
from ..training.method import Method
from ..training.objective import Objective
from .engines import for_fit
from .seeds import derive, params_by_name

FitRecord = dict[str, Any]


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
    def of(cls, record: FitRecord) -> "Place":
        return cls(*(record[field] for field in cls._fields))

    def seed(self, study_seed: int) -> int:
        """For this fit's start, which every student and teacher share."""
        return derive(study_seed, "start", self.draw, self.restart)


# A worker that gets the same student again reuses its compiled plan.
_unpickled = lru_cache(maxsize=64)(pickle.loads)


def train(
    places: Sequence[Place],
    student: bytes,
    draws: Mapping[int, Samples],
    seed: int,
    method: Method,
    engine: EngineLike,
) -> list[FitRecord]:
    """Train the pickled student at these places, as many at once as fit. Only a GPU takes several draws."""
    net: QNN = _unpickled(student)
    first = places[0]
    samples = draws[first.draw]
    with for_fit(resolve(engine), derive(first.seed(seed), *first)) as runner:
        size = method.batch_size(runner, net.n_params, samples.y.size, sum(array.size for array in samples))
        trained = (_together(batch, net, draws, seed, method, runner) for batch in batches(places, size))
        return [record for records in trained for record in records]


def _together(
    places: Sequence[Place], net: QNN, draws: Mapping[int, Samples], seed: int, method: Method, engine: Engine
) -> Iterator[FitRecord]:
    own = [draws[place.draw] for place in places]
    X, y, X_test, y_test = own[0] if own[0] is own[-1] else map(np.stack, zip(*own, strict=True))
    starts = np.array([params_by_name(net, place.seed(seed)) for place in places])
    began = time.perf_counter()
    with Cores():
        rows, targets = engine.resident(X), engine.resident(y.reshape(*X.shape[:-1], -1))
        runs = method.run(Objective(engine, net.program, rows, targets, Squared()), starts)
    seconds = (time.perf_counter() - began) / len(places)
    if bad := [run.loss for run in runs if not np.isfinite(run.loss)]:
        raise ValueError(f"loss must be finite at the start; got {bad[0]} for teacher {places[0].teacher!r}")
    predictions = engine.predict(net.program, np.array([run.params for run in runs]), X_test)
    errors = predictions - y_test.reshape(*X_test.shape[:-1], -1)
    for place, run, error in zip(places, runs, errors, strict=True):
        yield place._asdict() | {
            "loss": run.loss,
            "test_loss": float(np.mean(error**2)),
            "n_iter": run.n_iter,
            "stop_reason": run.stop_reason,
            "seconds": seconds,
            "seed": place.seed(seed),
            "params": run.params.tolist(),
        }

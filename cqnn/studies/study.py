"""The paper's teacher–student benchmark, for any students and teachers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import cached_property, partial
from itertools import chain, product
from math import prod
from operator import attrgetter
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd
from numpy.typing import ArrayLike

from .. import __version__
from .._support import validation as check
from .._support.files import PathLike
from .._support.progress import progress_bar
from .._support.validation import Array
from ..engines import EngineLike, resolve
from ..engines.native import NativeEngine
from ..engines.qsim.engine import QsimEngine
from ..model import Model
from ..network import QNN
from ..training import fit
from ..training.batching import batches
from ..training.method import OPTIMIZERS, Method
from . import engines, tables
from . import teachers as teaching
from .fits import FitRecord, Place, Samples, train
from .folder import FITS, MANIFEST, StudyFolder, stored_setting, tie_folder
from .names import named
from .seeds import derive
from .workers import run_locally, run_on_cluster

MAX_FITS = 10**6
MAX_SAMPLE_VALUES = 10**9
_DEVICE_BATCH = 1024  # fits; enough to fill a GPU, and few enough to lose when a run is stopped


class Study:
    """Every student learns M draws of every teacher, R times each. `run` does the work.

    Parameters
    ----------
    students
        A network, a list of them, or a dict from names to networks. All have the same inputs and outputs.
    teachers
        Likewise; each is a `QNN`, a `Model`, a fitted regressor, or a function from rows (K, n) to targets.
    draws
        The paper's M. Each draw has its own inputs, and its own parameters for a teacher that is a `QNN`.
    restarts
        The paper's R. In one restart, students start from the same values for parameters of the same name.
    n_samples, n_test
        The paper's K, and the number of fresh points for `test_loss` (by default, K again).
    bounds
        (low, high) for the uniform inputs, or one such pair per input.
    rescale
        Whether to map each draw's training targets onto [0, 1].
    optimizer, max_iter, learning_rate, engine
        As in `cqnn.fit`. The engine runs the students; teachers stay on the native one.
    seed
        Decides every number in the results but the times, simulated shots included. A fit does not depend on
        what else is in the study.

    Examples
    --------
    >>> import cqnn
    >>> study = cqnn.studies.Study(cqnn.QNN(2, 1), cqnn.QNN(1, 1), draws=2, restarts=3, n_samples=20)
    >>> results = study.run()
    >>> len(results)
    6
    >>> study.model(results.iloc[0]).predict(study.samples().X_test).shape
    (20,)
    """

    def __init__(
        self,
        students: QNN | Iterable[QNN] | Mapping[str, QNN],
        teachers: Any,
        *,
        draws: int = 5,
        restarts: int = 5,
        n_samples: int = 400,
        n_test: int | None = None,
        bounds: ArrayLike = (0.0, 1.0),
        rescale: bool = False,
        optimizer: str = "lm",
        max_iter: int | None = None,
        learning_rate: float | None = None,
        engine: EngineLike = "native",
        seed: int = 0,
    ) -> None:
        self.students: dict[str, QNN] = named("students", students)
        self.teachers = named("teachers", teachers)
        self._n_inputs, self._output_shape = _common_shape(self.students)
        self.draws, self.restarts = check.integer("draws", draws), check.integer("restarts", restarts)
        if self.n_fits > MAX_FITS:
            raise ValueError(f"a study may have {MAX_FITS:,} fits; got {self.n_fits:,}")
        self.n_samples = check.integer("n_samples", n_samples)
        self.n_test = self.n_samples if n_test is None else check.integer("n_test", n_test)
        n_rows = len(self.teachers) * self.draws * (self.n_samples + self.n_test)
        if (size := n_rows * (self._n_inputs + prod(self._output_shape))) > MAX_SAMPLE_VALUES:
            raise ValueError(
                f"draws, n_samples and n_test may ask for {MAX_SAMPLE_VALUES:,} values; got {size:,}"
            )
        self.bounds = teaching.input_ranges(bounds, self._n_inputs)
        self.rescale = check.flag("rescale", rescale)
        self.seed = check.integer("seed", seed, minimum=0)
        self._options: dict[str, Any] = {
            "optimizer": check.option("optimizer", optimizer, OPTIMIZERS),
            "max_iter": None if max_iter is None else check.integer("max_iter", max_iter, minimum=0),
            "learning_rate": None if learning_rate is None else check.number("learning_rate", learning_rate),
        }
        # These stay names, since a cluster's workers may have other processors or GPUs than this machine.
        self.engine = engine if engine in ("native", "cuda") else resolve(engine)
        self._samples = {key: self._sample(*key) for key in product(self.teachers, range(self.draws))}
        # What `fit` refuses is refused now, before a folder is tied to these settings.
        X, y, *_ = self.samples()
        for net in self.students.values():
            fit(net, X, y, optimizer, restarts=1, max_iter=0, learning_rate=learning_rate, progress=False)

    @property
    def n_fits(self) -> int:
        """The number of fits, and so of rows in the results."""
        return len(self.teachers) * self.draws * len(self.students) * self.restarts

    def target(self, teacher: str | None = None, draw: int = 0) -> Callable[[Array], Array]:
        """The function that students learn in one draw of a teacher, by default the first.

        Returns
        -------
        callable
            From rows (K, n) to targets (K[, m]).
        """
        teacher, draw = self._key(teacher, draw)
        unchecked = teaching.drawn(self.teachers[teacher], self._n_inputs, self.seed, draw)
        function = teaching.checked(teacher, unchecked, self._output_shape)
        return teaching.rescaled(function, self._inputs(draw)[0]) if self.rescale else function

    def samples(self, teacher: str | None = None, draw: int = 0) -> Samples:
        """The data of one draw of a teacher, by default the first.

        Returns
        -------
        Samples
            `X` (n_samples, n), `y` (n_samples[, m]), `X_test` (n_test, n) and `y_test` (n_test[, m]).
        """
        return Samples(*(array.copy() for array in self._samples[self._key(teacher, draw)]))

    def model(self, row: Any) -> Model:
        """The trained student in one row of the results.

        Returns
        -------
        Model
        """
        return Model(self.students[check.option("row.student", row.student, self.students)], row.params)

    def run(
        self,
        folder: PathLike | None = None,
        *,
        workers: int | None = None,
        scheduler: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Do the fits, and return a table with one row for each.

        Parameters
        ----------
        folder
            Where to store each fit as it ends. Fits that are already there are not done again.
        workers
            The number of local processes. By default there is one per core, if the study is long enough and
            its engine is "native" or "qsim".
        scheduler
            A Dask scheduler's address, a cluster or a client, to use instead of local processes.
        progress
            Whether to show a progress bar. By default a terminal gets one.

        Returns
        -------
        pandas.DataFrame
            Each fit's teacher, draw, student and restart, its `loss`, `test_loss` and `params`, how it
            ended, and the columns of `describe`, with N_h and Γ missing where counting takes over a second.
            A fit started at `params_by_name(net, seed)`.

        Notes
        -----
        A folder compares engines by their options, calibration and noise model, and counts "native" and
        "cuda" as one. A noise model or engine of your own counts with its attributes and code, so leave
        anything that changes as it runs out of its `__getstate__`. A study on a GPU or an `IBMEngine` stays
        in this process, and all its fits share that engine's budget.
        """
        workers = None if workers is None else check.integer("workers", workers)
        if workers and scheduler is not None:
            raise ValueError(f"workers must be left out with a scheduler, which has its own; got {workers}")
        if scheduler is not None or (workers or 1) > 1:
            cloudpickle.dumps(self.engine)  # An engine that cannot travel says why, and a pool would not.
        on_cores = self.engine == "native" or isinstance(self.engine, NativeEngine | QsimEngine)
        if workers is None and not on_cores:
            workers = 1  # A GPU or a device serves one process best.
        files = None if folder is None else self._open(Path(folder))
        facts = self._facts if files is None else files.students
        records = {} if files is None else files.read()
        grid = product(self.teachers, range(self.draws), self.students, range(self.restarts))
        places = list(map(Place._make, grid))
        # A GPU's rounding depends on the batch, so one that is partly stored is done again whole.
        if missing := [batch for batch in self._batches(places) if not records.keys() >= set(batch)]:
            jobs = self._jobs(missing)
            local = scheduler is None
            results = run_locally(jobs, len(missing), workers) if local else run_on_cluster(jobs, scheduler)
            with (
                closing(results),
                progress_bar(len(places), progress, initial=len(records), unit="fit") as bar,
            ):
                for record in chain.from_iterable(results):
                    if Place.of(record) in records:
                        continue
                    records[Place.of(record)] = record
                    if files is not None:
                        files.add(record)
                    bar.update()
        return tables.table([records[place] for place in places], facts, self._options["optimizer"])

    @cached_property
    def _facts(self) -> dict[str, Any]:
        """Counting a large student's harmonics takes seconds."""
        return {name: tables.facts(net) for name, net in self.students.items()}

    def _key(self, teacher: str | None, draw: int) -> tuple[str, int]:
        if check.integer("draw", draw, minimum=0) >= self.draws:
            raise ValueError(f"draw must be below draws={self.draws}; got {draw}")
        name = next(iter(self.teachers)) if teacher is None else teacher
        return check.option("teacher", name, self.teachers), int(draw)

    def _inputs(self, draw: int) -> list[Array]:
        counts = {"inputs": self.n_samples, "test inputs": self.n_test}
        return [teaching.inputs(self.bounds, n, derive(self.seed, kind, draw)) for kind, n in counts.items()]

    def _sample(self, teacher: str, draw: int) -> Samples:
        target, (X, X_test) = self.target(teacher, draw), self._inputs(draw)
        return Samples(X, target(X), X_test, target(X_test))

    def _batches(self, places: Iterable[Place]) -> Iterator[list[Place]]:
        """The fits of each job: one, or on a GPU all of a student's draws and restarts for one teacher."""
        if self.engine == "cuda" if isinstance(self.engine, str) else self.engine.on_device:
            return batches(places, _DEVICE_BATCH, attrgetter("teacher", "student"))
        return ([place] for place in places)

    def _jobs(self, missing: Iterable[list[Place]]) -> Iterator[Callable[[], list[FitRecord]]]:
        # Unlike pickle, cloudpickle can send gates and qubits whose classes a script or a notebook defines.
        students = {name: cloudpickle.dumps(net) for name, net in self.students.items()}
        method = Method(**self._options)
        for batch in missing:
            draws = {place.draw: self._samples[place.teacher, place.draw] for place in batch}
            yield partial(train, batch, students[batch[0].student], draws, self.seed, method, self.engine)

    def _open(self, folder: Path) -> StudyFolder:
        counts = ("seed", "draws", "restarts", "n_samples", "n_test", "rescale")
        settings = {
            **{name: getattr(self, name) for name in counts},
            **self._options,
            "engine": engines.setting(self.engine, stored_setting(folder / MANIFEST, "engine")),
            "bounds": self.bounds.tolist(),
            "student": {name: engines.student(self.engine, net) for name, net in self.students.items()},
            # A function has no stored form, so every teacher is known by the samples that it gives.
            "teacher": {
                name: [teaching.signature(self._samples[name, draw]) for draw in range(self.draws)]
                for name in self.teachers
            },
        }
        tie_folder(
            folder / MANIFEST, settings, [FITS], lambda: {"cqnn": __version__, "students": self._facts}
        )
        return StudyFolder(folder)

    def __repr__(self) -> str:
        sizes = (self.n_fits, len(self.teachers), self.draws, len(self.students), self.restarts)
        return "<Study of {:,} fits: teachers {} × draws {} × students {} × restarts {}>".format(*sizes)


def _common_shape(students: Mapping[str, Any]) -> tuple[int, tuple[int, ...]]:
    for name, net in students.items():
        if not isinstance(net, QNN):
            raise TypeError(f"students must be cqnn.QNN networks; got {type(net).__name__} for {name!r}")
    shapes = {(net.n_inputs, net.output_shape): name for name, net in students.items()}
    if len(shapes) > 1:
        listed = "; ".join(
            f"{name} has {n} inputs and output shape {out}" for (n, out), name in shapes.items()
        )
        raise ValueError(f"students must agree on their inputs and outputs; {listed}")
    return next(iter(shapes))

"""A study's results as tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .. import fourier
from .._support.files import PathLike
from ..fourier.counting import n_circuit_params, quick_count
from ..fourier.factors import check_unrelated
from ..fourier.sweep import sweep_of
from ..model import as_network
from ..network import QNN
from .fits import FitRecord
from .folder import StudyFolder
from .measures import chosen, columns
from .names import family, named

_STUDENT = ["family", "n_layers", "n_qubits", "n_params", "n_harmonics", "gamma"]
_COLUMNS = [
    *("teacher", "draw", "student", "restart", "optimizer", "loss", "test_loss"),
    *_STUDENT,
    *("n_iter", "stop_reason", "seconds", "seed", "params"),
]
_GROUP = ["teacher", "student", "optimizer"]


def _count_if_quick(net: QNN) -> int | None:
    if net.program.is_noisy:
        return None
    sweep = sweep_of(net.program)
    check_unrelated(net.program)
    return quick_count(sweep, sweep.generic_frequencies)


def facts(net: QNN, counter: Callable[[QNN], int | None] = _count_if_quick) -> dict[str, Any]:
    """A network's size as plain JSON. N_h and Γ are text, as they outgrow JSON's numbers."""
    count = harmonics = gamma = None
    with suppress(ValueError):  # It has no finite series, or one too costly to count.
        count = counter(net)
    if count is not None:
        harmonics = str(Decimal(count))
        if n_gate_params := n_circuit_params(net.program):
            gamma = format(fourier.Ratio(count, n_gate_params), ".20g")
    return {
        "family": family(net),
        "n_layers": net.architecture and net.architecture.n_layers,
        "n_qubits": net.n_qubits,
        "n_params": net.n_params,
        "n_harmonics": harmonics,
        "gamma": gamma,
    }


def describe(
    networks: Iterable[QNN] | Mapping[str, QNN],
    measures: str | Iterable[str] = (),
    *,
    x: ArrayLike | None = None,
    X: ArrayLike | None = None,
    seed: Any = 0,
) -> pd.DataFrame:
    """One row per network, with the columns that a study gives its students: sizes, N_h and Γ.

    Unlike a study, it waits as long for N_h as `fourier.count` does.

    Parameters
    ----------
    measures
        More columns: "all", or some of "expressibility", "entangling_capability", "gradient_variance" (its
        mean over the parameters), "effective_dimension", "lie_dimension" and "fourier_correlation". One that
        refuses a network is NaN there.
    x, X
        The one input at which the first three are taken, and the data set for the effective dimension.

    Returns
    -------
    pandas.DataFrame
        Its columns are student, family, n_layers, n_qubits, n_params, n_harmonics and gamma; then each
        measure, with its standard error in a column such as expressibility_stderr.

    Examples
    --------
    >>> import cqnn
    >>> cqnn.studies.describe([cqnn.QNN(1, 1), cqnn.QNN(2, 2)]).n_params.tolist()
    [3, 12]
    >>> cqnn.studies.describe([cqnn.QNN(1, 1), cqnn.QNN(2, 2)], "all", x=0.5).lie_dimension.tolist()
    [3.0, 15.0]
    """
    nets = {name: as_network(net) for name, net in named("networks", networks).items()}
    names = chosen(measures, X)
    measured = pd.DataFrame([columns(net, names, x, X, seed) for net in nets.values()])
    return _students({name: facts(net, fourier.count) for name, net in nets.items()}).join(measured)


def _students(all_facts: Mapping[str, Mapping[str, Any]]) -> pd.DataFrame:
    students = pd.DataFrame([{"student": name, **row} for name, row in all_facts.items()])
    counts = [row["n_harmonics"] and int(Decimal(row["n_harmonics"])) for row in all_facts.values()]
    return students.assign(
        n_layers=students.n_layers.astype("Int64"),
        n_harmonics=pd.Series(counts, dtype=object),
        gamma=[float(row["gamma"] or "nan") for row in all_facts.values()],
    )


def table(records: Sequence[FitRecord], students: Mapping[str, Any], optimizer: str) -> pd.DataFrame:
    """One row per record, joined with its student's `facts`."""
    if not records:
        return pd.DataFrame(columns=_COLUMNS)
    fits = pd.DataFrame([{**record, "params": np.array(record["params"])} for record in records])
    return fits.assign(optimizer=optimizer).merge(_students(students), how="left", on="student")[_COLUMNS]


def read(folder: PathLike) -> pd.DataFrame:
    """The fits that a study's folder holds so far, as `Study.run` would list them.

    Returns
    -------
    pandas.DataFrame
        One row for each finished fit.

    Examples
    --------
    >>> import cqnn
    >>> study = cqnn.studies.Study(cqnn.QNN(2, 1), cqnn.QNN(1, 1), draws=2, restarts=3, n_samples=20)
    >>> results = study.run("my-study")
    >>> cqnn.studies.read("my-study").loss.equals(results.loss)
    True
    """
    stored = StudyFolder(Path(folder))
    teachers, students = list(stored.settings["teacher"]), list(stored.students)
    records = stored.read()
    places = sorted(
        records, key=lambda p: (teachers.index(p.teacher), p.draw, students.index(p.student), p.restart)
    )
    return table([records[place] for place in places], stored.students, stored.settings["optimizer"])


def best_restarts(results: pd.DataFrame) -> pd.DataFrame:
    """For each student and draw of a teacher, the row with the lowest training loss.

    Returns
    -------
    pandas.DataFrame
        Those rows of `results`, with all their columns.

    Examples
    --------
    >>> import cqnn
    >>> study = cqnn.studies.Study(cqnn.QNN(2, 1), cqnn.QNN(1, 1), draws=2, restarts=3, n_samples=20)
    >>> cqnn.studies.best_restarts(study.run()).draw.tolist()
    [0, 1]
    """
    if not isinstance(results, pd.DataFrame):
        raise TypeError(f"results must be a study's table; got {type(results).__name__}")
    if missing := [name for name in _COLUMNS if name not in results and name != "params"]:
        raise ValueError(f"results must be a study's table; got one without {', '.join(missing)}")
    fits = results.reset_index(drop=True)
    if (repeated := fits.duplicated([*_GROUP, "draw", "restart"])).any():
        raise ValueError(
            "results must hold each fit once, so summarise studies with other settings one by one; got "
            f"{dict(fits.loc[repeated.idxmax(), _GROUP])} with the same draw and restart twice"
        )
    return fits.loc[fits.groupby([*_GROUP, "draw"], sort=False).loss.idxmin()]


def summarize(results: pd.DataFrame) -> pd.DataFrame:
    """One row per teacher, student and optimiser: statistics over the draws of each draw's best restart.

    As in the paper, the standard deviation divides by M. The restart is chosen by its training loss.

    Returns
    -------
    pandas.DataFrame
        The student's sizes, the number of `draws`, the total `seconds`, and the mean, std, median, min and
        max of both losses, in columns such as `loss_mean` and `test_loss_max`.

    Examples
    --------
    >>> import cqnn
    >>> study = cqnn.studies.Study(cqnn.QNN(2, 1), cqnn.QNN(1, 1), draws=2, restarts=3, n_samples=20)
    >>> summary = cqnn.studies.summarize(study.run())
    >>> summary[["teacher", "student", "draws"]].values.tolist()
    [['A1(1,1)', 'A1(2,1)', 2]]
    """
    groups = best_restarts(results).groupby(_GROUP, sort=False)
    summary = groups.head(1).set_index(_GROUP)[_STUDENT].assign(draws=groups.size())
    for loss in ("loss", "test_loss"):
        losses = groups[loss]
        statistics = {"mean": losses.mean(), "std": losses.std(ddof=0)}
        statistics |= {"median": losses.median(), "min": losses.min(), "max": losses.max()}
        summary = summary.assign(**{f"{loss}_{name}": values for name, values in statistics.items()})
    return summary.assign(seconds=results.groupby(_GROUP).seconds.sum()).reset_index()

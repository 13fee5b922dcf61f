"""Fit real data beside ridge regression, then show what entanglement gains."""

import argparse
import time
from pathlib import Path
from typing import Any

from .outputs import check_output, check_plot, write_plot

N_FOLDS = 5
OPTIMIZERS = {"adam": "Adam, for the paper's gradient descent", "lm": "Levenberg–Marquardt"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        default="cqnn-demo",
        metavar="DIR",
        help="for the plot and the circuit (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from .. import __version__
    from .._support import kernels, threads

    out = Path(args.out)
    out.mkdir(parents=True, exist_ok=True)
    plot, circuit = out / "students.png", out / "student.qasm"
    check_plot("--out", str(plot))
    check_output("--out", str(circuit), "circuit in OpenQASM")
    print(f"cqnn {__version__}, native engine, {kernels.chosen()} kernel, threads: {threads.get_threads()}\n")
    _real_data()
    _entanglement(plot, circuit)


def _real_data() -> None:
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from ..regressor import QNNRegressor

    X, y = load_diabetes(return_X_y=True, scaled=False)
    folds = KFold(N_FOLDS, shuffle=True, random_state=0)
    models = {
        "QNNRegressor": QNNRegressor(random_state=0),
        "ridge regression": make_pipeline(StandardScaler(), RidgeCV()),
    }
    print(f"Diabetes ({len(X)} rows, {X.shape[1]} features): default settings, the same {N_FOLDS} folds")
    for name, model in models.items():
        began = time.perf_counter()
        score = cross_val_score(model, X, y, cv=folds, error_score="raise").mean()
        print(f"  {name:<18}R² {score:.3f}   {time.perf_counter() - began:.2f} s", flush=True)


def _entanglement(plot: Path, circuit: Path) -> None:
    from .._support.files import write_atomically
    from ..export import to_qasm
    from ..network import QNN
    from ..studies import Study, best_restarts

    plain, entangled = QNN(8, 4, 2, entangle="none"), QNN(8, 4, 2, entangle="all")
    print("\nOne A1(8,4) teacher, and students without (A0) and with (A1) entanglement", flush=True)
    students = {}
    for optimizer, title in OPTIMIZERS.items():
        study = Study([plain, entangled], entangled, draws=1, optimizer=optimizer)
        fits = study.run(workers=1)
        print(f"  {title}: {len(fits)} fits in {fits.seconds.sum():.2f} s")
        for row in best_restarts(fits).itertuples():
            sizes = f"{row.n_params} parameters {row.n_harmonics:>20,} harmonics"
            print(
                f"    {row.student}   {sizes}   loss {row.loss:.1e}   held out {row.test_loss:.1e}",
                flush=True,
            )
            students[optimizer, row.student] = study.model(row)

    by_adam = {name: students["adam", name] for name in study.students}
    _draw(study.target(), by_adam, plot)
    write_atomically(circuit, to_qasm(by_adam["A1(8,4)"], x=[0.5, 0.5]))
    print(f"\nAdam's students are drawn in {plot}; its A1 at x = (0.5, 0.5) is {circuit}")


def _draw(target: Any, students: dict[str, Any], path: Path) -> None:
    """The teacher, and each student's error on one colour scale."""
    from matplotlib.colors import CenteredNorm
    from matplotlib.figure import Figure

    from .. import plots

    figure = Figure(figsize=(11, 3.2), layout="constrained")
    first, *others = figure.subplots(1, 1 + len(students))
    plots.prediction_map(target, ax=first).set_title("teacher")
    scale = CenteredNorm()
    for ax, (name, student) in zip(others, students.items(), strict=True):
        plots.residual_map(student, target, ax=ax, norm=scale).set_title(f"error of student {name}")
    write_plot(figure, path)

"""Fit real data beside ridge regression, then show what entanglement gains."""

import argparse
import time
from pathlib import Path

import cqnn

from .outputs import check_output, check_plot, panels, write_output

N_FOLDS = 5
OPTIMIZERS = {"adam": "Adam, for the paper's gradient descent", "lm": "Levenberg–Marquardt"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", default="cqnn-demo", metavar="DIR", help="for the plot and circuit (default: %(default)s)")


def run(args: argparse.Namespace) -> None:
    from .._support import kernels

    out = Path(args.out)
    out.mkdir(parents=True, exist_ok=True)
    plot, circuit = out / "students.png", out / "student.qasm"
    check_plot("--out", str(plot))
    check_output("--out", str(circuit), "circuit in OpenQASM")
    engine = f"native engine, {kernels.chosen()} kernel, threads: {cqnn.get_threads()}"
    print(f"cqnn {cqnn.__version__}, {engine}\n")
    _real_data()
    _entanglement(plot, circuit)


def _real_data() -> None:
    from sklearn.datasets import load_diabetes
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import KFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y = load_diabetes(return_X_y=True, scaled=False)
    folds = KFold(N_FOLDS, shuffle=True, random_state=0)
    models = {
        "QNNRegressor": cqnn.QNNRegressor(random_state=0),
        "ridge regression": make_pipeline(StandardScaler(), RidgeCV()),
    }
    print(f"Diabetes ({len(X)} rows, {X.shape[1]} features): default settings, the same {N_FOLDS} folds")
    for name, model in models.items():
        began = time.perf_counter()
        score = cross_val_score(model, X, y, cv=folds, error_score="raise").mean()
        print(f"  {name:<18}R² {score:.3f}   {time.perf_counter() - began:.2f} s", flush=True)


def _entanglement(plot: Path, circuit: Path) -> None:
    from matplotlib.colors import CenteredNorm

    plain, entangled = cqnn.QNN(8, 4, 2, entangle="none"), cqnn.QNN(8, 4, 2, entangle="all")
    print("\nOne A1(8,4) teacher, and students without (A0) and with (A1) entanglement", flush=True)
    students = {}
    for optimizer, title in OPTIMIZERS.items():
        study = cqnn.studies.Study([plain, entangled], entangled, draws=1, optimizer=optimizer)
        fits = study.run(workers=1)
        print(f"  {title}: {len(fits)} fits in {fits.seconds.sum():.2f} s")
        for row in cqnn.studies.best_restarts(fits).itertuples():
            sizes = f"{row.n_params} parameters {row.n_harmonics:>20,} harmonics"
            losses = f"loss {row.loss:.1e}   held out {row.test_loss:.1e}"
            print(f"    {row.student}   {sizes}   {losses}", flush=True)
            students[optimizer, row.student] = study.model(row)

    by_adam = {name: students["adam", name] for name in study.students}
    with panels(plot, 1, 1 + len(by_adam), (11 / 3, 3.2)) as (first, *others):
        cqnn.plots.prediction_map(target := study.target(), ax=first).set_title("teacher")
        scale = CenteredNorm()  # one for all the students
        for ax, (name, student) in zip(others, by_adam.items(), strict=True):
            cqnn.plots.residual_map(student, target, ax=ax, norm=scale).set_title(f"error of student {name}")
    write_output(circuit, [cqnn.to_qasm(by_adam["A1(8,4)"], x=[0.5, 0.5]).encode()])
    print(f"\nAdam's students are drawn in {plot}; its A1 at x = (0.5, 0.5) is {circuit}")

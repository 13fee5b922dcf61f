"""Fit real data beside ridge regression, then show what entanglement gains."""

import argparse
import io
import time
from pathlib import Path
from typing import Any

N_FOLDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        default="cqnn-demo",
        metavar="DIR",
        help="for the plot and the circuit (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from .. import __version__, kernels, threads

    out = Path(args.out)
    out.mkdir(parents=True, exist_ok=True)
    print(f"cqnn {__version__}, native engine, {kernels.chosen()} kernel, threads: {threads.get_threads()}\n")
    _real_data()
    _entanglement(out)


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


def _entanglement(out: Path) -> None:
    from ..export import to_qasm
    from ..files import write_atomically
    from ..network import QNN
    from ..studies import Study, best_restarts

    plain, entangled = QNN(8, 4, 2, entangle="none"), QNN(8, 4, 2, entangle="all")
    study = Study([plain, entangled], teachers={"A1(8,4)": entangled}, draws=1)
    print("\nOne A1(8,4) teacher, and students without (A0) and with (A1) entanglement", flush=True)
    fits = study.run(workers=1)
    best = best_restarts(fits).set_index("student", drop=False)
    print(f"  {'student':<9}{'parameters':>11}{'harmonics':>21}{'loss':>10}{'held out':>10}")
    for row in best.itertuples():
        sizes = f"{row.n_params:>11}{row.n_harmonics:>21,}"
        print(f"  {row.student:<9}{sizes}{row.loss:>10.1e}{row.test_loss:>10.1e}")
    gain = best.loss["A0(8,4)"] / best.loss["A1(8,4)"]
    print(f"  A0's loss is {gain:,.0f} times A1's. {len(fits)} fits took {fits.seconds.sum():.2f} s.")

    students = {row.student: study.model(row) for row in best.itertuples()}
    plot, circuit = out / "students.png", out / "student.qasm"
    write_atomically(plot, _picture(study.target("A1(8,4)"), students))
    write_atomically(circuit, to_qasm(students["A1(8,4)"], x=[0.5, 0.5]))
    print(f"\nWrote {plot}, and the A1 student at x = (0.5, 0.5) as {circuit}")


def _picture(target: Any, students: dict[str, Any]) -> bytes:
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
    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    return image.getvalue()

"""Fig. 4: small unentangled students of large teachers, exactly and on a simulated device."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from .. import plots
from ..model import Model
from ..network import QNN
from ..plots.canvas import BLUE, RED
from ..plots.maps import grid
from ..studies import Study, best_restarts, summarize
from .lab import L_MAX, Lab
from .section import OPTIMIZER_NAMES, Claim, Section, claim, loss_table, new_figure, trained_claim

HEADLINE_STUDENT = "A0(4,1)"
HEADLINE_LOSS = 3e-5  # "about 1e-5", to the nearest power of ten
SHOWN_STUDENTS = ("A0(1,1)", "A0(2,1)", HEADLINE_STUDENT)


def fig4(lab: Lab) -> Section:
    sizes = lab.sizes
    options = {"draws": sizes.fig4_draws, "restarts": sizes.fig4_restarts, "rescale": True}
    deeper, wider = [QNN(n, 1, 1, "none") for n in sizes.depths], [QNN(2, n, 2, "none") for n in sizes.depths]
    depth_study, depth_fits = lab.train("depth", deeper, QNN(10, 10, 1, "none"), **options)
    width_study, width_fits = lab.train("width", wider, QNN(5, 8, 2, "none"), **options)
    by_depth, by_width = summarize(depth_fits), summarize(width_fits)
    curve_students, map_students = _shown(depth_study, depth_fits), _shown(width_study, width_fits)
    points, device_claim = _on_device(lab, depth_study, curve_students[HEADLINE_STUDENT])

    figure = new_figure(9, 7)
    (a, b), (c, d) = figure.subplots(2, 2)
    _draw_curves(a, depth_study, curve_students, points)
    _draw_contours(c, width_study, map_students["A0(2,2)"])
    for ax, summary, x in ((b, by_depth, "n_layers"), (d, by_width, "n_qubits")):
        named = summary.assign(optimizer=summary.optimizer.map(OPTIMIZER_NAMES))
        plots.loss_against_depth(named, x=x, statistic="median", ax=ax).legend(
            frameon=False, loc="lower left"
        )
    titles = ("(a) teacher A0(10,10)", "(b) students A0(L,1)", "(c) teacher A0(5,8)", "(d) students A0(2,Q)")
    for ax, title in zip((a, b, c, d), titles, strict=True):
        ax.set_title(title, loc="left")

    claims = [
        trained_claim(
            f"A student {HEADLINE_STUDENT} reaches a loss of about 1e-5.",
            f"The median of its exact loss over {sizes.fig4_draws} teachers is at most {HEADLINE_LOSS:.0e}.",
            by_depth,
            _reaches_headline,
        )._replace(headline=True),
        device_claim,
        *_growth_claims(by_depth, "n_layers", "layers"),
        *_growth_claims(by_width, "n_qubits", "qubits"),
        trained_claim(
            "A student A0(2,2) closely resembles its teacher A0(5,8).",
            "Its median held-out loss is below a tenth of the targets' variance.",
            by_width,
            partial(_resembles, width_study),
        ),
    ]
    caption = (
        "Targets are scaled to [0, 1]. (a) and (c) show the first teacher and its students trained by Adam. "
        f"The black points are simulated, not from hardware: FakeBelemV2 with {sizes.shots} shots each and "
        f"readout mitigation. (b), (d) and the table give the median over {sizes.fig4_draws} teachers of the "
        f"best of {sizes.fig4_restarts} restarts; bars span the teachers."
    )
    summary = pd.concat([by_depth.assign(panel="b"), by_width.assign(panel="d")], ignore_index=True)
    shown = loss_table(summary, "median")
    return Section("Fig. 4: depth and width", caption, claims, summary, shown, figure, {"device": points})


def _shown(study: Study, fits: pd.DataFrame) -> dict[str, Model]:
    """The first teacher's students, as Adam left them."""
    best = best_restarts(fits).query("draw == 0 and optimizer == 'adam'")
    return {row.student: study.model(row) for row in best.itertuples()}


def _on_device(lab: Lab, study: Study, student: Model) -> tuple[pd.DataFrame, Claim]:
    from qiskit_ibm_runtime.fake_provider import FakeBelemV2

    from ..engines.ibm import IBMEngine

    statement = "It reaches that loss on ibmq_belem, which is simulated here by FakeBelemV2."
    test = f"For the teacher in (a), the loss of the simulated points is at most {HEADLINE_LOSS:.0e}."
    X = np.linspace(0, 1, lab.sizes.device_points)[:, None]
    points = pd.DataFrame({"x": X[:, 0], "target": study.target()(X), "exact": student.predict(X)})
    try:
        engine = IBMEngine(FakeBelemV2(), shots=lab.sizes.shots, seed=lab.seed, mitigation="readout")
        points["simulated"], points["stderr"] = student.estimate(X, engine)
    except ModuleNotFoundError as error:
        return points, Claim(statement, test, [str(error)], "not measured")
    exact, simulated = (np.mean((points[name] - points.target) ** 2) for name in ("exact", "simulated"))
    floor = np.mean(1 - points.exact**2) / lab.sizes.shots
    measured = (f"simulated device: {simulated:.1e}", f"shot noise alone: {floor:.1e}", f"exact: {exact:.1e}")
    return points, claim(statement, test, simulated <= HEADLINE_LOSS, *measured)


def _draw_curves(ax: Axes, study: Study, students: dict[str, Model], points: pd.DataFrame) -> None:
    X = np.linspace(0, 1, 300)[:, None]
    for name, color in zip(SHOWN_STUDENTS, colormaps["Blues"]([0.35, 0.6, 0.9]), strict=True):
        ax.plot(X, students[name].predict(X), color=color, label=name)
    ax.plot(X, study.target()(X), "--", color=RED, label="teacher")
    if "simulated" in points:
        style: dict[str, Any] = {"fmt": "o", "color": "black", "markersize": 3, "elinewidth": 0.8}
        ax.errorbar(points.x, points.simulated, points.stderr, label="FakeBelemV2 (simulated)", **style)
    ax.set(xlabel="$x$", ylabel="$F$", ylim=(-0.3, 1.05), yticks=np.linspace(0, 1, 6))
    ax.legend(frameon=False, loc="lower center", ncols=3, columnspacing=1, handlelength=1.6)


def _draw_contours(ax: Axes, study: Study, student: Model) -> None:
    rows, levels = grid(size=200), np.linspace(0.1, 0.9, 5)
    x1, x2, wanted, got = (
        column.reshape(200, 200) for column in (*rows.T, study.target()(rows), student.predict(rows))
    )
    ax.contourf(x1, x2, wanted, levels, colors=colormaps["Oranges"](np.linspace(0, 0.5, 6)), extend="both")
    ax.clabel(ax.contour(x1, x2, wanted, levels, colors=RED, linewidths=1), fontsize=8, colors="black")
    ax.contour(x1, x2, got, levels, colors=BLUE, linewidths=1.2, linestyles="dashed")
    ax.plot([], [], color=RED, linewidth=1, label="teacher")
    ax.plot([], [], "--", color=BLUE, linewidth=1.2, label="A0(2,2)")
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0)
    ax.set(xlabel="$x_1$", ylabel="$x_2$", xlim=(0, 1), ylim=(0, 1))


def _reaches_headline(summary: pd.DataFrame) -> tuple[bool, str]:
    row = summary.set_index("student").loc[HEADLINE_STUDENT]
    return row.loss_median <= HEADLINE_LOSS, f"{row.loss_median:.1e}, and {row.test_loss_median:.1e} held out"


def _resembles(study: Study, summary: pd.DataFrame) -> tuple[bool, str]:
    variance = np.median([study.samples(draw=draw).y.var() for draw in range(study.draws)])
    share = summary.set_index("student").test_loss_median["A0(2,2)"] / variance
    return share < 0.1, f"{share:.1%} of the variance"


def _growth_claims(summary: pd.DataFrame, size: str, word: str) -> list[Claim]:
    def falls(start: int, at_least_tenfold: bool, part: pd.DataFrame) -> tuple[bool, str]:
        first, last = part.set_index(size).loss_median[[start, L_MAX]]
        return (first >= 10 * last) == at_least_tenfold, f"{first:.1e} → {last:.1e}"

    return [
        trained_claim(
            f"The loss falls as {word} are added.",
            f"From 1 to {L_MAX} {word}, the median falls at least tenfold.",
            summary,
            partial(falls, 1, True),
        ),
        trained_claim(
            f"With enough {word}, the loss saturates.",
            f"From 4 to {L_MAX} {word}, the median falls less than tenfold.",
            summary,
            partial(falls, 4, False),
        ),
    ]

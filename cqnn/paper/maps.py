"""Prediction maps: the teachers of Fig. 3, and the students of Fig. 6."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import CenteredNorm

from .. import plots
from ..model import Model
from ..network import QNN
from ..plots.maps import grid
from ..studies import best_restarts, summarize
from ..studies.teachers import drawn_model
from .entanglement import ENTANGLE
from .lab import L_MAX, Lab
from .section import OPTIMIZER_NAMES, Section, claim, loss_table, new_figure, trained_claim

DEPTHS = (1, 2, 4, L_MAX)
POINTS = grid(size=50)
RICHNESS_DRAWS = 50


def fig3(lab: Lab) -> Section:
    figure, data = new_figure(9, 4.1), _points()
    panels = figure.subplots(2, len(DEPTHS), sharex=True, sharey=True)
    richness = pd.DataFrame(index=pd.Index(DEPTHS, name="L"), columns=list(ENTANGLE), dtype=float)
    for ax, (family, depth) in zip(panels.flat, product(ENTANGLE, DEPTHS), strict=True):
        net, name = QNN(depth, 4, 2, ENTANGLE[family]), f"{family}({depth},4)"
        teachers = [drawn_model(net, lab.seed, draw) for draw in range(RICHNESS_DRAWS)]
        richness.loc[depth, family] = np.mean([_typical_frequency(teacher) for teacher in teachers])
        data[name] = teachers[0].predict(POINTS)
        plots.prediction_map(teachers[0], ax=ax).set_title(name)
        ax.label_outer()
    measured = [f"{family}: {', '.join(values.map('{:.2f}'.format))}" for family, values in richness.items()]
    depths = ", ".join(map(str, DEPTHS))
    claims = [
        claim(
            "Deeper teachers give richer maps.",
            f"The typical frequency rises over L = {depths}.",
            all(values.is_monotonic_increasing for _, values in richness.items()),
            *measured,
        ),
        claim(
            "Entanglement makes a teacher's function more complex (Appendix E).",
            "A1's typical frequency is above A0's at each depth.",
            (richness.A1 > richness.A0).all(),
            *measured,
        ),
    ]
    caption = (
        "The outputs F of four-qubit teachers. The two in each column have the same parameters. A map's "
        "typical frequency is its root-mean-square gradient over its standard deviation; the table gives "
        f"the mean of {RICHNESS_DRAWS} teachers."
    )
    return Section("Fig. 3: teachers", caption, claims, data, richness.round(2).reset_index(), figure)


def fig6(lab: Lab) -> Section:
    students = [QNN(L_MAX, 4, 2, entangle) for entangle in ENTANGLE.values()]
    study, fits = lab.train("maps", students, students[-1], draws=1)
    target, data = study.target(), _points()
    data["teacher"] = target(POINTS)
    colours = {"vmin": data.teacher.min(), "vmax": data.teacher.max()}
    figure = new_figure(10, 4.1)
    rows: list[Any] = [
        ["teacher", *(f"{key} {name}{part}" for part in ("", " residual") for name in study.students)]
        for key in OPTIMIZER_NAMES
    ]
    panels = figure.subplot_mosaic(rows, sharex=True, sharey=True)
    plots.prediction_map(target, ax=panels["teacher"], **colours).set_title(f"teacher A1({L_MAX},4)")
    error_scales = {key: CenteredNorm() for key in OPTIMIZER_NAMES}
    for row in best_restarts(fits).itertuples():
        student, name = study.model(row), f"{row.optimizer} {row.student}"
        title = f"{row.student}, {OPTIMIZER_NAMES[row.optimizer]}"
        data[name] = student.predict(POINTS)
        plots.prediction_map(student, ax=panels[name], colorbar=False, **colours).set_title(title)
        ax, scale = panels[f"{name} residual"], error_scales[row.optimizer]
        plots.residual_map(student, target, colorbar=row.family == "A1", ax=ax, norm=scale)
        ax.set_title(f"error of {row.family}, {OPTIMIZER_NAMES[row.optimizer]}")
    for ax in panels.values():
        ax.set(xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
        ax.label_outer()
    summary = summarize(fits)
    claims = [
        trained_claim(
            "The entangled student follows the teacher more closely.",
            "Its loss on held-out points is lower.",
            summary,
            _a1_is_closer,
        ),
        trained_claim(
            "It has the teacher's architecture, yet training stops short of an exact fit.",
            "Its training loss stays above 1e-20.",
            summary,
            _a1_is_inexact,
        ),
    ]
    caption = (
        "The first teacher of Fig. 5 at Q = 4, its deepest students on the same colour scale, and what each "
        "leaves unexplained, on one scale for each optimiser."
    )
    return Section("Fig. 6: students' maps", caption, claims, data, loss_table(summary), figure)


def _points() -> pd.DataFrame:
    return pd.DataFrame(POINTS, columns=["x1", "x2"])


def _typical_frequency(teacher: Model) -> float:
    slopes = teacher.net.input_gradient(teacher.params, POINTS)
    return float(np.sqrt(np.mean(np.sum(slopes**2, axis=1))) / teacher.predict(POINTS).std())


def _a1_is_closer(summary: pd.DataFrame) -> tuple[bool, str]:
    losses = summary.set_index("family").test_loss_mean
    return losses.A1 < losses.A0, f"{losses.A1:.1e} against {losses.A0:.1e}"


def _a1_is_inexact(summary: pd.DataFrame) -> tuple[bool, str]:
    loss = summary.set_index("family").loss_mean.A1
    return loss > 1e-20, f"{loss:.1e}"

"""Whether Fig. 5's gain from entanglement lasts in wide networks."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import plots
from ..network import QNN
from ..studies import summarize
from .lab import Lab
from .rescaling import matching_readout
from .section import OPTIMIZER_NAMES, Outcome, Section, loss_table, new_figure, one_legend, trained_claim


def wide(lab: Lab) -> Section:
    sizes = lab.sizes
    summary = pd.concat(
        [_summary(lab, depth, width) for depth in sizes.wide_depths for width in sizes.widths],
        ignore_index=True,
    )
    judge = partial(trained_claim, summary=summary)
    deepest, narrowest, widest = sizes.wide_depths[-1], sizes.widths[0], sizes.widths[-1]
    claims = [
        judge(
            "Entanglement still gains an order of magnitude in wide networks.",
            f"At L = {deepest}, the gain is at least 10 for each Q from 8 to {widest}.",
            measure=partial(_gain_lasts, "A0"),
        ),
        judge(
            "It gains that much even over A0 students whose scale matches the teachers'.",
            "The same holds against rescaled A0 students.",
            measure=partial(_gain_lasts, "A0 rescaled"),
        ),
        judge(
            "The gain grows with width.",
            f"Against the better of the two A0 students, it is larger at Q = {widest} than at "
            f"Q = {narrowest}, for each L.",
            measure=_gain_grows,
        ),
        judge(
            "Students with more parameters than samples still learn the function.",
            f"At Q = {widest}, every student's held-out loss is below 10% of the targets' variance.",
            measure=_widest_generalise,
        ),
    ]
    caption = (
        "The paper stops at four qubits, so these claims extend it. Students of two inputs learn teachers "
        f"A1(L,Q) of their own size from {sizes.n_samples} samples, with one start each. The targets' scale "
        "changes with Q, so losses are divided by their variance. A0's outputs spread more widely than these "
        "teachers', so a rescaled A0 student has its readout multiplied to match them at random parameters. "
        f"Points are medians over {sizes.draws} teachers, and bars their range. A gain is A0's median "
        "held-out loss divided by A1's, since parameters can outnumber the samples."
    )
    shown = loss_table(summary, "median", harmonics=False)
    return Section("Wide networks", caption, claims, summary, shown, _panels(summary))


def _summary(lab: Lab, depth: int, width: int) -> pd.DataFrame:
    """One size of network, with losses as shares of the targets' variance."""
    plain, entangled = QNN(depth, width, 2, "none"), QNN(depth, width, 2)
    rescaled = QNN(depth, width, 2, "none", readout=matching_readout(plain, entangled))
    students = {"A0": plain, "A1": entangled, "A0 rescaled": rescaled}
    study, fits = lab.train(f"wide-L{depth}-Q{width}", students, entangled, restarts=1)
    variances = np.array([study.samples(draw=draw).y.var() for draw in range(study.draws)])
    fits[["loss", "test_loss"]] /= variances[fits.draw, None]
    return summarize(fits).assign(target_variance=np.median(variances))


def _panels(summary: pd.DataFrame) -> Figure:
    """A column for each L, and a row for each optimiser."""
    depths, widths = summary.n_layers.unique(), summary.n_qubits.unique()
    figure = new_figure(9, 5.8)
    grid = figure.subplots(len(OPTIMIZER_NAMES), len(depths), sharex=True, sharey="row", squeeze=False)
    for row, (key, name) in zip(grid, OPTIMIZER_NAMES.items(), strict=True):
        for ax, depth in zip(row, depths, strict=True):
            chosen = summary[(summary.optimizer == key) & (summary.n_layers == depth)]
            plots.loss_against_depth(chosen, x="n_qubits", by="student", statistic="median", ax=ax)
            ax.set(title=f"teacher A1({depth},Q), {name}", xscale="log", ylabel="median loss / variance")
    for ax in figure.axes:
        ax.set_xticks(widths, map(str, widths))
        ax.set_xticks([], minor=True)
        ax.label_outer()
    return one_legend(figure)


def _held_out(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each L and Q, and a column for each student."""
    return summary.pivot(index=["n_layers", "n_qubits"], columns="student", values="test_loss_median")


def _gain_lasts(rival: str, summary: pd.DataFrame) -> Outcome:
    losses = _held_out(summary).loc[summary.n_layers.max()].loc[8:]
    gains = losses[rival] / losses["A1"]
    return (gains >= 10).all(), ", ".join(f"{gain:,.1f} at Q = {q}" for q, gain in gains.items())


def _gain_grows(summary: pd.DataFrame) -> Outcome:
    losses = _held_out(summary)
    gains = (losses.drop(columns="A1").min(axis=1) / losses["A1"]).unstack()
    narrow, broad = gains.iloc[:, 0], gains.iloc[:, -1]
    changes = (f"{narrow[depth]:,.1f} → {broad[depth]:,.1f} at L = {depth}" for depth in gains.index)
    return (broad > narrow).all(), ", ".join(changes)


def _widest_generalise(summary: pd.DataFrame) -> Outcome:
    widest = summary[summary.n_qubits == summary.n_qubits.max()]
    training, held_out = widest.loss_max.max(), widest.test_loss_max.max()
    return held_out < 0.1, f"at most {held_out:.1e} of it, and {training:.1e} in training"

"""What entanglement and global readouts gain: Figs. 5 and 7, and the readouts that no figure tests."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import plots
from ..network import QNN
from ..studies import summarize
from .lab import L_MAX, Lab, Sizes
from .section import OPTIMIZER_NAMES, Outcome, Section, loss_table, new_figure, one_legend, trained_claim

WIDTHS = (2, 3, 4)
ENTANGLE = {"A0": "none", "A1": "all"}
GLOBAL_STUDENTS: dict[str, dict[str, Any]] = {
    "A0 z_product": {"entangle": "none", "readout": "z_product"},
    "A0 general_product": {"entangle": "none", "readout": "general_product"},
    "A-last": {"entangle": "last"},
}


def fig5(lab: Lab) -> Section:
    summary = _summary(lab, "A1", WIDTHS)
    judge = partial(trained_claim, summary=summary)
    claims = [
        judge(
            f"At depth, entanglement improves the loss by one to two orders of magnitude (Q = {q}).",
            f"At L = {L_MAX}, the gain (A0's mean loss over A1's) is at least 10.",
            measure=partial(_gain_of_at_least, 10, "A1", q),
        )._replace(headline=True)
        for q in WIDTHS
    ] + [
        judge(
            "The difference between A0 and A1 students grows with depth.",
            f"The gain is larger at L = {L_MAX} than at L = 2, for each Q.",
            measure=_gain_grows_with_depth,
        ),
        judge(
            "The difference also grows with the number of qubits.",
            f"The gain at L = {L_MAX} rises with each added qubit.",
            measure=_gain_grows_with_width,
        ),
        judge(
            "A0 students level off at a common loss, whatever their number of qubits.",
            f"Their losses at L = {L_MAX} are within a factor of 3.",
            measure=_a0_losses_agree,
        ),
        judge(
            "Deep entangled students vary less from teacher to teacher.",
            f"A1's standard deviation at L = {L_MAX} is below A0's, for each Q.",
            measure=_a1_varies_less,
        ),
        judge(
            "In small networks, entanglement can make the fit worse.",
            "The gain is below 1 at some depth, for Q = 2.",
            measure=_small_a1_can_lose,
        ),
        judge(
            "The accuracy of deep networks saturates.",
            "The last added layer lowers A1's loss by less than a factor of 1.5, for each Q.",
            measure=_a1_saturates,
        ),
    ]
    caption = f"A0 and A1 students of entangled teachers A1({L_MAX},Q). {_method(lab)}"
    return Section("Fig. 5: entanglement", caption, claims, summary, loss_table(summary), _panels(summary))


def fig7(lab: Lab) -> Section:
    plain = _summary(lab, "A0", WIDTHS)
    judge = partial(trained_claim, summary=plain)
    claims = [
        judge(
            "With unentangled teachers, A0 and A1 students differ little.",
            "The gain stays between 0.1 and 10 at every L and Q.",
            measure=_gain_is_small,
        ),
        judge(
            "Even so, A1 students beat A0 students unless they are shallow.",
            f"The gain at L = {L_MAX} is above 1, for each Q.",
            measure=_a1_wins,
        ),
        judge(
            "With more qubits, A1 students overtake A0 students at a smaller depth.",
            "The depth from which the gain stays above 1 never rises with Q, and falls at least once.",
            measure=_crossing_moves_left,
        ),
    ]
    summary = pd.concat([plain, _summary(lab, "A1", WIDTHS)], ignore_index=True)
    caption = (
        f"The students of Fig. 5, with unentangled teachers above and entangled ones below. {_method(lab)}"
    )
    title = "Fig. 7: entanglement in the teacher"
    return Section(title, caption, claims, summary, loss_table(summary), _panels(summary))


def readouts(lab: Lab) -> Section:
    networks = [QNN(depth, 4, 2, **kind) for kind in GLOBAL_STUDENTS.values() for depth in lab.sizes.depths]
    study, fits = lab.train("readouts", networks, QNN(L_MAX, 4, 2))
    summary = pd.concat([_summary(lab, "A1", [4]), summarize(fits)], ignore_index=True)
    claims = [
        trained_claim(
            f"A global readout or a last entangling layer fits better than local readouts ({family}).",
            f"The gain over A0 with z_sum at L = {L_MAX} is at least 1.",
            summary,
            partial(_gain_of_at_least, 1, family, 4),
        )
        for family in GLOBAL_STUDENTS
    ]
    statement = "A larger Γ tends to give a smaller loss."
    test = f"Among these students at L = {L_MAX}, Γ and the loss have a negative rank correlation."
    claims.append(trained_claim(statement, test, summary, _gamma_predicts_loss))
    targets = np.array([study.samples(draw=draw).y for draw in range(study.draws)])
    floor = np.mean(np.maximum(np.abs(targets) - 1, 0) ** 2)
    caption = (
        "Fig. 5 at Q = 4, with unentangled students under global readouts and with students entangled "
        "only in the last layer. z_product cannot leave [−1, 1], while these teachers do, so its mean "
        f"training loss cannot fall below {floor:.1e}. {_method(lab)}"
    )
    figure = new_figure(9, 4)
    for ax, (key, name) in zip(figure.subplots(1, 2, sharey=True), OPTIMIZER_NAMES.items(), strict=True):
        plots.loss_against_depth(summary[summary.optimizer == key], ax=ax)
        ax.set_title(f"teacher A1({L_MAX},4), {name}")
        ax.label_outer()
    return Section("Readouts", caption, claims, summary, loss_table(summary), one_legend(figure))


def students(sizes: Sizes, width: int) -> list[QNN]:
    """Those of Figs. 5 and 7."""
    return [QNN(depth, width, 2, entangle) for entangle in ENTANGLE.values() for depth in sizes.depths]


def _summary(lab: Lab, teacher: str, widths: Iterable[int]) -> pd.DataFrame:
    tables = [
        lab.train(f"{teacher}-Q{q}", students(lab.sizes, q), QNN(L_MAX, q, 2, ENTANGLE[teacher]))[1]
        for q in widths
    ]
    return summarize(pd.concat(tables))


def _method(lab: Lab) -> str:
    return (
        f"A student's loss is the best of {lab.sizes.restarts} restarts on {lab.sizes.n_samples} samples of "
        f"two inputs. Points are means over {lab.sizes.draws} teachers, and bars are one standard deviation, "
        "cut off at the lowest loss. A gain is the mean loss of A0 students divided by that of the others."
    )


def _panels(summary: pd.DataFrame) -> Figure:
    """A column for each Q, and a row for each kind of teacher and optimiser."""
    kinds = summary.teacher.str[:2]
    rows = [(kind, key) for kind in kinds.unique() for key in OPTIMIZER_NAMES]
    figure = new_figure(9, 0.4 + 2.5 * len(rows))
    grid = figure.subplots(len(rows), len(WIDTHS), sharex=True, sharey="row")
    for row, (kind, key) in zip(grid, rows, strict=True):
        for ax, q in zip(row, WIDTHS, strict=True):
            chosen = (kinds == kind) & (summary.optimizer == key) & (summary.n_qubits == q)
            plots.loss_against_depth(summary[chosen], ax=ax)
            ax.set_title(f"teacher {kind}({L_MAX},{q}), {OPTIMIZER_NAMES[key]}")
            ax.label_outer()
    return one_legend(figure)


def _by_depth(summary: pd.DataFrame, family: str, column: str = "loss_mean") -> pd.DataFrame:
    """One family's values, with a row for each L and a column for each Q."""
    return summary[summary.family == family].pivot(index="n_layers", columns="n_qubits", values=column)


def _gains(summary: pd.DataFrame, family: str = "A1", column: str = "loss_mean") -> pd.DataFrame:
    return _by_depth(summary, "A0", column) / _by_depth(summary, family, column)


def _listed(values: pd.Series, spec: str = ".3g") -> str:
    return ", ".join(format(value, spec) for value in values) + " for Q = 2, 3, 4"


def _gain_of_at_least(least: float, family: str, q: int, summary: pd.DataFrame) -> Outcome:
    training, held_out = (_gains(summary, family, c).loc[L_MAX, q] for c in ("loss_mean", "test_loss_mean"))
    return training >= least, f"gain {training:.3g}, and {held_out:.3g} on held-out points"


def _gain_grows_with_depth(summary: pd.DataFrame) -> Outcome:
    shallow, deep = _gains(summary).loc[2], _gains(summary).loc[L_MAX]
    return (deep > shallow).all(), _listed(shallow.map("{:.3g} → ".format) + deep.map("{:.3g}".format), "")


def _gain_grows_with_width(summary: pd.DataFrame) -> Outcome:
    deep = _gains(summary).loc[L_MAX]
    return deep.is_monotonic_increasing, _listed(deep)


def _a0_losses_agree(summary: pd.DataFrame) -> Outcome:
    deep = _by_depth(summary, "A0").loc[L_MAX]
    return deep.max() <= 3 * deep.min(), _listed(deep, ".1e")


def _a1_varies_less(summary: pd.DataFrame) -> Outcome:
    ratios = _gains(summary, column="loss_std").loc[L_MAX]
    return (ratios > 1).all(), f"A0's deviation over A1's is {_listed(ratios)}"


def _small_a1_can_lose(summary: pd.DataFrame) -> Outcome:
    gains = _gains(summary)[2]
    return gains.min() < 1, f"the least gain is {gains.min():.3g}, at L = {gains.idxmin()}"


def _a1_saturates(summary: pd.DataFrame) -> Outcome:
    losses = _by_depth(summary, "A1")
    factors = losses.iloc[-2] / losses.iloc[-1]
    return (factors < 1.5).all(), f"factors of {_listed(factors)}"


def _gamma_predicts_loss(summary: pd.DataFrame) -> Outcome:
    deep = summary[summary.n_layers == L_MAX]
    correlation = deep.gamma.corr(deep.loss_mean, method="spearman")
    return correlation < 0, f"{correlation:.2f}, over {len(deep)} students"


def _gain_is_small(summary: pd.DataFrame) -> Outcome:
    gains = _gains(summary).to_numpy()
    return gains.min() > 0.1 and gains.max() < 10, f"gains from {gains.min():.2g} to {gains.max():.3g}"


def _a1_wins(summary: pd.DataFrame) -> Outcome:
    deep = _gains(summary).loc[L_MAX]
    return (deep > 1).all(), _listed(deep)


def _crossing_moves_left(summary: pd.DataFrame) -> Outcome:
    ahead_from_here = (_gains(summary) > 1)[::-1].cummin()[::-1]
    depths = ahead_from_here.idxmax().astype(float).where(ahead_from_here.any(), np.inf)
    words = depths.map(lambda depth: f"L = {depth:.0f}" if np.isfinite(depth) else "never")
    return depths.is_monotonic_decreasing and depths.iloc[-1] < depths.iloc[0], _listed(words, "")

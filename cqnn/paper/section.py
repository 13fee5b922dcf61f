"""What reproducing one table or figure gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

HOLDS, FAILS = "holds", "does not hold"
OPTIMIZER_NAMES = {"adam": "Adam", "lm": "LM"}
Outcome = tuple[bool, str]


class Claim(NamedTuple):
    """A statement, the test that it is put to, what was measured, and the verdict."""

    statement: str
    test: str
    measured: list[str]
    verdict: str
    headline: bool = False


@dataclass
class Section:
    """`data` becomes NAME.csv, and `more_data` NAME_KEY.csv. The report shows `shown`."""

    title: str
    caption: str
    claims: list[Claim]
    data: pd.DataFrame
    shown: pd.DataFrame
    figure: Figure | None = None
    more_data: dict[str, pd.DataFrame] = field(default_factory=dict)


def claim(statement: str, test: str, holds: bool, *measured: str) -> Claim:
    """A claim that needs no training."""
    return Claim(statement, test, list(measured), HOLDS if holds else FAILS)


def trained_claim(
    statement: str, test: str, summary: pd.DataFrame, measure: Callable[[pd.DataFrame], Outcome]
) -> Claim:
    """A claim that is judged once per optimiser. `measure` gives whether it holds, and the evidence."""
    outcomes = {name: measure(summary[summary.optimizer == key]) for key, name in OPTIMIZER_NAMES.items()}
    passed = [name for name, (holds, _) in outcomes.items() if holds]
    verdict = HOLDS if len(passed) == len(outcomes) else f"holds with {passed[0]} only" if passed else FAILS
    return Claim(statement, test, [f"{name}: {text}" for name, (_, text) in outcomes.items()], verdict)


def loss_table(summary: pd.DataFrame, statistic: str = "mean", harmonics: bool = True) -> pd.DataFrame:
    """One row per student, with each optimiser's training and held-out loss side by side."""
    labels = {"teacher": "teacher", "student": "student", "n_params": "parameters"}
    if harmonics:
        labels["n_harmonics"] = "harmonics"
    rows = summary.set_index(list(labels)).rename_axis(list(labels.values()))
    columns = {
        f"{name}, {kind}": rows.loc[rows.optimizer == key, f"{loss}_{statistic}"].map("{:.1e}".format)
        for key, name in OPTIMIZER_NAMES.items()
        for kind, loss in (("training", "loss"), ("held out", "test_loss"))
    }
    return pd.DataFrame(columns).reset_index()


def new_figure(width: float, height: float) -> Figure:
    """A figure of this size in inches, which pyplot and its windows never hear of."""
    return Figure(figsize=(width, height), layout="constrained")


def one_legend(figure: Figure) -> Figure:
    """The last panel's legend, above the figure, in place of every panel's own."""
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    for ax in figure.axes:
        if legend := ax.get_legend():
            legend.remove()
    return figure

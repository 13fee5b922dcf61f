"""How noise thins the spectrum, and Fig. 5's gain from entanglement."""

from functools import partial

import cirq
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import fourier, plots
from .._support.validation import Array
from ..network import QNN
from ..plots.canvas import COLORS
from ..studies import summarize
from ..studies.teachers import drawn_model
from .entanglement import ENTANGLE
from .lab import L_MAX, Lab
from .rescaling import matching_readout
from .section import (
    OPTIMIZER_NAMES,
    Outcome,
    Section,
    claim,
    loss_table,
    new_figure,
    one_legend,
    trained_claim,
)

WIDTH = 4
LISTED = (4, 3)  # L and Q of networks whose harmonics are few enough to list


def noise(lab: Lab) -> Section:
    rates = lab.sizes.noise_rates
    spectra = pd.DataFrame([_spectrum(lab, family, rate) for family in ENTANGLE for rate in rates])
    summary = pd.concat([_summary(lab, rate) for rate in rates], ignore_index=True)
    power, strong = (spectra.pivot(index="noise", columns="family", values=c) for c in ("power", "strong"))
    power_kept, strong_kept = (table.iloc[-1] / table.iloc[0] for table in (power, strong))
    judge = partial(trained_claim, summary=summary)
    claims = [
        claim(
            "Noise drains an entangled network's spectrum faster.",
            f"At p = {rates[-1]}, A1({L_MAX},{WIDTH}) keeps a smaller share of its power than A0 does.",
            power_kept["A1"] < power_kept["A0"],
            *(f"{family} keeps {100 * share:.2g}%" for family, share in power_kept.items()),
        ),
        claim(
            "Noise thins an entangled spectrum, and only scales an unentangled one.",
            f"At p = {rates[-1]}, fewer harmonics hold 99% of A1's power than at p = 0, and as many of A0's.",
            strong_kept["A1"] < 1 and strong_kept["A0"] == 1,
            *(f"{family}: {n.iloc[0]:,.0f} → {n.iloc[-1]:,.0f}" for family, n in strong.items()),
        ),
        judge(
            "Entanglement still gains under noise.",
            "The gain is above 1 at every p.",
            measure=partial(_gain_lasts, ""),
        ),
        judge(
            "It does once the readout makes up for the lost range.",
            "The gain among rescaled students is above 1 at every p.",
            measure=partial(_gain_lasts, " rescaled"),
        ),
    ]
    caption = (
        "The paper's simulations have no noise, so these claims extend it. Every qubit is depolarised with "
        f"probability p after every moment. A layer of A0 has 2 moments, and one of A1 has {WIDTH + 1}. "
        f"Above: the power Σ|c|² of A({L_MAX},{WIDTH}), and the fewest harmonics that hold 99% of the power "
        f"of A({LISTED[0]},{LISTED[1]}), as means over {lab.sizes.draws} random networks. Below: noisy "
        f"students learn the noiseless teachers A1({L_MAX},{WIDTH}) of Fig. 5, as they do there. Noise "
        "shrinks a student's range, so a rescaled one has its readout multiplied to restore its spread at "
        "random parameters, by the weight in noise.csv. Values are exact: with shots, the same accuracy "
        "would take about that weight squared times as many. A gain is A0's mean held-out loss divided "
        "by A1's."
    )
    labelled = summary.assign(student=summary.student + summary.noise.map(", p = {:g}".format))
    shown = loss_table(labelled, harmonics=False)
    figure = _panels(power, strong, summary)
    return Section("Noise", caption, claims, summary, shown, figure, {"spectra": spectra})


def depolarized(net: QNN, rate: float) -> QNN:
    """`net`, with each qubit depolarised after each moment."""
    return net.with_noise(cirq.depolarize(rate)) if rate else net


def n_strong(amplitudes: Array) -> int:
    """The fewest harmonics that hold 99% of the power."""
    held = np.cumsum(np.sort(amplitudes**2)[::-1])
    return int(np.searchsorted(held, 0.99 * held[-1])) + 1


def _spectrum(lab: Lab, family: str, rate: float) -> dict[str, str | float]:
    deep, listed = (depolarized(QNN(*size, 2, ENTANGLE[family]), rate) for size in ((L_MAX, WIDTH), LISTED))
    draws = range(lab.sizes.draws)
    powers = [fourier.power(drawn_model(deep, lab.seed, draw)) for draw in draws]
    counts = [n_strong(fourier.spectrum(drawn_model(listed, lab.seed, draw)).amplitudes) for draw in draws]
    return {"family": family, "noise": rate, "power": np.mean(powers), "strong": float(np.mean(counts))}


def _summary(lab: Lab, rate: float) -> pd.DataFrame:
    students, rescaled = {}, {}
    weights = dict.fromkeys(ENTANGLE, 1.0)
    for family, entangle in ENTANGLE.items():
        plain = QNN(L_MAX, WIDTH, 2, entangle)
        students[family] = depolarized(plain, rate)
        readout = matching_readout(students[family], plain)
        rescaled[f"{family} rescaled"] = depolarized(QNN(L_MAX, WIDTH, 2, entangle, readout=readout), rate)
        weights[f"{family} rescaled"] = next(iter(readout)).coefficient.real
    summary = summarize(lab.train(f"noise-{rate}", students | rescaled, QNN(L_MAX, WIDTH, 2))[1])
    return summary.assign(noise=rate, weight=summary.student.map(weights))


def _panels(power: pd.DataFrame, strong: pd.DataFrame, summary: pd.DataFrame) -> Figure:
    """The spectra above, and the losses with each optimiser below."""
    figure = new_figure(9, 5.8)
    above, below = figure.subplots(2, 2, sharex=True)
    _curves(above[0], power, f"power of A({L_MAX},{WIDTH})", "log")
    _curves(above[1], strong, "harmonics with 99% of the power of A({},{})".format(*LISTED), "linear")
    below[1].sharey(below[0])
    for ax, (key, name) in zip(below, OPTIMIZER_NAMES.items(), strict=True):
        plots.loss_against_depth(summary[summary.optimizer == key], x="noise", by="student", ax=ax)
        ax.set(title=f"noiseless teacher A1({L_MAX},{WIDTH}), {name}", xlabel="depolarising probability $p$")
    rates = power.index
    below[0].set_xscale("symlog", linthresh=rates[1], linscale=0.5)
    below[0].set_xticks(rates, map("{:g}".format, rates))
    return one_legend(figure)


def _curves(ax: Axes, table: pd.DataFrame, title: str, yscale: str) -> None:
    for family, color, marker in zip(table, COLORS, "os", strict=False):
        ax.plot(
            table[family] / table[family].iloc[0], color=color, marker=marker, markersize=4, linewidth=1.4
        )
    ax.set(title=title, ylabel="share left", yscale=yscale)
    ax.grid(axis="y", alpha=0.25, linewidth=0.6)


def _gain_lasts(suffix: str, summary: pd.DataFrame) -> Outcome:
    losses = summary.pivot(index="noise", columns="student", values="test_loss_mean")
    gains = losses[f"A0{suffix}"] / losses[f"A1{suffix}"]
    return (gains > 1).all(), ", ".join(f"{gain:.3g} at p = {rate:g}" for rate, gain in gains.items())

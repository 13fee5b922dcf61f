"""How many harmonics survive the readout: Tables 1 and 2, and Figs. 1 and 2."""

from collections.abc import Iterable
from itertools import pairwise, product

import numpy as np
import pandas as pd

from .. import fourier, plots
from ..network import QNN
from ..plots.canvas import GREY
from ..studies import describe, params_by_name
from .lab import L_MAX, Lab
from .section import FAILS, HOLDS, Claim, Section, claim, new_figure

DEPTHS = range(1, L_MAX + 1)
_PEAKS_IN_THE_TEXT = {"A0(2,2)": 12, "A1(2,2)": 36}


def table1(lab: Lab) -> Section:
    readouts = ("x_sum", "y_sum", "z_sum", "general_sum")
    data = _counts(QNN(n, 1, 1, "none", *kind) for kind in product("xy", readouts) for n in DEPTHS)
    statements = {
        "x": "With the layer of Eq. 3, σx, σy, σz and O give χ/3, 2χ/3, 2χ/3 and χ harmonics.",
        "y": "With the layer of Eq. 15, every readout gives 2χ/3 + 1 harmonics.",
    }
    claims = [_formula_claim(text, data[data.encoding == key]) for key, text in statements.items()]
    caption = (
        "One qubit, with χ = 3^L. Where the paper's formula gives another count, that follows in brackets."
    )
    return Section("Table 1: one qubit", caption, claims, data, _beside_formula(data, "encoding"))


def table2(lab: Lab) -> Section:
    kinds = product(("none", "all", "last"), ("z_sum", "z_product", "general_product"))
    data = _counts(QNN(n, 2, 1, entangle, "x", readout) for entangle, readout in kinds for n in DEPTHS)
    statements = {
        "none": "Without E2, the three readouts give 4χ/3, 4χ²/9 and χ² harmonics.",
        "all": "With E2 in all layers, they give 5χ²/9, 4χ²/9 and χ².",
        "last": "With E2 in the last layer, they give 5χ²/9, 4χ²/9 and χ².",
    }
    claims = [_formula_claim(text, data[data.entangle == key]) for key, text in statements.items()]
    shallow = data.query("entangle == 'all' and n_layers == 2").set_index("readout").n_harmonics
    alone, together = (fourier.count(QNN(2, q, 1, "none", readout="x_sum")) for q in (1, 2))
    share = data[data.n_layers == L_MAX].set_index(["entangle", "readout"]).n_harmonics / 9**L_MAX
    global_kinds = [("none", "z_product"), ("none", "general_product"), ("last", "z_sum")]
    claims += [
        claim(
            "A global readout or a last entangling layer saturates towards the bound χ²; local ones do not.",
            f"At L = {L_MAX}, each has over a third of the bound, and the unentangled sum has under 1%.",
            share[global_kinds].min() > 1 / 3 and share["none", "z_sum"] < 0.01,
            *(f"{', '.join(kind)}: {share[kind]:.2%}" for kind in [*global_kinds, ("none", "z_sum")]),
        ),
        claim(
            "The sum gives at most 4χ²/9, and the product at most 5χ²/9 (Appendix D).",
            "At L = 2, the counts are at most 36 and 45.",
            shallow.z_sum <= 36 and shallow.z_product <= 45,
            f"{shallow.z_sum} for the sum and {shallow.z_product} for the product",
        ),
        claim(
            "A sum over Q unentangled qubits has Q times one qubit's harmonics (after Eq. 17).",
            "For σx at L = 2, two qubits have twice as many as one.",
            together == 2 * alone,
            f"{together} for two qubits, which share the constant term, and {alone} for one",
        ),
    ]
    caption = (
        "Two qubits, with χ = 3^L. Where the paper's formula gives another count, that follows in brackets."
    )
    return Section("Table 2: two qubits", caption, claims, data, _beside_formula(data, "entangle"))


def fig1(lab: Lab) -> Section:
    figure, lines, rows = new_figure(9, 3.4), [], []
    networks = {"A0(2,2)": QNN(2, 2, 1, "none"), "A1(2,2)": QNN(2, 2, 1, "all")}
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for ax, letter, (name, net) in zip(panels, "ab", networks.items(), strict=True):
        params = params_by_name(net, lab.seed)
        sampled, exact = fourier.sample_spectrum(net, params), fourier.spectrum(net, params)
        plots.spectrum(sampled, ax=ax).set_title(f"({letter}) {name}: {sampled.n_peaks} peaks", loc="left")
        ax.label_outer()
        terms = {"frequency": exact.frequencies[:, 0], "amplitude": np.abs(exact.coefficients)}
        lines.append(pd.DataFrame({"network": name, **terms, "phase": np.angle(exact.coefficients)}))
        rows.append((name, sampled.n_peaks, fourier.count(net), _PEAKS_IN_THE_TEXT[name]))
    shown = pd.DataFrame(rows, columns=["network", "peaks", "exact count", "the paper's text"])
    claims = [
        claim(
            f"The Fourier transform of {name} has {printed} peaks.",
            "Peaks are counted in the transform of the sampled output.",
            peaks == printed,
            f"{peaks} peaks; the exact count is {count}",
        )
        for name, peaks, count, printed in rows
    ]
    caption = (
        "The Fourier transforms of two networks with the same parameters. The CSV has their exact terms."
    )
    return Section("Fig. 1: spectra", caption, claims, pd.concat(lines), shown, figure)


def fig2(lab: Lab) -> Section:
    networks = [QNN(n, q, 1, entangle) for entangle in ("none", "all") for q in (2, 3, 4) for n in DEPTHS]
    data = describe(networks).assign(paper=pd.Series(map(fourier.closed_form, networks), dtype=object))
    plain, entangled = data[data.family == "A0"], data[data.family == "A1"]
    two_qubits = entangled[entangled.n_qubits == 2]

    figure = new_figure(5.6, 4.2)
    ax = plots.gamma(pd.concat([plain[plain.n_qubits == 2], entangled]), ax=figure.add_subplot())
    ax.lines[0].set_label("A0, any $Q$")
    formula = (two_qubits.paper / two_qubits.n_params).astype(float)
    ax.plot(
        two_qubits.n_layers, formula, "--", color=GREY, linewidth=1, label="the paper's formula for $Q$ = 2"
    )
    ax.legend(frameon=False)

    counts = entangled.pivot(index="n_layers", columns="n_qubits", values="n_harmonics")
    growth = counts.loc[L_MAX] / counts.loc[L_MAX - 1]
    claims = [
        _formula_claim("All A0 networks have Γ = 2·3^(L−1) / ((2 + n)L), whatever their Q.", plain),
        _formula_claim("A1 networks with Q = 2 have Γ = 5·9^(L−1) / ((2 + n)2L).", two_qubits),
        claim(
            "With entanglement, Γ grows faster the more qubits there are.",
            f"The factor by which layer {L_MAX} multiplies N_h is above A0's 3, and rises with Q.",
            all(low < high for low, high in pairwise([3, *growth])),
            *(f"Q = {q}: {factor:.1f}" for q, factor in growth.items()),
        ),
    ]
    shown = data.pivot(index="n_layers", columns=["family", "n_qubits"], values="n_harmonics").map(
        "{:,}".format
    )
    shown.columns = [f"{family}(L,{q})" for family, q in shown.columns]
    caption = "Harmonics per parameter for one input and the readout z_sum, from the exact counts N_h below."
    title = "Fig. 2: harmonics per parameter"
    return Section(title, caption, claims, data, shown.rename_axis("L").reset_index(), figure)


def _counts(networks: Iterable[QNN]) -> pd.DataFrame:
    rows = [
        {**vars(net.architecture), "n_harmonics": fourier.count(net), "paper": fourier.closed_form(net)}
        for net in networks
    ]
    return pd.DataFrame(rows).drop(columns=["n_inputs", "entangler", "frequencies"])


def _formula_claim(statement: str, rows: pd.DataFrame) -> Claim:
    test = f"The exact counts equal the formula for L = 1 to {L_MAX}."
    different = rows[rows.n_harmonics != rows.paper]
    if different.empty:
        return Claim(statement, test, [f"all {len(rows)} counts agree"], HOLDS)
    example = rows[rows.n_layers == max(different.n_layers.min(), 3)]
    got, printed = (", ".join(map(str, example[column])) for column in ("n_harmonics", "paper"))
    measured = [
        f"{len(different)} of {len(rows)} counts differ, from L = {different.n_layers.min()} on",
        f"at L = {example.n_layers.iloc[0]}: {got} against {printed}",
    ]
    bounded = (different.n_harmonics < different.paper).all()
    return Claim(statement, test, measured, "holds only as a bound" if bounded else FAILS)


def _beside_formula(data: pd.DataFrame, kind: str) -> pd.DataFrame:
    """A row for each kind and readout, and a column for each L."""
    exact, printed = (data[column].map("{:,}".format) for column in ("n_harmonics", "paper"))
    cells = data.assign(cell=exact.where(exact == printed, exact + " (" + printed + ")"))
    wide = cells.set_index([kind, "readout", "n_layers"]).cell.unstack(sort=False)
    return wide.add_prefix("L = ").reset_index()

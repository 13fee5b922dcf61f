"""Grouping terms, and the standard errors of shots."""

import cirq
import numpy as np
import pytest
from scipy.stats import binom

import cqnn
from cqnn import measurement

A, B, C = QUBITS = cirq.LineQubit.range(3)


def export_of(readout):
    return cqnn.to_measured_qasm(cqnn.QNN.from_cirq(cirq.Circuit(cirq.I.on_each(QUBITS)), readout))


def first_fit(program):
    terms = [(index, term) for index, readout in enumerate(program.readouts) for term in readout]
    groups = []
    for index, term in sorted(terms, key=lambda pair: -len(pair[1].factors)):
        fitting = [g for g in groups if all(g[0].get(f.qubit, f) == f for f in term.factors)]
        if term.factors:
            groups += [] if fitting else [({}, [])]
            factors, members = fitting[0] if fitting else groups[-1]
            factors.update({factor.qubit: factor for factor in term.factors})
            members.append((index, term.coefficient, term.factors))
    return [(tuple(factors[qubit] for qubit in sorted(factors)), members) for factors, members in groups]


@pytest.mark.parametrize("seed", range(5))
def test_each_term_joins_the_first_setting_that_it_fits(seed):
    rng, qubits = np.random.default_rng(seed), cirq.LineQubit.range(6)
    strings = [
        cirq.DensePauliString("".join(rng.choice(list("IIIXYZ"), 6)), coefficient=rng.normal()).on(*qubits)
        for _ in range(300)
    ]
    readouts = [sum(strings[:200]), "general_sum", *strings[200:], "general_product", "z_sum"]
    program = cqnn.QNN(1, 6, readout=readouts).program
    found = [
        (s.factors, [(i, c, tuple(s.factors[bit] for bit in bits)) for i, c, bits in s.products])
        for s in measurement.settings(program)
    ]
    assert found == first_fit(program)


@pytest.mark.parametrize("shots", [100, 137, 1000, 10_000])
@pytest.mark.parametrize(
    ("readout", "usual", "rare"),
    [
        (cirq.Z(A), ["0"], ["1"]),
        (cirq.Z(A), ["1"], ["0"]),
        ("z_sum", ["000"], ["001"]),
        ("z_sum", ["000"], ["111"]),
        ("z_product", ["000", "011"], ["001", "010"]),
        (cirq.Z(A) - cirq.Z(B), ["00", "11"], ["01", "01"]),
        (cirq.Z(A) + 0.02 * cirq.Z(B), ["00", "10"], ["01", "11"]),
    ],
    ids=["top", "bottom", "sum", "terms together", "product", "terms that cancel", "a small wide term"],
)
def test_two_standard_errors_cover_92_percent_however_rare_an_outcome_is(readout, usual, rare, shots):
    export, events = export_of(readout), np.arange(101)

    def estimate(n_rare):
        counts = dict.fromkeys(usual + rare, 0)
        for keys, total in ((usual, shots - n_rare), (rare, n_rare)):
            for index, key in enumerate(keys):
                counts[key] += (total + index) // len(keys)
        return export.estimate(counts)

    values, stderr = np.array([estimate(int(count)) for count in events]).T
    chance = np.geomspace(5e-5, 50 / shots, 500)[:, None]
    truth = (1 - chance) * values[0] + chance * estimate(shots).values
    coverage = (binom.pmf(events, shots, chance) * (np.abs(values - truth) <= 2 * stderr)).sum(axis=1)
    assert coverage.min() >= 0.92


@pytest.mark.parametrize(("shots", "ones"), [(100, 50), (100, 15), (1000, 20), (10_000, 9980)])
def test_away_from_the_ends_the_error_is_that_of_the_scatter(shots, ones):
    F = 1 - 2 * ones / shots
    estimate = export_of(cirq.Z(A)).estimate({"0": shots - ones, "1": ones})
    assert estimate == pytest.approx((F, np.sqrt((1 - F**2) / (shots - 1))))


def test_a_circuit_whose_shots_agree_adds_nothing_beside_one_whose_shots_scatter():
    estimate = export_of(cirq.X(A) + cirq.Z(A)).estimate([{"0": 50, "1": 50}, {"0": 100}])
    assert estimate == pytest.approx((1, 1 / np.sqrt(99)))


def test_one_shot_has_an_infinite_error():
    assert export_of("z_sum").estimate({"001": 1}) == (1, np.inf)

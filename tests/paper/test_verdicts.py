"""Verdicts follow the losses: made-up studies in which the answer is plain get that answer."""

from types import SimpleNamespace

import pandas as pd
import pytest

from cqnn.paper import entanglement
from cqnn.paper.lab import QUICK
from cqnn.studies import describe


@pytest.fixture(autouse=True)
def uncounted(monkeypatch):
    """Counting harmonics is slow, and no verdict here reads them."""
    monkeypatch.setattr("cqnn.fourier.count", lambda net: 1)


def verdicts(part, gain):
    """The part's verdicts where A0's loss is 1, and A1's is lower by `gain(optimizer, L, Q)`."""

    def train(name, students, teacher):
        described = describe(students)
        rows = pd.concat(
            described.assign(optimizer=optimizer, draw=draw)
            for optimizer in ("adam", "lm")
            for draw in (0, 1)
        )
        loss = [
            (1 + row.draw) / (gain(row.optimizer, row.n_layers, row.n_qubits) if row.family == "A1" else 1)
            for row in rows.itertuples()
        ]
        unused = dict.fromkeys(["restart", "n_iter", "stop_reason", "seconds", "seed"], 0)
        return None, rows.assign(teacher=teacher.architecture.label, loss=loss, test_loss=loss, **unused)

    return [claim.verdict for claim in part(SimpleNamespace(train=train, sizes=QUICK)).claims]


def test_fig5_names_the_optimiser_that_a_claim_holds_with():
    found = verdicts(entanglement.fig5, lambda optimizer, n, q: n * q / 2.2 if optimizer == "adam" else 1 / q)
    assert found[:3] == ["does not hold", "holds with Adam only", "holds with Adam only"]
    assert found[3:5] == ["holds with Adam only"] * 2
    assert found[5:] == ["holds", "holds with Adam only", "holds", "holds with LM only"]


@pytest.mark.parametrize(
    ("gain", "expected"),
    [
        (lambda _, n, q: n * q / 7, ["holds"] * 3),
        (lambda _, n, q: 0.05, ["does not hold"] * 3),
        (lambda _, n, q: 2 if q == 4 and n != 8 else 0.5, ["holds", "does not hold", "does not hold"]),
    ],
)
def test_fig7_finds_where_a1_overtakes_a0_for_good(gain, expected):
    assert verdicts(entanglement.fig7, gain) == expected

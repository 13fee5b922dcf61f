"""The parts on width and noise: their controls are fair, and their verdicts follow the losses."""

from dataclasses import replace
from types import SimpleNamespace

import cirq
import numpy as np
import pandas as pd
import pytest

from cqnn import QNN, paper
from cqnn.paper import noise, width
from cqnn.paper.lab import QUICK
from cqnn.paper.rescaling import matching_readout
from cqnn.studies import Study, describe


def made_up_lab(held_out_loss, **sizes):
    """Every training loss is 1, so that only `held_out_loss(row, folder)` can decide a verdict."""

    def train(name, students, teacher, **options):
        study = Study(students, teacher, draws=2, restarts=1, n_samples=20, max_iter=0)
        fits = study.run(workers=1).assign(loss=1.0)
        fits = pd.concat([fits.assign(optimizer=key) for key in ("adam", "lm")], ignore_index=True)
        return study, fits.assign(test_loss=[held_out_loss(row, name) for row in fits.itertuples()])

    return SimpleNamespace(train=train, sizes=replace(QUICK, draws=1, **sizes), seed=0)


def test_wide_verdicts_follow_the_held_out_losses():
    def loss(row, _):
        if row.optimizer == "adam":
            return {"A0": 100, "A0 rescaled": 1, "A1": 2 / row.n_qubits}[row.student]
        return 1e-6 * {"A0": 100, "A0 rescaled": 100, "A1": row.n_qubits / 2}[row.student]

    section = width.wide(made_up_lab(loss, wide_depths=(1,), widths=(4, 8, 10)))
    verdicts = [claim.verdict for claim in section.claims]
    assert verdicts == ["holds", "holds with LM only", "holds with Adam only", "holds with LM only"]
    assert section.claims[1].measured[0] == "Adam: 4.0 at Q = 8, 5.0 at Q = 10"

    study = Study(QNN(1, 10, 2), QNN(1, 10, 2), draws=2, n_samples=20)
    least = min(study.samples(draw=draw).y.var() for draw in (0, 1))
    assert section.data.query("n_qubits == 10").loss_max.to_numpy() == pytest.approx(1 / least)


def test_noise_verdicts_follow_the_held_out_losses():
    def loss(row, folder):
        beaten = folder != "noise-0.0" and (row.student, row.optimizer) != ("A1 rescaled", "adam")
        return 1 if row.student.startswith("A0") else 2 if beaten else 0.5

    claims = noise.noise(made_up_lab(loss)).claims[2:]
    assert [claim.verdict for claim in claims] == ["does not hold", "holds with Adam only"]
    assert claims[0].measured[0] == "Adam: 2 at p = 0, 0.5 at p = 0.01"


def test_rescaling_undoes_depolarising_noise_without_entanglement():
    plain = QNN(3, 2, 2, "none")
    readout = matching_readout(noise.depolarized(plain, 0.05), plain)
    assert [term.coefficient for term in readout] == pytest.approx([(1 - 4 * 0.05 / 3) ** -6] * 2, abs=0.005)
    restored = noise.depolarized(QNN(3, 2, 2, "none", readout=readout), 0.05)
    params, X = plain.random_params(0), np.random.default_rng(0).uniform(size=(5, 2))
    assert restored.predict(params, X) == pytest.approx(plain.predict(params, X), rel=0.005)


@pytest.mark.parametrize(("amplitudes", "count"), [([1, 1, 1, 1], 4), ([0.1, 2, 0.1], 1), ([0.1, 1, 0.1], 2)])
def test_strong_harmonics_hold_99_percent_of_the_power(amplitudes, count):
    assert noise.n_strong(np.array(amplitudes)) == count


def test_a_noisy_student_is_named_apart_from_its_noiseless_twin():
    net = QNN(2, 2)
    circuit = QNN.from_program(net.program).with_noise(cirq.bit_flip(0.1))
    table = describe([net, noise.depolarized(net, 0.1), circuit])
    assert table.student.tolist() == ["A1(2,2)", "A1(2,2) noisy", "noisy circuit"]
    assert table.family.tolist() == ["A1", "A1 noisy", "noisy circuit"]
    assert table.n_layers[:2].tolist() == [2, 2]
    assert table.n_harmonics.tolist() == [45, None, None]


@pytest.mark.parametrize("name", ["wide", "noise"])
def test_cuda_refuses_these_parts_by_name_before_it_writes(tmp_path, name):
    with pytest.raises(ValueError, match=f"engine must be 'native' for {name},"):
        paper.reproduce(tmp_path / "paper", ["table1", name], engine="cuda")
    assert not (tmp_path / "paper").exists()


def test_cuda_makes_all_the_other_parts(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(paper, "PARTS", dict.fromkeys(paper.PARTS, lambda lab: None))
    monkeypatch.setattr(paper.report, "write_section", lambda folder, name, section: made.append(name))
    paper.reproduce(tmp_path, engine="cuda")
    assert made == ["table1", "table2", *(f"fig{n}" for n in range(1, 8)), "readouts"]

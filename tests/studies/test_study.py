import cirq
import numpy as np
import pandas as pd
import pytest
import sympy

import cqnn
from cqnn import QNN
from cqnn.studies import Study, best_restarts, describe, params_by_name, summarize
from cqnn.studies.teachers import drawn_model
from tests.oracles import paper_output, random_case
from tests.studies.cases import small_study

SMALL = {"draws": 2, "restarts": 3, "n_samples": 20, "max_iter": 5}
A0, A1 = QNN(2, 2, 1, "none"), QNN(2, 2, 1, "all")


def wave(X):
    return np.sin(3 * X[:, 0])


def run(students=(A0, A1), teachers=(A1, wave), **options):
    return Study(students, teachers, **SMALL | options).run(workers=1)


def test_each_row_is_one_fit_whose_losses_cirq_confirms():
    study = Study([A0, A1], A1, **SMALL, n_test=7)
    table = study.run()
    assert len(table) == study.n_fits == 12
    assert not table.duplicated(["teacher", "draw", "student", "restart"]).any()
    assert (table.seconds > 0).all()
    teacher = drawn_model(A1, seed=0, draw=1).params
    X, _, X_test, _ = study.samples("A1(2,2)", 1)
    assert (len(X), len(X_test)) == (20, 7)
    assert not np.isin(X_test, X).any()
    row = table.query("student == 'A0(2,2)' and draw == 1").iloc[-1]
    for rows, loss in ((X, row.loss), (X_test, row.test_loss)):
        errors = [paper_output(row.params, x, 2, 2, "none") - paper_output(teacher, x, 2, 2) for x in rows]
        assert loss == pytest.approx(np.mean(np.square(errors)), rel=1e-9)


def test_counts_are_those_of_the_papers_table_2():
    table = run().drop_duplicates("student")
    assert table.n_harmonics.tolist() == [12, 45]
    assert table.gamma.tolist() == [12 / 12, 45 / 12]


def test_counts_stay_exact_beyond_64_bits_and_beyond_floats():
    table = describe([QNN(2, q, 1, "none", readout="z_product") for q in (30, 500)])
    assert table.n_harmonics.tolist() == [6**30, 6**500]
    assert table.gamma.tolist() == [pytest.approx(6**30 / 180), np.inf]


def test_students_start_alike_where_their_parameters_have_the_same_name():
    beta, other, x = sympy.symbols("beta_1_0 other x")
    qubit = cirq.LineQubit(0)
    own = QNN.from_cirq(cirq.Circuit(cirq.rx(other * x + beta)(qubit)), "z_sum", [x], [other, beta])
    students = {"A0": A0, "deeper": QNN(3, 3, 1), "fixed": QNN(2, 2, 1, frequencies="unit"), "own": own}
    starts = pd.DataFrame(
        {"draw": row.draw, "restart": row.restart, "name": name, "value": value}
        for row in run(students, wave, max_iter=0).itertuples()
        for name, value in zip(students[row.student].param_names, row.params, strict=True)
    )
    assert (starts.groupby(["draw", "restart", "name"]).value.nunique() == 1).all()
    assert starts.query("name == 'beta_1_0'").value.value_counts().tolist() == [4] * 6


def test_starts_are_uniform_and_never_the_teacher():
    values = params_by_name(QNN(40, 10, 3, "none"), seed=1)
    assert np.abs(np.sort(values) - np.linspace(-np.pi / 2, np.pi / 2, len(values))).max() < 0.12
    assert run(A1, A1, max_iter=0).loss.min() > 1e-4


def test_a_rows_seed_repeats_its_fit():
    study = Study(A1, wave, **SMALL, optimizer="adam", learning_rate=0.1)
    row = study.run().iloc[-1]
    X, y, *_ = study.samples("wave", row.draw)
    again = cqnn.fit(A1, X, y, "adam", init=params_by_name(A1, row.seed), max_iter=5, learning_rate=0.1)
    np.testing.assert_array_equal(again.params, study.model(row).params)


def test_a_fit_depends_on_the_seed_and_not_on_the_rest_of_the_study():
    key = ["teacher", "draw", "student", "restart"]
    whole = run().set_index(key).loss
    part = run([A1], [wave, A1], draws=1, restarts=2).set_index(key).loss
    assert part.tolist() == whole[part.index].tolist()
    assert not np.isin(run(seed=1).loss, whole).any()


def test_summary_has_the_papers_mean_and_deviation_of_each_draws_best_restart():
    table = run(draws=4)
    fits = table.query("teacher == 'wave' and student == 'A1(2,2)'")
    losses, held_out = (fits[name].to_numpy().reshape(4, 3) for name in ("loss", "test_loss"))
    best = losses.min(axis=1)
    row = summarize(table).set_index(["teacher", "student"]).loc["wave", "A1(2,2)"]
    assert row.loss_mean == pytest.approx(best.sum() / 4)
    assert row.loss_std == pytest.approx(np.sqrt(((best - best.mean()) ** 2).sum() / 4))
    assert row.test_loss_mean == pytest.approx(held_out[range(4), losses.argmin(axis=1)].mean())
    assert (row.draws, row.n_harmonics) == (4, 45)


def test_tables_of_two_optimisers_are_summarised_apart():
    both = pd.concat([run(A0, wave), run(A0, wave, optimizer="gd")])
    assert summarize(both).optimizer.tolist() == ["lm", "gd"]
    assert len(best_restarts(both)) == 4


def test_studies_that_a_table_cannot_tell_apart_are_not_merged():
    with pytest.raises(ValueError, match="results must hold each fit once"):
        summarize(pd.concat([run(A0, wave), run(A0, wave, n_samples=3)]))


def test_a_list_of_one_readout_learns_a_flat_teacher():
    listed = run(QNN(2, 2, 1, "none", readout=["z_sum"]), wave)
    assert listed.test_loss.tolist() == run(A0, wave).test_loss.tolist()


def test_any_network_can_be_a_student_or_a_teacher(tmp_path):
    networks = [
        random_case(3).network(),
        QNN(2, 2, 2, absolute=True),
        QNN(2, 3, 2, entangler="cz_ring", frequencies="unit"),
        QNN(2, 2, 2, entangler=lambda qubits: cirq.ZZ(*qubits) ** sympy.Symbol("t")),
    ]
    teachers = [*networks, cqnn.Model(networks[1], networks[1].random_params(0))]
    summary = summarize(Study(networks, teachers, **SMALL).run(tmp_path))
    assert len(summary) == 20
    assert np.isfinite(summary.loss_mean).all()
    assert (
        summary.gamma.isna().tolist() == summary.n_harmonics.isna().tolist() == [True, True, False, False] * 5
    )


def test_several_readouts_are_rescaled_one_by_one():
    net = QNN(1, 2, 2, readout=["z_sum", "y_product"])
    study = Study(net, {"t": net}, **SMALL, rescale=True, bounds=[(-3, -2), (5, 6)])
    X, y, X_test, y_test = study.samples("t", 1)
    assert (y.min(axis=0).tolist(), y.max(axis=0).tolist()) == ([0, 0], [1, 1])
    assert (np.floor(X) == [-3, 5]).all()
    np.testing.assert_array_equal(study.target("t", 1)(X_test), y_test)
    assert np.isfinite(study.run().test_loss).all()


def test_networks_are_named_by_what_sets_them_apart():
    students = [A0, A0, QNN(2, 2, 1, readout="z_product"), QNN(1, 2, 1, "last", "y")]
    assert list(Study(students, wave).students) == [
        "A0(2,2)",
        "A0(2,2) #2",
        "A1(2,2) z_product",
        "A-last(1,2) encoding=y",
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"students": []}, ValueError, "students must not be empty"),
        ({"students": [A0, wave]}, TypeError, "students must be cqnn.QNN"),
        ({"students": {1: A0}}, TypeError, "keys of students"),
        ({"students": [A0, QNN(1, 1, 2)]}, ValueError, "students must agree"),
        ({"teachers": QNN(1, 1, 2)}, ValueError, "teachers must take 1 input"),
        ({"teachers": 3}, TypeError, "teachers must be"),
        ({"teachers": lambda X: X[:3]}, ValueError, "teacher 'lambda' must have shape"),
        ({"teachers": lambda X: X * np.nan}, ValueError, "teacher 'lambda' must be finite"),
        ({"draws": 0}, ValueError, "draws"),
        ({"restarts": 10**9}, ValueError, "a study may have"),
        ({"n_samples": 10**12}, ValueError, "n_samples and n_test may ask"),
        ({"bounds": (1, 0)}, ValueError, "bounds"),
        ({"optimizer": "sgd"}, ValueError, "optimizer"),
        ({"learning_rate": 0.1}, ValueError, "learning_rate"),
        ({"engine": "gpu"}, ValueError, "engine must be one of"),
        ({"seed": None}, TypeError, "seed"),
    ],
)
def test_bad_settings_are_refused_at_once(arguments, error, message):
    with pytest.raises(error, match=message):
        Study(**{"students": A0, "teachers": wave} | arguments)


def test_a_teacher_whose_loss_overflows_is_named():
    study = small_study(teachers={"tame": np.sin, "wild": lambda X: 1e200 * X})
    with pytest.raises(ValueError, match="got inf for teacher 'wild'"):
        study.run()

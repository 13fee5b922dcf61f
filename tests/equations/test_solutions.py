"""`solve` against closed forms and SciPy, and what can be done with its model."""

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_bvp, solve_ivp
from sympy import Eq, exp, pi, sin

import cqnn
from benchmarks.equation_problems import PUBLISHED, SMOOTH, Problem, dirichlet, t, u, v, x, y

pytestmark = pytest.mark.filterwarnings("error")

DECAY = u(t).diff(t) + u(t), [u(0) - 1], {t: (0, 1)}
CIRCLE = [Eq(u(t).diff(t), -v(t)), Eq(v(t).diff(t), u(t))], [u(0) - 1, v(0)], {t: (0, 2)}
TIMES = np.linspace(0, 1, 30)[:, None]


def solved(problem, **options):
    return cqnn.solve(problem.equations, problem.conditions, problem.domain, **options)


@pytest.mark.parametrize("name", SMOOTH)
def test_smooth_problems_are_solved_and_their_errors_are_not_understated(name):
    solution = solved(SMOOTH[name])
    _, error = SMOOTH[name].errors(solution.model)
    assert solution.converged
    assert error < min(1e-6, 10 * solution.error + 1e-12)


@pytest.mark.parametrize("name", ["u″ + sin 4x = 0", "Diffusion", "Helmholtz"])  # the others take 10 s
def test_published_errors_are_beaten_tenfold(name):
    problem, published = PUBLISHED[name]
    assert max(problem.errors(solved(problem).model)) < published / 10


OTHERS = {
    "singular coefficient": Problem(
        u(x).diff(x, 2) + 2 / x * u(x).diff(x) + u(x) ** 5, [u(0) - 1], {x: (0, 5)}, [(1 + x**2 / 3) ** -0.5]
    ),
    "no condition at singular ends": Problem(
        ((1 - x**2) * u(x).diff(x)).diff(x) + 12 * u(x), [u(1) - 1], {x: (-1, 1)}, [sympy.legendre(3, x)]
    ),
    "backwards": Problem(u(t).diff(t) - 1 - u(t) ** 2, {u(1): 0}, {t: (-0.4, 1)}, [sympy.tan(t - 1)]),
    "unevaluated": Problem(Eq(sympy.Derivative(u(x) ** 2, x), 1), Eq(u(0), 1), {x: (0, 3)}, [(1 + x) ** 0.5]),
    "scaled argument": Problem(u(t).diff(t) - u(t / 2) ** 2, [u(0) - 1], {t: (0, 1)}, [exp(t)]),
    "algebraic unknown": Problem(
        [u(t).diff(t) - v(t), v(t) + u(t) ** 2], [u(0) - 1], {t: (0, 1)}, [1 / (1 + t), -1 / (1 + t) ** 2]
    ),
    "unlike sizes": Problem(
        [u(t).diff(t) - 1e12 * v(t), v(t).diff(t) + 1e-12 * u(t)],
        [u(0), v(0) - 1e-6],
        {t: (0, 9)},
        [1e6 * sin(t), 1e-6 * sympy.cos(t)],
    ),
    "surplus that agrees": Problem(u(x).diff(x) - u(x), [u(0) - 1, u(1) - sympy.E], {x: (0, 1)}, [exp(x)]),
    "arguments in another order": Problem(
        u(t, x).diff(t) - u(t, x).diff(x, 2),
        [u(0, x) - sin(x), u(t, 0), u(t, pi)],
        {x: (0, pi), t: (0, 1)},
        [sin(x) * exp(-t)],
    ),
    "mixed derivative": Problem(
        u(x, y).diff(x, y) - (1 + x * y) * u(x, y),
        [u(0, y) - 1, u(x, 0) - 1],
        {x: (0, 1), y: (0, 1)},
        [exp(x * y)],
    ),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_ways_to_pose_a_problem(name):
    assert OTHERS[name].errors(solved(OTHERS[name]).model)[1] < 1e-7


def test_a_wide_swing_over_a_long_time_does_not_creep_to_rest():
    conditions = [u(0) - 2.5, u(t).diff(t).subs(t, 0)]
    solution = cqnn.solve(u(t).diff(t, 2) + sin(u(t)), conditions, {t: (0, 30)})
    right = solve_ivp(lambda _, s: [s[1], -np.sin(s[0])], (0, 30), [2.5, 0], "DOP853", rtol=1e-12, atol=1e-12)
    assert_allclose(solution.model.predict(right.t[:, None]), right.y[0], atol=1e-7)


def test_blasius_matches_scipy():
    conditions = [u(0), u(x).diff(x).subs(x, 0), u(x).diff(x).subs(x, 10) - 1]
    solution = cqnn.solve(2 * u(x).diff(x, 3) + u(x) * u(x).diff(x, 2), conditions, {x: (0, 10)})
    mesh = np.linspace(0, 10, 100)
    right = solve_bvp(
        lambda _, f: [f[1], f[2], -f[0] * f[2] / 2],
        lambda a, b: [a[0], a[1], b[1] - 1],
        mesh,
        [mesh, mesh**0, 0 * mesh],
        tol=1e-8,
    )
    assert_allclose(
        solution.model.derivatives([0, 1, 2]).predict(mesh[:, None]), right.sol(mesh).T, atol=1e-6
    )


def test_a_very_thin_layer_is_stretched_and_still_has_a_file(tmp_path):
    problem = dirichlet(1e-5 * u(x).diff(x, 2) + u(x).diff(x), 1 + exp(-1e5 * x), {x: (0, 1)})
    cqnn.save(solved(problem, effort=0.02).model, tmp_path / "layer.json")
    X = np.geomspace(1e-8, 1, 200)
    assert_allclose(cqnn.load(tmp_path / "layer.json").predict(X[:, None]), 1 + np.exp(-1e5 * X), atol=1e-6)


def test_a_guess_picks_the_upper_solution_of_bratu():
    problem = u(x).diff(x, 2) + exp(u(x)), [u(0), u(1)], {x: (0, 1)}
    theta = [float(sympy.nsolve(y - sympy.sqrt(2) * sympy.cosh(y / 4), start)) for start in (1, 11)]
    peaks = [cqnn.solve(*problem, guess=guess).model.predict([[0.5]])[0] for guess in (None, 4 * sin(pi * x))]
    assert_allclose(peaks, 2 * np.log(np.cosh(np.array(theta) / 4)), rtol=1e-7)


def test_unknowns_follow_their_equations_or_else_their_names():
    equations, conditions, domain = CIRCLE
    swapped = cqnn.solve(equations[::-1], conditions, domain)
    assert swapped.unknowns == (v(t), u(t))
    assert_allclose(swapped.model.predict(TIMES), np.hstack([np.sin(TIMES), np.cos(TIMES)]), atol=1e-8)
    sides = [equation.lhs - equation.rhs for equation in equations]
    assert cqnn.solve([sides[1] + sides[0], sides[1] - sides[0]], conditions, domain).unknowns == (u(t), v(t))


def test_the_model_is_a_circuit_with_a_spectrum_qasm_and_a_file(tmp_path):
    model = cqnn.solve(u(t).diff(t) + u(t), [u(10) - 1], {t: (10, 11)}).model
    state = cirq.final_state_vector(
        model.net.circuit(model.params, model.scaled_inputs([[10.5]])[0]), dtype=complex
    )
    order = {qubit: index for index, qubit in enumerate(model.net.qubits)}
    readout = model.net.observable(model.params).expectation_from_state_vector(state, order).real
    assert_allclose(model.unscaled_outputs(readout), np.exp(-0.5), atol=1e-8)
    assert_allclose(cqnn.fourier.spectrum(model)(10 + TIMES), np.exp(-TIMES[:, 0]), atol=1e-8)
    assert f"qubit[{model.net.n_qubits}]" in cqnn.to_qasm(model, x=[10.5], version=3)
    cqnn.save(model, tmp_path / "decay.json")
    assert_array_equal(cqnn.load(tmp_path / "decay.json").predict(10 + TIMES), model.predict(10 + TIMES))


def test_residuals_are_in_the_users_units():
    net = cqnn.QNN(n_layers=1, n_qubits=1)
    with pytest.warns(UserWarning, match="net cannot follow"):
        solution = cqnn.solve(Eq(7 * u(t).diff(t), -(u(t) ** 2)), [u(0) - 50], {t: (0, 1)}, net=net)
    below, here, above = (solution.model.predict(TIMES + step) for step in (-1e-5, 0, 1e-5))
    assert not solution.converged
    assert np.abs(solution.residuals(TIMES)).max() > 1
    assert_allclose(solution.residuals(TIMES)[:, 0], 7 * (above - below) / 2e-5 + here**2, atol=1e-3)


def test_a_seed_gives_one_result_on_any_number_of_threads():
    first = cqnn.solve(*CIRCLE, seed=3).model.params
    cqnn.set_threads(1)
    try:
        assert_array_equal(cqnn.solve(*CIRCLE, seed=3).model.params, first)
    finally:
        cqnn.set_threads(None)
    assert not np.array_equal(cqnn.solve(*CIRCLE, seed=4).model.params, first)


def test_your_own_entangled_network_is_the_one_that_is_trained():
    net = cqnn.QNN(n_layers=3, n_qubits=3)
    solution = cqnn.solve(u(t).diff(t) + u(t) ** 2, [u(100) - 1], {t: (100, 101)}, net=net, effort=0.1)
    assert solution.model.net is net
    assert_allclose(solution.model.predict(100 + TIMES), 1 / (1 + TIMES[:, 0]), atol=1e-5)


@pytest.mark.parametrize("readout", ["z_sum", [cirq.Z(cirq.q(0)), cirq.Z(cirq.q(1))]])
def test_a_system_shares_a_list_of_readouts_or_copies_one(readout):
    solution = cqnn.solve(*CIRCLE, net=cqnn.QNN(2, 2, entangle="none", readout=readout), effort=0.1)
    assert solution.model.net.n_qubits == (4 if readout == "z_sum" else 2)
    assert_allclose(solution.model.predict(TIMES), np.hstack([np.cos(TIMES), np.sin(TIMES)]), atol=1e-5)


def test_a_chebyshev_tower_gets_inputs_at_which_it_is_smooth():
    qubits = cirq.LineQubit.range(10)
    tower = cirq.Circuit(cirq.ry((1 + qubit.x) * sympy.acos(x))(qubit) for qubit in qubits)
    net = cqnn.QNN.from_cirq(tower, "general_sum", inputs=[x])
    solution = cqnn.solve(u(t).diff(t) + u(t), [u(5) - 1], {t: (5, 6)}, net=net, effort=0.1)
    assert_allclose(solution.model.predict(5 + TIMES), np.exp(-TIMES[:, 0]), atol=1e-7)


def test_the_progress_bar_shows_the_residual(capsys):
    cqnn.solve(*DECAY)
    assert not capsys.readouterr().err
    cqnn.solve(*DECAY, progress=True)
    assert "qubits, residual" in capsys.readouterr().err

"""The plot of a solved differential equation."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import cqnn

x, t = sympy.symbols("x t")
u, v = sympy.symbols("u v", cls=sympy.Function)


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def drift():
    conditions = [u(x, 0) - sympy.sin(x), u(0, t) + sympy.sin(t)]
    return cqnn.solve(u(x, t).diff(t) + u(x, t).diff(x), conditions, {x: (0, 2), t: (0, 1)})


def test_a_system_has_a_curve_for_each_unknown():
    circle = cqnn.solve([u(t).diff(t) + v(t), v(t).diff(t) - u(t)], [u(0) - 1, v(0)], {t: (0, 3)})
    lines = cqnn.plots.solution(circle).lines
    assert [line.get_label() for line in lines] == ["u", "v"]
    for line, function in zip(lines, (np.cos, np.sin), strict=True):
        assert_allclose(line.get_ydata(), function(line.get_xdata()), atol=1e-7)


def test_two_inputs_make_an_image_of_the_solution_or_its_residual(drift):
    ax = cqnn.plots.solution(drift)
    assert (ax.get_xlabel(), ax.get_ylabel(), *ax.images[0].get_extent()) == ("x", "t", 0, 2, 0, 1)
    assert_allclose(ax.images[0].get_array()[0, -1], np.sin(2), atol=0.01)
    assert 0 < np.abs(cqnn.plots.solution(drift, residual=True).images[0].get_array()).max() < 1e-6


def test_a_fixed_input_leaves_a_curve(drift):
    ax = cqnn.plots.solution(drift, at={x: 1.5})
    assert (ax.get_xlabel(), ax.get_title()) == ("t", "x = 1.5")
    assert_allclose(ax.lines[0].get_ydata(), np.sin(1.5 - ax.lines[0].get_xdata()), atol=1e-7)
    with pytest.raises(ValueError, match="leave one"):
        cqnn.plots.solution(drift, at={x: 1, t: 0})

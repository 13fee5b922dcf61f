import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from cqnn import QNN, Model, QNNRegressor, plots
from tests.oracles import paper_output


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_fit_draws_the_data_and_the_curve_in_the_users_units(ax):
    model = Model(QNN(1, 1, 1), [1.5, 0, 0], input_scale=10, output_offset=5)
    X = np.array([7.0, 2.0, 4.0])
    assert plots.fit(model, X, X + 1, ax=ax) is ax
    data, curve = (line.get_xydata() for line in ax.lines)
    np.testing.assert_array_equal(data, np.c_[X, X + 1])
    assert curve[[0, -1], 0].tolist() == [2, 7]
    np.testing.assert_allclose(curve[:, 1], 5 + np.cos(0.3 * curve[:, 0]))


def test_fit_with_several_inputs_draws_one_output_against_its_targets(ax):
    X = np.arange(8.0).reshape(4, 2)
    plots.fit(lambda rows: 2 * rows, X, X, output=1, target_name=r"$\nonsense$", ax=ax)
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), np.c_[X[:, 1], 2 * X[:, 1]])
    ax.figure.draw_without_rendering()


def test_a_map_has_each_value_at_its_own_place(ax):
    net = QNN(2, 2, 2)
    params = net.random_params(0)
    assert plots.prediction_map(net, params, bounds=[(0, 2), (-1, 0)], ax=ax) is ax
    image = ax.images[0]
    assert (image.origin, list(image.get_extent())) == ("lower", [0, 2, -1, 0])
    rows, columns = image.get_array().shape
    x = [2 * 100.5 / columns, -1 + 7.5 / rows]
    assert image.get_array()[7, 100] == pytest.approx(paper_output(params, x, 2, 2))


def test_a_regressor_is_drawn_where_its_data_lie_and_keeps_its_columns_in_order(ax):
    table = pd.DataFrame({"a": [100.0, 101, 102, 103], "b": [-10.0, 0, -50, -20]})
    regressor = QNNRegressor(n_layers=1, n_qubits=1, random_state=0).fit(table, table.a)
    low, high = np.reshape(plots.prediction_map(regressor, ax=ax).images[0].get_extent(), (2, 2)).T
    np.testing.assert_allclose([(low + high) / 2, (high - low) / 4], [table.mean(), table.std(ddof=0)])
    with pytest.raises(ValueError, match="in that order"):
        plots.fit(regressor, table[["b", "a"]], table.a, ax=ax)


@pytest.mark.parametrize(("bounds", "extent"), [(None, [5, 7, 2, 5]), ((-1, 1), [-1, 1, -1, 1])])
def test_a_models_map_covers_its_networks_unit_square_by_default(ax, bounds, extent):
    model = Model(QNN(1, 1, 2), np.ones(4), input_offset=5, input_scale=[2, -3])
    assert list(plots.prediction_map(model, bounds=bounds, ax=ax).images[0].get_extent()) == extent


def test_residuals_are_target_minus_model_on_a_centred_scale(ax):
    image = plots.residual_map(lambda X: X[:, 0], lambda X: X[:, 0] + 3, ax=ax).images[0]
    np.testing.assert_allclose(image.get_array(), 3)
    assert image.get_clim() == pytest.approx((-3, 3))


def test_without_axes_a_plot_gets_a_new_figure():
    first, second = (plots.prediction_map(lambda X: X[:, 0]) for _ in range(2))
    assert first.figure is not second.figure
    pyplot.close("all")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plots.fit(np.sin, [1, 2], [1, 2, 3]), "y must have shape"),
        (lambda: plots.fit(np.sin, [], []), "X must have"),
        (lambda: plots.fit(np.sin, [1, 2], [1, 2], output=1), "output must be below 1"),
        (lambda: plots.prediction_map(QNN(1, 1, 2)), "params must be given"),
        (lambda: plots.prediction_map(QNN(1, 1, 1), np.ones(3)), "model must have 2 inputs"),
        (lambda: plots.prediction_map(np.sin, bounds=[(0, 1), (1, 1)]), "bounds"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_figure(draw, message):
    before = pyplot.get_fignums()
    with pytest.raises(ValueError, match=message):
        draw()
    assert pyplot.get_fignums() == before

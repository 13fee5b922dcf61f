import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import cqnn

X = np.random.default_rng(0).uniform(-1, 1, (40, 3))
Y = np.where(X[:, 0] > 0, "$up$", "_down")
HELD = np.arange(40) < 10


@pytest.fixture
def ax():
    return Figure().add_subplot()


def fitted(n_inputs):
    return cqnn.QNNClassifier(1, 1, restarts=2, random_state=0).fit(X[:, :n_inputs], Y)


def test_one_input_gives_each_classes_probability(ax):
    cqnn.plots.fit(classifier := fitted(1), X[:, 0], Y, held_out=HELD, ax=ax)
    x, chances = ax.lines[1].get_data()
    np.testing.assert_allclose(chances, classifier.predict_proba(x[:, None])[:, 1])
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$up\$", "_down", "held out"]


def test_two_inputs_give_regions_in_the_colours_of_their_rows(ax):
    cqnn.plots.fit(fitted(2), X[:, :2], Y, ax=ax)
    middle = ax.images[0].get_array()[80, :, :3]
    np.testing.assert_allclose([middle[-20], middle[20]], [to_rgb(line.get_color()) for line in ax.lines])
    assert ax.lines[0].get_xdata().min() > 0


def test_more_inputs_give_counts_of_the_rows_held_out(ax):
    y = np.where(np.arange(40) == 0, "new", Y)
    cqnn.plots.fit(classifier := fitted(3), X, y, held_out=HELD, ax=ax)
    names, predicted = ["$up$", "_down", "new"], classifier.predict(X)
    expected = [np.sum(HELD & (y == truth) & (predicted == guess)) for truth in names for guess in names]
    assert [int(text.get_text()) for text in ax.texts] == expected


def test_a_map_shows_one_classes_probability(ax):
    cqnn.plots.prediction_map(classifier := fitted(2), bounds=(0, 1.6), output=1, ax=ax)
    assert ax.images[0].get_array()[0, 0] == pytest.approx(classifier.predict_proba([[0.005, 0.005]])[0, 1])
    assert ax.images[0].get_clim() == (0, 1)

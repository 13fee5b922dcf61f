import numpy as np
import pytest
from matplotlib.figure import Figure

from cqnn import QNN, fourier, plots


def drawn(terms, **options):
    ax = plots.spectrum(terms, ax=Figure().add_subplot(), **options)
    ax.figure.draw_without_rendering()
    return ax


def spectrum(n_inputs):
    net = QNN(2, 2, n_inputs)
    return fourier.spectrum(net, net.random_params(seed=0))


@pytest.mark.parametrize("log", [False, True])
def test_one_input_has_a_stem_for_each_term(log):
    terms = spectrum(1)
    points = drawn(terms, log=log).lines[0].get_xydata()
    np.testing.assert_array_equal(
        points[np.argsort(points[:, 0])].T, [terms.frequencies[:, 0], terms.amplitudes]
    )


@pytest.mark.parametrize("log", [False, True])
def test_two_inputs_have_a_dot_for_each_of_the_largest(log):
    terms = spectrum(3)
    ax = drawn(terms, inputs=[2, 0], max_terms=10, log=log)
    dots = ax.collections[0]
    np.testing.assert_array_equal(dots.get_array(), np.sort(terms.amplitudes)[-10:])
    np.testing.assert_array_equal(abs(dots.get_offsets()[-1]), abs(terms.largest(2).frequencies[0, [2, 0]]))
    assert (ax.get_title("right"), ax.get_xlabel()[-2:]) == ("largest 10 of 45 terms", "x2")


def test_sampled_spectra_peaks_and_nothing():
    net, params = QNN(1, 1), [5, 0.2, 0.3]
    np.testing.assert_allclose(
        drawn(fourier.sample_spectrum(net, params), log=True).lines[1].get_xdata(), [-10, 10], 1e-4
    )
    np.testing.assert_allclose(drawn(fourier.peaks(net, params, [0, 3])).lines[0].get_xdata(), [10])
    assert not len(drawn(spectrum(2).largest(0), log=True).collections[0].get_offsets())


def test_bad_arguments():
    for inputs in (None, [0, 0], [3], []):
        with pytest.raises(ValueError, match="inputs must be one or two"):
            plots.spectrum(spectrum(3), inputs=inputs)
    with pytest.raises(TypeError, match="terms must come from"):
        plots.spectrum(QNN(1, 1))

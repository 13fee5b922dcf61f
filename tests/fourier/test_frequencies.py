from fractions import Fraction

import numpy as np
import pytest

from cqnn._fourier import PRIME
from cqnn.fourier.frequencies import Frequencies
from cqnn.fourier.relations import simple_fraction

ROOT2, ROOT3 = 2**0.5, 3**0.5
POOLS = {
    "decimals and a root": [0.1, 0.2, 0.3, 1, ROOT2, 1 + ROOT2, 8**0.5],
    "sums": [0.5, 1, ROOT2, ROOT3, ROOT2 + ROOT3, ROOT2 - 1, np.pi, 1 + np.pi, 2 * ROOT3 - ROOT2],
    "logarithms": np.log([2, 3, 4, 5, 6, 9, 10, 12, 15]),
    "a grid up to π": np.linspace(0.1, np.pi, 9),
    "a grid from a root": np.linspace(ROOT2, 7, 12),
    "powers": np.geomspace(1, 8, 7),
    "random": np.random.default_rng(0).random(6),
    "rounded": np.random.default_rng(0).random(9).round(3),
}


@pytest.mark.parametrize("pool", POOLS)
def test_keys_are_equal_exactly_where_frequencies_are(pool):
    rng = np.random.default_rng(0)
    for size in [*range(2, 10)] * 5:
        slopes = rng.choice(POOLS[pool], size) * rng.choice([-1, 1], size)
        values, keys = np.zeros(1), np.zeros(1, np.int64)
        for slope, (key, _) in zip(slopes, Frequencies.at(slopes[:, None]).shifts, strict=True):
            values = np.concatenate([values, values + slope, values - slope])
            keys = np.concatenate([keys, (keys + key) % PRIME, (keys - key) % PRIME])
        order = np.argsort(values)
        np.testing.assert_array_equal(np.diff(values[order]) > 1e-12, np.diff(keys[order]) != 0)


@pytest.mark.parametrize(
    ("slopes", "shared"),
    [
        (3.0 ** np.arange(34)[:, None], []),
        (np.pi * 3.0 ** np.arange(20)[:, None], []),
        (np.random.default_rng(0).random((100, 1)), []),
        ([[1], [2], [7]], [0, 1]),
        ([[1], [2], [6]], [0, 1, 2]),
        ([[0.15], [0.3]], [0, 1]),
        ([[1, 0], [1, 0], [1, 1]], [0, 1]),
        ([[0], [1]], [0]),
    ],
)
def test_which_encodings_share_a_frequency(slopes, shared):
    assert sorted(Frequencies.at(np.array(slopes, float)).shared) == shared


def test_simple_fractions():
    assert simple_fraction(0.1 + 0.2) == Fraction(3, 10)
    assert simple_fraction(-22 / 7) == Fraction(-22, 7)
    assert simple_fraction(1.2345678e-20) == Fraction(12345678, 10**27)
    assert simple_fraction(ROOT2) is None

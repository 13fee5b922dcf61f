"""Studies that several tests and their child processes share."""

import numpy as np
import pandas as pd

from cqnn import QNN
from cqnn.studies import Study


def small_study(**changes):
    """With no changes, the study in tests/data/study_format_1."""
    settings = {
        "students": [QNN(1, 2, 1, "none"), QNN(1, 2, 1, "all")],
        "teachers": {"network": QNN(2, 2, 1), "wave": lambda X: np.sin(3 * X[:, 0])},
        "draws": 1,
        "restarts": 2,
        "n_samples": 16,
        "max_iter": 4,
    }
    return Study(**settings | changes)


def long_study():
    """Long enough to be stopped midway."""
    return small_study(draws=2, restarts=8, optimizer="adam", max_iter=500)


def assert_same_numbers(left, right):
    pd.testing.assert_frame_equal(
        left.drop(columns="seconds"), right.drop(columns="seconds"), check_exact=True
    )

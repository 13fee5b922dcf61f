"""Random generators from users' seeds."""

from typing import Any

import numpy as np


def generator(seed: Any, name: str = "seed", spawn: bool = False) -> np.random.Generator:
    """NumPy's generator for the argument `name`, or with `spawn` an independent one that it seeds.

    Starts are spawned, or a student would start on the teacher that `random_params(seed)` drew.
    """
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"{name} must be a non-negative integer, a generator or None; got {seed!r}"
        ) from None
    return np.random.default_rng(rng.integers(2**63)) if spawn else rng

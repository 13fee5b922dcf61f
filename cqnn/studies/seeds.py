"""Random numbers that depend on a seed and on what they are for, never on the order of the work."""

from __future__ import annotations

import hashlib

import numpy as np

from .._support.validation import Array
from ..network import QNN

_SEED_BYTES = 6  # Few enough that a seed survives JSON and spreadsheets exactly.


def derive(seed: int, *purpose: str | int) -> int:
    """An independent seed for this purpose."""
    key = "/".join(map(str, (seed, *purpose))).encode()
    return int.from_bytes(hashlib.blake2b(key, digest_size=_SEED_BYTES).digest())


def params_by_name(net: QNN, seed: int) -> Array:
    """Parameters uniform in [−π/2, π/2]. Each depends on the seed and its own name alone.

    Returns
    -------
    ndarray (n_params,)

    Examples
    --------
    >>> import cqnn
    >>> shallow, deep = (cqnn.studies.params_by_name(cqnn.QNN(layers, 1), seed=0) for layers in (1, 2))
    >>> set(shallow) < set(deep)
    True
    """
    fractions = (derive(seed, name) / 256**_SEED_BYTES for name in net.param_names)
    return np.array([np.pi * (fraction - 0.5) for fraction in fractions])

"""Users' data, checked and placed on the engine."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from ..engines import Engine
from ..network import QNN
from .losses import Loss
from .objective import Objective
from .user_loss import UserLoss


def training_objective(
    net: QNN,
    engine: Engine,
    loss: Loss | UserLoss,
    X: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None = None,
    names: Sequence[str] = ("X", "y", "sample_weight"),
) -> Objective:
    """Rows of no weight are left out, so they cost nothing and fill no batch."""
    rows = net.inputs.rows(X, names[0], engine.on_device)
    if not len(rows):
        raise ValueError(f"{names[0]} must have at least one row; got none")
    targets = loss.targets(names[1], y, (len(rows), *net.output_shape), engine.on_device)
    targets = targets.reshape(len(rows), -1)
    relative = None
    if weights is not None:
        shares = check.shaped_array(names[2], weights, (len(rows),))
        if shares.min() < 0 or not shares.any():
            raise ValueError(f"{names[2]} must not be negative, or all zero; got a least of {shares.min()}")
        shares = shares / shares.max()  # their sum could overflow
        used = np.flatnonzero(shares > 1e-200)
        rows, targets, shares = rows[used], targets[used], shares[used, None]
        if shares.min() < 1:  # equal weights are as good as none, for which the kernel has a quicker way
            relative = engine.resident(shares / shares.mean())
    return Objective(engine, net.program, engine.resident(rows), engine.resident(targets), loss, relative)


def validation_objective(
    net: QNN, engine: Engine, loss: Loss | UserLoss, validation: Sequence[ArrayLike] | None
) -> Objective | None:
    if validation is None:
        return None
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise TypeError(f"validation must be (X, y) or (X, y, weights); got {type(validation).__name__}")
    X, y, weights = validation[0], validation[1], validation[2] if len(validation) == 3 else None
    names = "validation's X", "validation's y", "validation's weights"
    return training_objective(net, engine, loss, X, y, weights, names)

"""From trained functions to one network between affine maps."""

from collections.abc import Sequence

import numpy as np

from .._support.validation import Array
from ..model import Model
from ..network import QNN
from ..program.transforms import side_by_side
from .evidence import Candidate
from .functions import Scaled, Waves
from .samples import Units

# Σ weight·sin(kθ) over k = 1 to 4 is θ, up to θ⁹/630. So a line needs no tall wave, and little shot noise.
_STRAIGHT = np.array([8 / 5, -2 / 5, 8 / 105, -1 / 140])
_NEGLIGIBLE = 1e-4  # of the noise's variance
_TOGETHER, _TRIAL_ROWS = 30, 200  # times that, for all the waves that are dropped, on so many rows


def model_of(fits: Sequence[Candidate], X: Array, inputs: Units, targets: Units) -> Model:
    """The outputs of fits that were trained on X, from their units of inputs and targets to the user's."""
    if isinstance(fits[0].function, Waves):
        function, vector = _on_qubits(fits, X)
    elif len(fits) == 1:
        function, vector = fits[0].function, fits[0].vector
    else:
        each = zip(fits, np.transpose(targets)[..., None], strict=True)
        return joined([model_of([fit], X, inputs, Units(*own)) for fit, own in each], inputs)
    net, (params, offset, scale) = function.net, function.split(vector.copy())
    # An input that was constant is zero when scaled, and must have no effect if it changes.
    table = net.program.slots
    silent = np.isin(table.feature, np.flatnonzero(~X.any(axis=0)))
    params[np.setdiff1d(table.params_in(silent), table.params_in(~silent))] = 0
    return _between(inputs, net, params, targets.offset + targets.scale * offset, targets.scale * scale)


def joined(models: Sequence[Model], inputs: Units) -> Model:
    """One model with a list of readouts, from models of one output each."""
    arrays = zip(*((model.params, model.output_offset, model.output_scale) for model in models), strict=True)
    net = QNN.from_program(side_by_side([model.net.program for model in models]))
    return _between(inputs, net, *map(np.hstack, arrays))


def _between(inputs: Units, net: QNN, params: Array, *outputs: Array) -> Model:
    offset, scale = np.reshape(outputs, (2, *net.output_shape))
    units = {"input_offset": inputs.offset, "input_scale": inputs.scale, "output_offset": offset}
    return Model(net, params, output_scale=scale, inputs=None, **units)


def _on_qubits(fits: Sequence[Candidate], X: Array) -> tuple[Scaled, Array]:
    """Sums of waves as one network, with a readout for each sum and a qubit for each frequency."""
    tables = [_waves_of(fit, X) for fit in fits]
    waves, output = np.vstack(tables), np.repeat(np.arange(len(fits)), [*map(len, tables)])
    _, first, which = np.unique(waves[:, :-2], axis=0, return_index=True, return_inverse=True)
    qubit = first.argsort().argsort()[which.ravel()]  # in the order in which the waves come
    readout = ["general_sum"] * len(fits) if len(fits) > 1 else "general_sum"
    net = QNN(1, max(len(first), 1), X.shape[1], "none", readout=readout)
    frequencies = np.flatnonzero(net.groups["omega"]).reshape(net.n_qubits, -1)
    amplitudes = np.flatnonzero(net.groups["readout"]).reshape(len(fits), -1, 4)[..., 2:]
    vector = np.concatenate([np.zeros(net.n_params), [fit.vector[0] for fit in fits], np.ones(len(fits))])
    vector[frequencies[qubit]] = waves[:, :-2]
    np.add.at(vector, amplitudes[output, qubit], waves[:, -2:])
    return Scaled(net), vector


def _waves_of(fit: Candidate, X: Array) -> Array:
    """Four waves for a sum's line, and those of its own that matter, (N, n + 2)."""
    line, waves = Waves.split(fit.vector, X.shape[1])
    least, rise = _NEGLIGIBLE * fit.noise, np.abs(X @ line[1:])
    waves = _significant(waves, X[:: 1 + len(X) // _TRIAL_ROWS], least)
    if np.mean(rise**2) <= least:
        return np.asarray(waves)
    # New rows may lie well beyond the furthest, and more so in a long tail.
    height = rise.max() * np.clip(rise.max() / (np.quantile(rise, 0.9) or np.inf), 2, 4)
    omega = np.outer(1 + np.arange(len(_STRAIGHT)), line[1:] / (2 * height))
    return np.vstack([np.column_stack([omega, -height * _STRAIGHT, 0 * _STRAIGHT]), waves])


def _significant(waves: Array, X: Array, least: float) -> Array:
    """The waves with a variance above `least`, and slighter ones too if they matter together."""
    variance, floor = np.sum(waves[:, -2:] ** 2, axis=1) / 2, least
    while True:
        dropped = Waves().predict(np.append(np.zeros(1 + X.shape[1]), waves[variance <= floor]), X)
        if not np.mean(dropped**2) > _TOGETHER * least:
            return np.asarray(waves[variance > floor])
        floor /= 4

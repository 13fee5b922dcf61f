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


def model_of(candidate: Candidate, X: Array, inputs: Units, targets: Units) -> Model:
    """A candidate that was trained on X, from the units of its inputs and targets to the user's."""
    function, vector = candidate.function, candidate.vector
    if not isinstance(function, Scaled):
        function, vector = _on_qubits(vector, X, candidate.noise)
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


def _on_qubits(vector: Array, X: Array, noise: float) -> tuple[Scaled, Array]:
    """A sum of waves as a network, with a qubit for each wave and four for the line."""
    line, waves = Waves.split(vector, X.shape[1])
    waves, rise = waves[np.sum(waves[:, -2:] ** 2, axis=1) > 2 * _NEGLIGIBLE * noise], np.abs(X @ line[1:])
    if np.mean(rise**2) > _NEGLIGIBLE * noise:
        # New rows may lie well beyond the furthest, and more so in a long tail.
        height = rise.max() * np.clip(rise.max() / (np.quantile(rise, 0.9) or np.inf), 2, 4)
        omega = np.outer(1 + np.arange(len(_STRAIGHT)), line[1:] / (2 * height))
        waves = np.vstack([np.column_stack([omega, -height * _STRAIGHT, 0 * _STRAIGHT]), waves])
    net = QNN(1, max(len(waves), 1), X.shape[1], "none", readout="general_sum")
    frequencies = np.flatnonzero(net.groups["omega"]).reshape(net.n_qubits, -1)
    amplitudes = np.flatnonzero(net.groups["readout"]).reshape(-1, 4)[:, 2:]
    scaled = np.append(np.zeros(net.n_params), [line[0], 1])
    scaled[np.hstack([frequencies, amplitudes])[: len(waves)]] = waves
    return Scaled(net), scaled

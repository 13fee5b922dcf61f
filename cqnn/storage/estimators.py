"""What every fitted estimator has beside its model, as plain data, and back."""

from numbers import Integral
from typing import Any

import numpy as np

from .._support.lazy import cirq, sympy
from .._support.validation import require
from ..compiler import readouts
from ..model import Model
from ..network import QNN
from . import models, programs, schema

_NOT_SAVED = {"engine", "progress"}  # the file may be opened where there is no GPU, or no one


def to_fields(estimator: Any, **in_place: Any) -> dict[str, Any]:
    """Those of a `schema.Estimator`, with some settings saved `in_place` of the estimator's own."""
    settings = {name: value for name, value in estimator.get_params(False).items() if name not in _NOT_SAVED}
    network, readout = settings.pop("network"), None
    if not isinstance(settings["readout"], str | None):
        (observable,) = readouts.listed(settings.pop("readout"), "readout", ())
        weights = readouts.symbols_of([observable])
        readout = programs.to_record(QNN.from_cirq(cirq.Circuit(), observable, params=weights).program)
    if not isinstance(settings["random_state"], Integral):
        settings["random_state"] = None  # a generator has moved on, so it could not repeat the fit
    names = getattr(estimator, "feature_names_in_", None)
    return {
        "settings": {name: plain(name, value) for name, value in (settings | in_place).items()},
        "network": None if network is None else models.network_to_record(network),
        "readout": readout,
        "feature_names": None if names is None else [str(name) for name in names],
        "n_iter": int(estimator.n_iter_),
    }


def plain(name: str, value: Any) -> Any:
    item = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    if not isinstance(item, bool | int | float | str | None):
        raise TypeError(f"{name} must be a number, a name or None to be saved; got {value!r}")
    return item


def from_record(kind: type, record: schema.Estimator, model: Model) -> Any:
    estimator = kind()
    if unknown := record.settings.keys() - (estimator.get_params().keys() - _NOT_SAVED):
        raise ValueError(f"{kind.__name__} has no setting {min(unknown)!r:.60}")
    require(isinstance(record.settings.get("readout"), str | None), "the readout setting must be a name")
    estimator.set_params(**record.settings)
    if record.network is not None:
        estimator.set_params(network=models.network_from_record(record.network))
    if record.readout is not None:
        program = programs.from_record(record.readout)
        symbols = [[*map(sympy.Symbol, names)] for names in (program.param_names, program.input_names)]
        weights = program.slots.expressions(*symbols)
        estimator.set_params(readout=readouts.given_back(program, program.readouts[0], weights))
    estimator.model_, estimator.n_features_in_, estimator.n_iter_ = model, model.net.n_inputs, record.n_iter
    if record.feature_names is not None:
        estimator.feature_names_in_ = np.array(record.feature_names, object)
    return estimator

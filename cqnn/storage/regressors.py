"""A fitted regressor's settings and uncertainty as plain data, and back."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import cirq
import numpy as np
import sympy

from .._support.validation import require, shaped_array
from ..compiler import readouts
from ..model import Model
from ..network import QNN
from . import models, programs, schema


def to_record(regressor: Any) -> schema.Regressor:
    settings = regressor.get_params(deep=False)
    del settings["engine"]  # the file may be opened where there is no GPU
    network, readout = settings.pop("network"), None
    if not isinstance(settings["readout"], str | None):
        (observable,) = readouts.listed(settings.pop("readout"), "readout", ())
        weights = readouts.symbols_of([observable])
        readout = programs.to_record(QNN.from_cirq(cirq.Circuit(), observable, params=weights).program)
    if not isinstance(settings["random_state"], Integral):
        settings["random_state"] = None  # a generator has moved on, so it could not repeat the fit
    names = getattr(regressor, "feature_names_in_", None)
    return schema.Regressor(
        settings={name: _plain(name, value) for name, value in settings.items()},
        network=None if network is None else models.network_to_record(network),
        readout=readout,
        feature_names=None if names is None else [str(name) for name in names],
        n_iter=int(regressor.n_iter_),
        noise_std=np.asarray(regressor.noise_std_).tolist(),
        prior_mean=regressor.prior_mean_.tolist(),
        prior_std=regressor.prior_std_.tolist(),
        posterior_factor=regressor.posterior_factor_.tolist(),
    )


def _plain(name: str, value: Any) -> Any:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, bool | int | float | str | None):
        raise TypeError(f"{name} must be a number, a name or None to be saved; got {value!r}")
    return plain


def from_record(record: schema.Regressor, model: Model) -> Any:
    from ..regressor import QNNRegressor  # scikit-learn is slow to import, and a `Model` does without it

    regressor = QNNRegressor()
    if unknown := record.settings.keys() - (regressor.get_params().keys() - {"engine"}):
        raise ValueError(f"QNNRegressor has no setting {min(unknown)!r:.60}")
    regressor.set_params(**record.settings)
    if record.network is not None:
        regressor.set_params(network=models.network_from_record(record.network))
    if record.readout is not None:
        program = programs.from_record(record.readout)
        symbols = [[*map(sympy.Symbol, names)] for names in (program.param_names, program.input_names)]
        weights = program.slots.expressions(*symbols)
        regressor.set_params(readout=readouts.given_back(program, program.readouts[0], weights))

    net = model.net
    size = net.n_params + 2 * len(net.program.readouts)
    rank = max(map(len, record.posterior_factor), default=0)
    regressor.model_, regressor.n_features_in_, regressor.n_iter_ = model, net.n_inputs, record.n_iter
    regressor.noise_std_ = shaped_array("noise_std", record.noise_std, net.output_shape)
    regressor.prior_mean_ = shaped_array("prior_mean", record.prior_mean, (size,))
    regressor.prior_std_ = shaped_array("prior_std", record.prior_std, (size,))
    regressor.posterior_factor_ = shaped_array("posterior_factor", record.posterior_factor, (size, rank))
    if record.feature_names is not None:
        require(len(record.feature_names) == net.n_inputs, "each input must have one feature name")
        regressor.feature_names_in_ = np.array(record.feature_names, object)
        model.inputs = replace(model.inputs, names=tuple(record.feature_names), fitted_names=True)
    return regressor

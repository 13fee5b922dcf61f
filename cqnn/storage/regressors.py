"""A fitted regressor's uncertainty as plain data, and back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._support.validation import Array, require, shaped_array
from ..model import Model
from . import estimators, schema

_BLOCK_ENTRIES = 2**22  # of a Jacobian


@dataclass(frozen=True)
class _Laplace:
    """One output's spread in format 1: constant noise, and Laplace's approximation for the parameters."""

    model: Model
    output: int
    noise_std: float
    prior_mean: Array
    prior_std: Array
    """For the parameters, then the m output offsets, then the m output scales."""
    posterior_factor: Array
    """W. An output with gradient g has the variance |s|² − |s·W|², where s = g × prior_std."""

    def std(self, X: Array, values: Array) -> Array:
        blocks = np.array_split(X, 1 + len(X) * len(self.prior_std) // _BLOCK_ENTRIES)
        return np.concatenate([self._std(block) for block in blocks])

    def _std(self, X: Array) -> Array:
        net, params, scale = self.model.net, self.model.params, self.model.output_scale.ravel()
        own = np.tile(np.arange(len(scale)) == self.output, (len(X), 1))
        outputs = net.predict(params, X).reshape(own.shape)
        slopes = net.jacobian(params, X).reshape(*own.shape, len(params))[:, self.output]
        rows = np.hstack([scale[self.output] * slopes, own, own * outputs]) * self.prior_std / self.noise_std
        known = rows @ self.posterior_factor
        std: Array = self.noise_std * np.sqrt(
            1 + np.maximum(np.vecdot(rows, rows) - np.vecdot(known, known), 0)
        )
        return std


def to_record(regressor: Any) -> schema.Regressor:
    return schema.Regressor(
        **estimators.to_fields(regressor),
        noise_std=np.asarray(regressor.noise_std_).tolist(),
        **_uncertainty_to_record(regressor),
    )


def _uncertainty_to_record(regressor: Any) -> dict[str, Any]:
    if isinstance(old := regressor.spreads_[0], _Laplace):
        return {name: getattr(old, name).tolist() for name in ("prior_mean", "prior_std", "posterior_factor")}
    plain = (
        {name: np.asarray(value).tolist() for name, value in vars(s).items()} for s in regressor.spreads_
    )
    return {
        "spreads": [schema.Spread(**values) for values in plain],
        "feature_importances": regressor.feature_importances_.tolist(),
    }


def from_record(record: schema.Regressor, model: Model) -> Any:
    from ..regressor import QNNRegressor  # scikit-learn is slow to import, and a `Model` does without it

    regressor, net = estimators.from_record(QNNRegressor, record, model), model.net
    regressor.noise_std_ = shaped_array("noise_std", record.noise_std, net.output_shape)
    if record.spreads is None:
        regressor.spreads_ = _laplace_from_record(record, model)
    else:
        require(len(record.spreads) == len(net.program.readouts), "each output must have one spread")
        regressor.spreads_ = [_spread_from_record(spread, net.n_inputs) for spread in record.spreads]
        importances = shaped_array("feature_importances", record.feature_importances or [], (net.n_inputs,))
        regressor.feature_importances_ = importances
    return regressor


def _spread_from_record(record: schema.Spread, n_inputs: int) -> Any:
    from ..regressor.uncertainty import Spread

    width, numbers = n_inputs + 2, [record.drift, record.offset, record.scale]
    drift, offset, scale = shaped_array("drift, offset and scale", numbers, (3,)).tolist()
    require(drift >= 0 and scale > 0, "a spread's drift must not be negative, and its scale must be positive")
    landmarks = shaped_array("landmarks", record.landmarks, (max(len(record.landmarks), 1), width))
    metric = shaped_array("metric", record.metric, (n_inputs,))
    coefficients = shaped_array("coefficients", record.coefficients, (1 + 2 * width,))
    return Spread(landmarks, metric, coefficients, drift, offset, scale)


def _laplace_from_record(record: schema.Regressor, model: Model) -> list[Any]:
    size, factor = model.net.n_params + 2 * len(model.net.program.readouts), record.posterior_factor or []
    arrays = (
        shaped_array("prior_mean", record.prior_mean or [], (size,)),
        shaped_array("prior_std", record.prior_std or [], (size,)),
        shaped_array("posterior_factor", factor, (size, max(map(len, factor), default=0))),
    )
    return [_Laplace(model, output, std, *arrays) for output, std in enumerate(np.ravel(record.noise_std))]

"""A network with parameter values, in the user's own units."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ._support import validation as check
from ._support.inputs import Inputs
from ._support.validation import Array
from .engines import EngineLike, Estimate
from .network import QNN
from .program.jets import Operator
from .program.pauli import Matrix
from .program.taylor import Orders, differentiated, read_orders


class Model:
    """output_offset + output_scale · F(params, (X − input_offset) / input_scale).

    Each offset and scale is one number, or one per input or readout. `inputs` has the names and kinds of the
    columns that X must have, which an estimator takes from its data. By default they are the network's.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=1, n_qubits=1)
    >>> model = cqnn.Model(net, [0.0, 0.0, 0.0], output_offset=20, output_scale=5)
    >>> model.predict([[0.0], [1.0]])
    array([25., 25.])
    """

    def __init__(
        self,
        net: QNN,
        params: ArrayLike,
        *,
        input_offset: ArrayLike = 0.0,
        input_scale: ArrayLike = 1.0,
        output_offset: ArrayLike = 0.0,
        output_scale: ArrayLike = 1.0,
        inputs: Inputs | None = None,
    ) -> None:
        if not isinstance(net, QNN):
            raise TypeError(f"net must be a cqnn.QNN; got {type(net).__name__}")
        self.net, self.inputs = net, inputs or net.inputs
        self.params = check.shaped_array("params", params, (net.n_params,)).copy()
        self.input_offset = _spread("input_offset", input_offset, (net.n_inputs,))
        self.input_scale = _spread("input_scale", input_scale, (net.n_inputs,))
        self.output_offset = _spread("output_offset", output_offset, net.output_shape)
        self.output_scale = _spread("output_scale", output_scale, net.output_shape)
        if not self.input_scale.all():
            raise ValueError(f"input_scale must have no zeros; got {self.input_scale}")

    @property
    def units(self) -> dict[str, Any]:
        """The offsets and scales, as the constructor's keyword arguments."""
        names = ("input_offset", "input_scale", "output_offset", "output_scale")
        return {name: getattr(self, name) for name in names}

    def scaled_inputs(self, X: ArrayLike) -> Array:
        """X as the network sees it.

        Returns
        -------
        ndarray (K, n_inputs)
        """
        return (self.inputs.rows(X) - self.input_offset) / self.input_scale

    def unscaled_inputs(self, rows: Array) -> Array:
        """The inverse of `scaled_inputs`: the network's rows in the model's units.

        Returns
        -------
        ndarray (..., n_inputs)
        """
        return self.input_offset + self.input_scale * rows

    def unscaled_outputs(self, values: Array) -> Array:
        """The network's outputs in the model's units.

        Returns
        -------
        ndarray (...[, m])
        """
        return self.output_offset + self.output_scale * values

    def unscaled_slopes(self, slopes: Array) -> Array:
        """Derivatives or frequencies along the network's inputs, as those along the model's.

        Returns
        -------
        ndarray (..., n_inputs)
        """
        return slopes / self.input_scale

    def angles(self) -> tuple[Array, Array]:
        """Each of the program's angles and weights as intercept + slopes · x, for x in the model's units.

        Non-linear functions of the inputs are left out.

        Returns
        -------
        intercepts : ndarray (n_slots,)
        slopes : ndarray (n_slots, n_inputs)
        """
        intercepts, slopes = self.net.program.slots.affine(self.params)
        slopes = self.unscaled_slopes(slopes[:, : self.net.n_inputs])
        return intercepts - slopes @ self.input_offset, slopes

    def predict(self, X: ArrayLike, engine: EngineLike = "native") -> Array:
        """The outputs for X (K, n_inputs).

        Returns
        -------
        ndarray (K,), or (K, m) for a list of m readouts
        """
        return self.estimate(X, engine).values

    def estimate(self, X: ArrayLike, engine: EngineLike = "native") -> Estimate:
        """The outputs with the standard errors of an engine that samples.

        Returns
        -------
        Estimate
            `values` and `stderr`, each (K,) or (K, m).
        """
        values, stderr = self.net.estimate(self.params, self.scaled_inputs(X), engine)
        return Estimate(self.unscaled_outputs(values), np.abs(self.output_scale) * stderr)

    def state(self, X: ArrayLike, engine: EngineLike = "native") -> Matrix:
        """The final state vectors for X in the model's units. See `QNN.state`.

        Returns
        -------
        complex ndarray (K, 2**n_qubits)
        """
        return self.net.state(self.params, self.scaled_inputs(X), engine)

    def probabilities(self, X: ArrayLike, qubits: Any = None, engine: EngineLike = "native") -> Array:
        """The outcomes' probabilities for X in the model's units. See `QNN.probabilities`.

        Returns
        -------
        ndarray (K, 2**k)
        """
        return self.net.probabilities(self.params, self.scaled_inputs(X), qubits, engine)

    def derivatives(self, orders: Orders) -> Model:
        """A model whose outputs are this one's derivatives, in its own units. See `QNN.derivatives`.

        Returns
        -------
        Model
        """
        operators = read_orders(orders, self.net.n_inputs)
        scaled: list[Operator] = [
            tuple((own, weight / float(self.input_scale[[*own]].prod())) for own, weight in operator)
            for operator in operators
        ]
        units = self.units | {
            "output_offset": np.outer(
                [dict(own).get((), 0) for own in operators], self.output_offset
            ).ravel(),
            "output_scale": np.tile(self.output_scale, len(operators)),
        }
        net = self.net.from_program(differentiated(self.net.program, scaled))
        return Model(net, self.params, inputs=self.inputs, **units)

    def __repr__(self) -> str:
        return f"<Model of {self.net!r}>"


class Fitted(Protocol):
    """A fitted `QNNRegressor` or `QNNClassifier`."""

    model_: Model


ModelLike = QNN | Model | Fitted
"""What functions of a model take. A `QNN` comes with `params`, where their values matter."""


def _spread(name: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = check.finite_array(name, value)
    return np.full(shape, array if array.ndim == 0 else check.shaped_array(name, array, shape))


def as_model(source: ModelLike, params: ArrayLike | None = None) -> Model:
    """Accept `net, params`, a `Model` or a fitted estimator."""
    if isinstance(source, QNN):
        if params is None and source.n_params:
            raise ValueError(f"params must be given with a QNN, with shape ({source.n_params},); got None")
        return Model(source, () if params is None else params)
    model = getattr(source, "model_", source)
    if not isinstance(model, Model):
        error = ValueError if hasattr(source, "fit") else TypeError
        raise error(
            f"expected a QNN with params, a Model or a fitted QNNRegressor or QNNClassifier; got {source!r}"
        )
    if params is not None:
        raise ValueError("params must be left out for a Model or an estimator, which has its own")
    return model


def model_and_sets(source: ModelLike, params: ArrayLike | None) -> tuple[Model, Array]:
    """A model for the network and the units, and parameters (P,) or (R, P)."""
    if isinstance(source, QNN) and params is not None:
        return Model(source, np.zeros(source.n_params)), check.parameter_sets(params, source.n_params)
    model = as_model(source, params)
    return model, model.params


def as_network(source: ModelLike) -> QNN:
    """Accept a `QNN`, a `Model` or a fitted estimator."""
    return source if isinstance(source, QNN) else as_model(source).net

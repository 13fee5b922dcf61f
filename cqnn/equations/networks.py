"""The user's own network, as a trial function."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._support.validation import Array
from ..model import Model
from ..network import QNN
from ..program.transforms import side_by_side
from ..training.levenberg import check_size
from .problem import Problem, Term


def checked(net: QNN, problem: Problem) -> QNN:
    """The network with a readout for each unknown. One with a single readout is copied for each."""
    if not isinstance(net, QNN):
        raise TypeError(f"net must be a cqnn.QNN or None; got {type(net).__name__}")
    if net.n_inputs != len(problem.inputs):
        raise ValueError(f"net must have an input for each of {list(problem.inputs)}; got {net.n_inputs}")
    n_readouts, n_unknowns = len(net.program.readouts), len(problem.unknowns)
    if n_readouts not in (1, n_unknowns):
        raise ValueError(
            f"net must have one readout, or one for each of {list(problem.unknowns)}; got {n_readouts}"
        )
    if n_readouts < n_unknowns:
        net = QNN.from_program(side_by_side([net.program] * n_unknowns))
    check_size(net.n_params, net.n_params)
    net.derivatives([term.orders for relation in problem.relations for term in relation.terms])  # may refuse
    return net


@dataclass(frozen=True)
class Network:
    """scales·(offset + gain·F), whose parameters are the network's, then m offsets, then m gains."""

    net: QNN
    input_offset: Array
    input_scale: Array
    scales: Array

    def at(self, X: Array, terms: Sequence[Term]) -> "NetworkAt":
        return NetworkAt(self, X, terms)

    def model(self, params: Array) -> Model:
        offsets, gains = self.scales * params[self.net.n_params :].reshape(2, -1)
        return Model(
            self.net,
            params[: self.net.n_params],
            input_offset=self.input_offset,
            input_scale=self.input_scale,
            output_offset=offsets.reshape(self.net.output_shape),
            output_scale=gains.reshape(self.net.output_shape),
        )


class NetworkAt:
    """Some derivatives of a network, at fixed points."""

    def __init__(self, network: Network, X: Array, terms: Sequence[Term]) -> None:
        orders = list(dict.fromkeys(term.orders for term in terms))
        self.net = network.net.derivatives(orders)
        self.X = (X - network.input_offset) / network.input_scale
        self.unknowns = np.eye(len(network.scales))[[term.unknown for term in terms]]
        self.columns = [orders.index(term.orders) * len(network.scales) + term.unknown for term in terms]
        self.units = np.array(
            [network.scales[t.unknown] / np.prod(network.input_scale**t.orders) for t in terms]
        )
        self.is_value = np.array([not any(term.orders) for term in terms])

    def values(self, params: Array) -> Array:
        angles, offsets, gains = self._split(params)
        outputs = self.net.predict(angles, self.X)[:, self.columns]
        values: Array = self.units * (offsets * self.is_value + gains * outputs)
        return values

    def add_rows(self, params: Array, slopes: Array, rows: Array) -> None:
        (angles, _, gains), slopes = self._split(params), slopes * self.units
        outputs = self.net.predict(angles, self.X)[:, self.columns]
        jacobian = self.net.jacobian(angles, self.X)[:, self.columns]
        of_angles = ((slopes * gains)[:, None] @ jacobian)[:, 0]
        rows += np.hstack(
            [of_angles, slopes * self.is_value @ self.unknowns, slopes * outputs @ self.unknowns]
        )

    def _split(self, params: Array) -> tuple[Array, Array, Array]:
        """The network's own parameters, then each term's offset and gain."""
        offsets, gains = params[self.net.n_params :].reshape(2, -1) @ self.unknowns.T
        return params[: self.net.n_params], offsets, gains

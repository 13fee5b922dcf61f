"""Training the user's own network, from the solution that the waves found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._support.validation import Array
from ..model import Model
from ..network import QNN
from ..program.transforms import side_by_side
from ..training import fit
from ..training.levenberg import check_size
from .collocation import Collocation, spread
from .problem import Problem, Term
from .stages import norms, relative_error, rms
from .steps import Budget, Descent, step_cost

_RESTARTS, _FIT_STEPS, _STEPS = 8, 150, 1000
_FLOPS_PER_CYCLE = 12
_INSIDE = 0.9  # keeps the box off ±1, where acos has no slope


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


class Trained(NamedTuple):
    model: Model
    residuals: Array
    """One for each relation, on fresh points."""
    error: float
    """Against the reference."""


def train(
    net: QNN, problem: Problem, reference: Model, scales: Array, rng: np.random.Generator, budget: Budget
) -> Trained:
    """Fit the reference from several starts, then go on with the equations themselves if that helps."""

    def points(free: list[int]) -> Array:
        return spread(
            problem.box,
            (net.n_params + 60) * (1 + len(free)) // (1 if free == problem.axes else 3),
            free,
            rng,
        )

    X, fresh, where = points(problem.axes), points(problem.axes), [points(r.free) for r in problem.relations]
    networks = list(_in_each_unit(net, problem, reference, scales, X))
    fits = [_fitted(own, X, reference, rng, budget.share(0.5 / len(networks))) for own in networks]
    network, (_, start) = min(zip(networks, fits, strict=True), key=lambda pair: pair[1][0])
    row_cost = 3 * _FLOPS_PER_CYCLE * net.cost().cycles * max(len(r.terms) for r in problem.relations) ** 2
    descent = Descent(Collocation(problem, network, start, scales, where), start, budget, row_cost)
    if np.isfinite(descent.loss[0]):
        descent.run(_STEPS, reach=0.1)

    def judged(params: Array) -> Trained:
        model = network.model(params)
        collocation = Collocation(
            problem, network, params, scales, [points(r.free) for r in problem.relations]
        )
        values, right = (own.predict(fresh).reshape(len(fresh), -1) for own in (model, reference))
        return Trained(model, norms(collocation.residuals(params)), relative_error(values, right, scales))

    return min(judged(descent.params[0]), judged(start), key=lambda trained: trained.error)


def _in_each_unit(net: QNN, problem: Problem, reference: Model, scales: Array, X: Array) -> Iterator[Network]:
    """The network with the inputs as they are, scaled to the box, and scaled to the solution's wavelength."""
    box, values = problem.box, reference.predict(X).reshape(len(X), -1)
    slopes = reference.derivatives(
        [term.orders for term in (problem.values[0].derivative(k, 1) for k in problem.axes)]
    )
    pace = rms(slopes.predict(X)).reshape(len(problem.axes), -1) / np.maximum(
        values.std(axis=0), 1e-3 * scales
    )
    wavelength = np.minimum(box.radius, 2 / (pace.max(axis=1) + 1e-300))
    units = [
        (0 * box.centre, np.ones(len(box.centre))),
        (box.centre, box.radius / _INSIDE),
        (box.centre, wavelength),
    ]
    faults, probes = [], np.vstack([X, *box])
    for offset, scale in units:
        network = Network(net, offset, scale, scales)
        try:
            network.at(probes, [t for r in problem.relations for t in r.terms]).values(
                np.ones(net.n_params + 2 * len(scales))
            )
        except ValueError as error:  # outside the range of a non-linear angle
            faults.append(error)
        else:
            yield network
    if len(faults) == len(units):
        raise ValueError(
            f"net must be smooth on the whole domain, or on [−{_INSIDE}, {_INSIDE}]: {faults[0]}"
        )


def _fitted(
    network: Network, X: Array, reference: Model, rng: np.random.Generator, budget: Budget
) -> tuple[float, Array]:
    """The relative loss and the parameters of the best fit to the reference."""
    net, rows = network.net, (X - network.input_offset) / network.input_scale
    wanted = reference.predict(X).reshape(len(X), -1) / network.scales
    starts = net.random_params(rng, _RESTARTS)
    # Targets about as large as the outputs are at the start leave the readout room on both sides.
    height = np.abs(net.predict(starts, rows)).reshape(-1, len(network.scales)).mean(axis=0) + 1e-9
    offsets = (wanted.max(axis=0) + wanted.min(axis=0)) / 2
    gains = np.maximum(np.ptp(wanted, axis=0) / 2, 1e-9) / height
    cost = _RESTARTS * (
        step_cost(wanted.size, net.n_params) / 10 + wanted.size * _FLOPS_PER_CYCLE * net.cost().cycles
    )
    steps = int(np.clip(budget.left / cost, 10, _FIT_STEPS))
    targets = ((wanted - offsets) / gains).reshape(len(X), *net.output_shape)
    result = fit(net, rows, targets, init=starts, max_iter=steps, progress=False)
    budget.spend(steps * cost)
    return result.loss / np.mean(height**2), np.concatenate([result.params, offsets, gains])

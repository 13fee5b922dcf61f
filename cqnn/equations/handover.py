"""Training the user's own network, from the solution that the waves found."""

from typing import NamedTuple

import numpy as np

from .._support.validation import Array
from ..model import Model
from ..network import QNN
from ..training import fit
from .collocation import Collocation, spread
from .networks import Network
from .problem import Problem
from .stages import norms, relative_error, rms
from .steps import Budget, Descent, step_cost

_RESTARTS, _FIT_STEPS, _STEPS = 8, 150, 1000
_FLOPS_PER_CYCLE = 12
_INSIDE = 0.9  # keeps the box off ±1, where acos has no slope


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
        count = (net.n_params + 60) * (1 + len(free))
        return spread(problem.box, count if free == problem.axes else count // 3, free, rng)

    def collocation(params: Array) -> Collocation:
        return Collocation(problem, network, params, scales, [points(r.free) for r in problem.relations])

    def judged(params: Array) -> Trained:
        model = network.model(params)
        values, right = (own.predict(fresh).reshape(len(fresh), -1) for own in (model, reference))
        return Trained(model, norms(collocation(params).parts(params)), relative_error(values, right, scales))

    X, fresh = points(problem.axes), points(problem.axes)
    networks = _in_each_unit(net, problem, reference, scales, X)
    fits = [_fitted(own, X, reference, rng, budget.share(0.5 / len(networks))) for own in networks]
    network, (_, start) = min(zip(networks, fits, strict=True), key=lambda pair: pair[1][0])
    # Each of a relation's terms takes a backward pass, which carries about that many states.
    passes = 3 * max(len(relation.terms) for relation in problem.relations) ** 2
    descent = Descent(collocation(start), start, budget, passes * _FLOPS_PER_CYCLE * net.cost().cycles)
    if np.isfinite(descent.loss[0]):
        descent.run(_STEPS, reach=0.1, is_patient=True)
    return min(judged(descent.params[0]), judged(start), key=lambda trained: trained.error)


def _in_each_unit(net: QNN, problem: Problem, reference: Model, scales: Array, X: Array) -> list[Network]:
    """The network with the inputs as they are, scaled to the box, and scaled to the solution's wavelength."""
    box, n_inputs = problem.box, len(problem.axes)
    slopes = rms(reference.derivatives(np.eye(n_inputs, dtype=int).tolist()).predict(X)).reshape(n_inputs, -1)
    heights = np.maximum(reference.predict(X).std(axis=0), 1e-3 * scales)
    wavelength = np.minimum(box.radius, 2 / (slopes / heights).max(axis=1))
    networks = [
        Network(net, np.zeros(n_inputs), np.ones(n_inputs), scales),
        Network(net, box.centre, box.radius / _INSIDE, scales),
        Network(net, box.centre, wavelength, scales),
    ]
    if smooth := [network for network in networks if _is_smooth(network, problem, np.vstack([X, *box]))]:
        return smooth
    raise ValueError(f"net's angles must be smooth on the whole domain, or for inputs within ±{_INSIDE}")


def _is_smooth(network: Network, problem: Problem, X: Array) -> bool:
    terms = [term for relation in problem.relations for term in relation.terms]
    try:
        values = network.at(X, terms).values(np.ones(network.net.n_params + 2 * len(network.scales)))
    except ValueError:  # outside the range of a non-linear angle
        return False
    return bool(np.isfinite(values).all())


def _fitted(
    network: Network, X: Array, reference: Model, rng: np.random.Generator, budget: Budget
) -> tuple[float, Array]:
    """The relative loss and the parameters of the best fit to the reference."""
    net, rows = network.net, (X - network.input_offset) / network.input_scale
    wanted = reference.predict(X).reshape(len(X), -1) / network.scales
    starts = net.random_params(rng, _RESTARTS)
    # Targets about as large as the outputs are at the start leave the readout room on both sides.
    outputs = net.predict(starts, rows).reshape(-1, len(network.scales))
    heights = outputs.std(axis=0) + 1e-9
    gains = np.maximum(np.ptp(wanted, axis=0) / 2, 1e-9) / heights
    offsets = (wanted.max(axis=0) + wanted.min(axis=0)) / 2 - gains * outputs.mean(axis=0)
    targets = ((wanted - offsets) / gains).reshape(len(X), *net.output_shape)
    cost = step_cost(wanted.size, net.n_params) / 10 + wanted.size * _FLOPS_PER_CYCLE * net.cost().cycles
    steps = int(np.clip(budget.left / (_RESTARTS * cost), 10, _FIT_STEPS))
    result = fit(net, rows, targets, init=starts, max_iter=steps, progress=False)
    budget.spend(steps * _RESTARTS * cost)
    return result.loss / np.mean(heights**2), np.concatenate([result.params, offsets, gains])

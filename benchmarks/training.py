"""`fit` on the paper's A1(8,4) teachers, beside the tuned JAX peer with Adam."""

import cProfile
import pstats
from collections.abc import Callable
from functools import partial

import numpy as np

import cqnn

from .peers import peer_jax
from .timing import milliseconds, seconds, table

LAYERS, QUBITS, INPUTS, SAMPLES, TEACHERS, STEPS = 8, 4, 2, 400, 7, 1000
NET = cqnn.QNN(LAYERS, QUBITS, INPUTS)


def task(seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A teacher's inputs and outputs, and a student's start."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(SAMPLES, INPUTS))
    return X, NET.predict(NET.random_params(rng), X), NET.random_params(rng)


def jax_adam() -> Callable:
    """The peer's compiled gradient under Adam, which gives the loss before each step and after the last."""
    loss_and_grad = peer_jax.build(LAYERS, QUBITS, INPUTS, True, "states4")

    def run(X: np.ndarray, y: np.ndarray, start: np.ndarray) -> list[float]:
        theta, m, v, losses = start.reshape(LAYERS, QUBITS, -1), 0, 0, []
        for t in range(1, STEPS + 2):
            loss, g = loss_and_grad(theta, X, y)
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            theta = theta - 0.02 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
            losses.append(loss)
        return losses

    return run


def race(peer: Callable, seed: int) -> list[float]:
    X, y, start = task(seed)
    losses = peer(X, y, start)
    np.testing.assert_allclose(
        cqnn.fit(NET, X, y, "adam", init=start, max_iter=20).history, losses[:21], 1e-6
    )
    ours = partial(cqnn.fit, NET, X, y, init=start, target_loss=losses[-1], max_iter=STEPS)
    result = ours()
    theirs_ms = 1e3 * seconds(partial(peer, X, y, start))
    ours_ms = 1e3 * np.median([seconds(ours) for _ in range(5)]) if result.loss <= losses[-1] else np.inf
    return [losses[-1], theirs_ms, result.n_iter, ours_ms, theirs_ms / ours_ms]


def python_share(call: Callable[[], object]) -> float:
    """The share of a serial call outside the kernel and the linear algebra, by a profile that inflates it."""
    cqnn.set_threads(1)
    with cProfile.Profile() as profile:
        call()
    cqnn.set_threads(None)
    stats = pstats.Stats(profile).get_stats_profile()
    arithmetic = ("jacobian", "loss_and_grad", "_gram", "_damped_solve")
    return (
        1
        - sum(stats.func_profiles[name].cumtime for name in arithmetic if name in stats.func_profiles)
        / stats.total_tt
    )


def optimizer_row(optimizer: str) -> list[object]:
    X, y, _ = task(0)
    call = partial(cqnn.fit, NET, X, y, optimizer, restarts=10)
    result, time = call(), seconds(call)
    steps = sum(restart.n_iter for restart in result.restarts)
    return [optimizer, result.loss, time, 1e3 * time / steps, f"{python_share(call):.0%}"]


def small_adam_row(restarts: int) -> list[object]:
    """A step of Adam on A1(2,2), beside the engine call that it makes."""
    net, (X, y, _) = cqnn.QNN(2, 2, INPUTS), task(0)
    arguments = net.program, net.random_params(0, size=restarts), X, y[:, None]
    gradient = partial(cqnn.NativeEngine().loss_and_grad, *arguments)
    whole, engine = milliseconds(
        {
            "fit": partial(cqnn.fit, net, X, y, "adam", restarts=restarts, max_iter=STEPS),
            "engine": lambda: [gradient() for _ in range(STEPS + 1)],
        }
    ).values()
    return [restarts, 1e3 * whole / STEPS, 1e3 * engine / STEPS, f"{1 - engine / whole:.0%}"]


if __name__ == "__main__":
    peer = jax_adam()
    races = [race(peer, seed) for seed in range(TEACHERS)]
    table(
        "Time to the loss that tuned JAX has after 1,000 steps of Adam, from the same start",
        ["Teacher", "That loss", "JAX (ms)", "`fit`'s iterations", "`fit` (ms)", "Times sooner"],
        [*([seed, *row] for seed, row in enumerate(races)), ["Median", *np.median(races, axis=0)]],
    )
    losses = [cqnn.fit(NET, *task(seed)[:2], restarts=5).loss for seed in range(TEACHERS)]
    table(
        "Best of 5 restarts, over the teachers", ["Median loss", "Worst"], [[np.median(losses), max(losses)]]
    )
    table(
        "Ten restarts with each optimiser's defaults",
        ["Optimiser", "Loss", "Time (s)", "One iteration of one restart (ms)", "Python's share"],
        map(optimizer_row, ("lm", "lbfgs", "adam", "gd")),
    )
    table(
        "One step of Adam on A1(2,2)",
        ["Restarts", "Step (µs)", "The engine (µs)", "Python's share"],
        map(small_adam_row, (10, 1)),
    )

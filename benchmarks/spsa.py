"""SPSA beside parameter-shift Adam on a fake device, with equal shots. It takes a few minutes a teacher."""

import sys

import numpy as np

import cqnn

from .timing import table

NET = cqnn.QNN(n_layers=4, n_qubits=3)
SAMPLES, SHOTS, ADAM_STEPS, ADAM_RATES = 8, 1024, 10, (0.02, 0.1)


def device(seed: int) -> cqnn.IBMEngine:
    return cqnn.IBMEngine("fake_belem", SHOTS, seed, copies=1)


def race(seed: int) -> list[object]:
    """Each optimiser's loss on the device, measured afresh with many shots, from the same start."""
    rng = np.random.default_rng(seed)
    X, start = rng.uniform(size=SAMPLES), NET.random_params(rng)
    y = NET.predict(NET.random_params(rng), X)
    # Calibration circuits count. SPSA ends with one more evaluation, which costs less than a step.
    per_step = {
        name: device(seed).plan(cqnn.fit, NET, X, y, name, init=start).executions for name in ("adam", "spsa")
    }
    budget = per_step["adam"] * (ADAM_STEPS + 1)
    spsa_steps = budget // per_step["spsa"] - 2
    settings = [{"optimizer": "adam", "max_iter": ADAM_STEPS, "learning_rate": rate} for rate in ADAM_RATES]
    settings.append({"optimizer": "spsa", "max_iter": spsa_steps})
    ends = [cqnn.fit(NET, X, y, init=start, engine=device(seed), **own).params for own in settings]
    outputs = NET.predict([start, *ends], X, cqnn.IBMEngine("fake_belem", 100 * SHOTS, seed, copies=1))
    return [seed, f"{budget:,}", spsa_steps, *np.mean((outputs - y) ** 2, axis=1)]


if __name__ == "__main__":
    table(
        f"Loss of A1(4,3) on FakeBelemV2, after the shots of {ADAM_STEPS} steps of Adam",
        ["Teacher", "Shots", "SPSA's steps", "Start", *(f"Adam at {rate}" for rate in ADAM_RATES), "SPSA"],
        map(race, map(int, sys.argv[1:] or range(3))),
    )

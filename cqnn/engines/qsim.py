"""Google's qsim as an engine, exact to single precision or with shots and noise."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import cirq
import numpy as np

from .. import measurement
from ..measurement import Setting, Tally, mean_and_variance
from ..memory import require_memory
from ..program import Program
from ..validation import Array, integer
from .base import Estimate
from .shift import ForwardEngine

_BYTES_PER_AMPLITUDE = 32  # the state, its copy, and the probabilities and counts that shots need


class QsimEngine(ForwardEngine):
    """Runs a network through qsimcirq. Derivatives come from parameter shift.

    Parameters
    ----------
    shots
        How often each group of jointly measurable terms is measured. None gives expectation values.
    seed
        Anything that `default_rng` takes. Each call draws new samples, and equal seeds give equal sequences.
    noise
        A Cirq noise model or channel. It applies to `net.circuit(params, x)` as in Cirq's simulators and,
        with shots, to the measurement too.
    trajectories
        How many noisy runs are averaged for each circuit. Shots are shared out among them.
    """

    def __init__(
        self,
        shots: int | None = None,
        seed: Any = None,
        noise: cirq.NOISE_MODEL_LIKE = None,
        trajectories: int = 1000,
    ) -> None:
        if find_spec("qsimcirq") is None:
            raise ModuleNotFoundError(
                "the qsim engine needs qsimcirq, which has wheels only for Linux on x86-64 and "
                "macOS on Arm; there, run: pip install 'qsimcirq>=0.22.1,<0.23'. Elsewhere, use "
                "engine='native', or cqnn.IBMEngine on a fake backend for shots and noise",
                name="qsimcirq",
            )
        self.shots = None if shots is None else integer("shots", shots)
        self.seed = seed
        self.noise = _noise_model(noise)
        self.trajectories = integer("trajectories", trajectories, minimum=2)
        self._rng = measurement.generator(seed)

    def expectations(self, program: Program, slots: Array) -> Estimate:
        from .qsim_circuits import IdealCircuits, NoisyCircuits

        require_memory(_BYTES_PER_AMPLITUDE << program.n_qubits, f"qsim's state of {program.n_qubits} qubits")
        circuits = IdealCircuits(program) if self.noise is None else NoisyCircuits(program, self.noise)
        moments = np.zeros((len(slots), 2, len(program.readouts)))
        if self.shots is None:
            for total, row, circuit in zip(moments, slots, circuits.build(slots), strict=True):
                total += self._averaged(circuits.expectations(circuit, row, self._seeds(self.trajectories)))
        else:
            moments[:, 0] = measurement.constants(program)
            for setting in measurement.settings(program):
                for total, row, circuit in zip(moments, slots, circuits.build(slots, setting), strict=True):
                    seeds = self._seeds(min(self.shots, self.trajectories))
                    runs = circuits.probabilities(circuit, seeds)
                    total += self._sampled(program, setting, row, runs, self.shots, len(seeds))
        return Estimate(moments[:, 0], np.sqrt(moments[:, 1]))

    def _seeds(self, n_trajectories: int) -> list[int]:
        """One seed for each run of a circuit. Without noise, one run tells everything."""
        return [0] if self.noise is None else self._rng.integers(2**31, size=n_trajectories).tolist()

    def _averaged(self, runs: Sequence[Any]) -> Array:
        """The mean of the runs' outputs and its variance, (2, m)."""
        if self.noise is None:
            return np.array([runs[0], np.zeros(len(runs[0]))])
        return mean_and_variance(np.array(runs), np.ones(len(runs), int))

    def _sampled(
        self, program: Program, setting: Setting, row: Array, runs: Iterator[Array], shots: int, n_runs: int
    ) -> Array:
        """Draw shots from each run's probabilities. Returns a mean and its variance, (2, m)."""
        levels, qubits, results = setting.levels(row), np.array(setting.qubits), []
        for index, probabilities in enumerate(runs):
            counts = self._rng.multinomial((shots + index) // n_runs, probabilities)
            seen = np.flatnonzero(counts)
            tally = Tally(seen[:, None] >> qubits & 1, counts[seen])
            results.append(tally.moments(setting.products, levels, len(program.readouts)))
        # Shots of one trajectory are not independent. The scatter between trajectories holds both noises.
        return results[0] if n_runs == 1 else self._averaged([mean for mean, _ in results])

    def __repr__(self) -> str:
        shown = {"shots": self.shots, "seed": self.seed, "noise": self.noise}
        shown["trajectories"] = None if self.noise is None else self.trajectories
        return f"QsimEngine({', '.join(f'{k}={v!r}' for k, v in shown.items() if v is not None)})"


def _noise_model(noise: Any) -> cirq.NoiseModel | None:
    try:
        model = cirq.NoiseModel.from_noise_model_like(noise)
    except (TypeError, ValueError):
        raise TypeError(f"noise must be a cirq.NoiseModel or a one-qubit channel; got {noise!r}") from None
    return None if model is cirq.NO_NOISE else model

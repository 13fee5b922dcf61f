"""Google's qsim as an engine, exact to single precision or with shots and noise."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import cirq
import numpy as np

from ... import measurement
from ..._support.memory import require_memory
from ..._support.seeds import generator
from ..._support.validation import Array, finite_array, integer
from ...compiler import recompiled
from ...compiler.noise import AngleDependentNoise, noise_model, with_noise
from ...measurement import Setting, Tally
from ...measurement.averages import Averages
from ...program import Program, Readout, Term
from ...program.pauli import Matrix
from ..base import Estimate
from ..shift import ForwardEngine

if TYPE_CHECKING:
    from .circuits import Circuits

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
        A Cirq noise model or channel. It goes on the circuit as in `QNN.with_noise` and, with shots, on the
        measurement too.
    trajectories
        How many noisy runs are averaged for each circuit. Shots are shared out among them.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> values, stderr = net.estimate(params, [[0.1]], cqnn.QsimEngine(shots=10_000, seed=0))
    >>> print(0 < stderr[0] < 0.03)
    True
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
        model = noise_model(noise)
        self.noise = None if model is cirq.NO_NOISE else model
        self.trajectories = integer("trajectories", trajectories, minimum=2)
        self._rng = generator(seed)

    def estimate(self, program: Program, params: Array, X: Array) -> Estimate:
        try:
            noisy = self._noisy(program)
        except AngleDependentNoise:
            results = np.empty((2, len(params), len(X), len(program.readouts)))
            for r, k in np.ndindex(len(params), len(X)):
                here = recompiled(program, program.source_circuit(params[r], X[k]).with_noise(self.noise))
                results[:, r, k] = np.array(super().estimate(here, params[[r]], X[[k]]))[:, 0, 0]
            return Estimate(*results)
        return super().estimate(noisy, params, X)

    def states(self, program: Program, params: Array, X: Array) -> Matrix:
        """The state vectors (R, K, 2**Q) without noise, in Cirq's order."""
        n_qubits, count = program.n_qubits, len(params) * len(X)
        require_memory((16 * count + _BYTES_PER_AMPLITUDE) << n_qubits, f"qsim's states of {n_qubits} qubits")
        slots = finite_array("the angles from params and X", program.slots.values(params, X))
        circuits, states = self._circuits(program, ()), np.empty((count, *[2] * n_qubits), complex)
        for index, circuit in enumerate(circuits.build(slots.reshape(count, slots.shape[2]))):
            states[index].T.flat = circuits.state(circuit)
        return states.reshape(len(params), len(X), 1 << n_qubits)

    def _derivatives(
        self, program: Program, params: Array, X: Array, *, of_params: bool, of_inputs: bool
    ) -> tuple[Array, Array, Array]:
        return super()._derivatives(self._noisy(program), params, X, of_params=of_params, of_inputs=of_inputs)

    def _noisy(self, program: Program) -> Program:
        return program if self.noise is None else with_noise(program, self.noise)

    def _is_ideal(self, program: Program) -> bool:
        return self.noise is None and not program.is_noisy

    def expectations(self, program: Program, slots: Array) -> Estimate:
        """For a program whose gates already have the engine's noise."""
        require_memory(_BYTES_PER_AMPLITUDE << program.n_qubits, f"qsim's state of {program.n_qubits} qubits")
        if self.shots is None and self._is_ideal(program):
            values = np.array([runs[0] for runs in self._runs(program, program.readouts, slots)])
            return Estimate(values, np.zeros_like(values))
        averages = Averages(len(slots), len(program.readouts))
        if self.shots is None:
            self._add_trajectories(program, slots, averages)
        else:
            self._add_shots(program, slots, self.shots, averages)
        moments = averages.moments()
        return Estimate(measurement.constants(program, slots) + moments[:, 0], np.sqrt(moments[:, 1]))

    def _add_trajectories(self, program: Program, slots: Array, averages: Averages) -> None:
        terms = measurement.all_terms(program)
        alone = [(Term(1.0, tuple(terms.factors[bit] for bit in bits)),) for *_, bits in terms.products]
        if not alone:
            return
        for row, runs in enumerate(self._runs(program, alone, slots)):
            averages.add_runs(row, terms.weighted(slots[row]), terms.levels(slots[row]), np.array(runs))

    def _add_shots(self, program: Program, slots: Array, shots: int, averages: Averages) -> None:
        circuits = self._circuits(program, ())
        for setting in measurement.settings(program):
            rows = zip(circuits.build(slots, setting), setting.levels(slots), strict=True)
            for row, (circuit, levels) in enumerate(rows):
                products = setting.weighted(slots[row])
                seeds = self._seeds(program, min(shots, self.trajectories))
                tallies = self._tallies(circuits.probabilities(circuit, seeds), setting, shots, len(seeds))
                if len(seeds) == 1:
                    averages.add_shots(row, products, levels, next(tallies))
                else:
                    # Shots of one trajectory are not independent. The scatter between them holds both noises.
                    means = [tally.means(products, levels) for tally in tallies]
                    averages.add_runs(row, products, levels, np.array(means))

    def _runs(
        self, program: Program, readouts: Sequence[Readout], slots: Array
    ) -> Iterator[list[list[float]]]:
        """For each row, the expectations of these readouts in each run."""
        circuits = self._circuits(program, readouts)
        for row, circuit in zip(slots, circuits.build(slots), strict=True):
            yield circuits.expectations(circuit, row, self._seeds(program, self.trajectories))

    def _circuits(self, program: Program, readouts: Sequence[Readout]) -> "Circuits":
        from .circuits import IdealCircuits, NoisyCircuits

        if self._is_ideal(program):
            return IdealCircuits(program, readouts)
        return NoisyCircuits(program, readouts, self.noise)

    def _seeds(self, program: Program, n_trajectories: int) -> list[int]:
        """One seed for each run of a circuit. Without noise, one run tells everything."""
        return [0] if self._is_ideal(program) else self._rng.integers(2**31, size=n_trajectories).tolist()

    def _tallies(self, runs: Iterator[Array], setting: Setting, shots: int, n_runs: int) -> Iterator[Tally]:
        """Draw each run's share of the shots from its probabilities."""
        qubits = np.array([factor.qubit for factor in setting.factors])
        for index, probabilities in enumerate(runs):
            counts = self._rng.multinomial((shots + index) // n_runs, probabilities)
            seen = np.flatnonzero(counts)
            yield Tally(seen[:, None] >> qubits & 1, counts[seen])

    def __repr__(self) -> str:
        shown = {"shots": self.shots, "seed": self.seed, "noise": self.noise}
        shown["trajectories"] = None if self.noise is None else self.trajectories
        return f"QsimEngine({', '.join(f'{k}={v!r}' for k, v in shown.items() if v is not None)})"

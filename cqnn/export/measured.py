"""Measured circuits, and the way back from their counts to outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from .. import measurement
from .._support import validation as check
from .._support.files import PathLike, write_atomically
from ..engines import Estimate
from ..measurement import BitProduct, Tally
from ..measurement.averages import Averages
from ..model import ModelLike, as_model
from ..qasm.writer import program_instructions, turn_instructions, wires, write
from .circuits import checked_version, slots_at

Counts = Mapping[str, int]


def to_measured_qasm(
    source: ModelLike, params: ArrayLike | None = None, x: ArrayLike | None = None, version: int = 2
) -> MeasuredQasm:
    """For one input row, a measured circuit per group of jointly measurable terms of the readouts.

    `source` is a `QNN` with its `params`, or a `Model` or fitted regressor alone.

    Returns
    -------
    MeasuredQasm

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> cqnn.to_measured_qasm(net, params, x=[0.5])
    <MeasuredQasm: circuits that read [2] qubits>
    """
    model, version = as_model(source, params), checked_version(version)
    program, slots = model.net.program, slots_at(model, x)
    body = list(program_instructions(program, slots.tolist()))
    circuits, readings = [], []
    for setting in measurement.settings(program):
        turns = zip(setting.qubits, setting.turns(slots).tolist(), strict=True)
        turned = body + [part for qubit, turn in turns for part in turn_instructions(qubit, turn)]
        circuits.append(write(version, wires(program), turned, measured=setting.qubits))
        levels = [(zero, one) for zero, one in setting.levels(slots).tolist()]
        outcomes = setting.outcomes if len(levels) > len(setting.qubits) else None
        readings.append(Reading(levels, setting.weighted(slots), outcomes))
    return MeasuredQasm(
        format=1,
        circuits=circuits,
        readings=readings,
        constants=measurement.constants(program, slots).tolist(),
        absolute=program.absolute,
        output_offset=model.output_offset.tolist(),
        output_scale=model.output_scale.tolist(),
    )


class Reading(msgspec.Struct, frozen=True, omit_defaults=True):
    """What one circuit's shots are worth. Bit c[i] has the value levels[i][c[i]] in each product.

    Where projectors give one bit several values, levels[i] goes with the bit c[outcomes[i]].
    """

    levels: list[tuple[float, float]]
    products: list[BitProduct]
    outcomes: list[int] | None = None

    def __post_init__(self) -> None:
        if len(self.bits) != len(self.levels) or set(self.bits) != set(range(self.n_bits)):
            raise ValueError("a reading must have an outcome for each level, and use each bit")

    @property
    def bits(self) -> list[int]:
        return self.outcomes or [*range(len(self.levels))]

    @property
    def n_bits(self) -> int:
        return len(set(self.bits))


@dataclass(frozen=True, repr=False)
class MeasuredQasm:
    """Measured `circuits`, as OpenQASM texts, with all that `estimate` needs to turn their counts into F.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> measured = cqnn.to_measured_qasm(net, params, x=[0.5])
    >>> print(measured.estimate([{"00": 750, "11": 250}]).values)  # Z₀ + Z₁
    1.0
    """

    format: Literal[1]
    circuits: list[str]
    readings: list[Reading]
    constants: list[float]
    absolute: bool
    output_offset: float | list[float]
    output_scale: float | list[float]

    def __post_init__(self) -> None:
        m = len(self.constants)
        if len(self.readings) != len(self.circuits) or not all(
            0 <= product.readout < m and all(0 <= bit < len(reading.levels) for bit in product.bits)
            for reading in self.readings
            for product in reading.products
        ):
            raise ValueError("readings must match the circuits, their bits and the readouts")

    def estimate(self, counts: Counts | Sequence[Counts]) -> Estimate:
        """The output with its standard error.

        `counts` has one dictionary per circuit, as Qiskit gives them: c[0] is a key's last character.

        Returns
        -------
        Estimate
            `values` and `stderr`, each a number or (m,) for a list of m readouts.
        """
        listed = [counts] if isinstance(counts, Mapping) else counts
        if not isinstance(listed, Sequence) or not all(isinstance(item, Mapping) for item in listed):
            raise TypeError(f"counts must be a list of dictionaries; got {type(counts).__name__}")
        if len(listed) != len(self.circuits):
            raise ValueError(f"counts must cover {len(self.circuits)} circuits; got {len(listed)}")
        averages = Averages(1, len(self.constants))
        for reading, observed in zip(self.readings, listed, strict=True):
            bits, shots = _tally(observed, reading.n_bits)
            tally = Tally(bits[:, reading.bits], shots)
            averages.add_shots(0, reading.products, np.array(reading.levels), tally)
        moments = averages.moments()[0]
        moments[0] += self.constants
        mean, variance = moments.reshape(2, *np.shape(self.output_scale))
        values = np.multiply(self.output_scale, np.abs(mean) if self.absolute else mean)
        return Estimate(values + self.output_offset, np.abs(self.output_scale) * np.sqrt(variance))

    def to_json(self) -> str:
        """The text that `save` writes.

        Returns
        -------
        str
        """
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    def save(self, path: PathLike) -> None:
        """Write the circuits and readings as one JSON file."""
        write_atomically(path, self.to_json())

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what `save` or `cqnn export --measured` wrote.

        Returns
        -------
        MeasuredQasm
        """
        try:
            return msgspec.json.decode(Path(path).read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise ValueError(f"{path} must be a measured export in format 1; {error}") from None

    def __repr__(self) -> str:
        return f"<MeasuredQasm: circuits that read {[r.n_bits for r in self.readings]} qubits>"


def _tally(counts: Counts, n_bits: int) -> Tally:
    for key in counts:
        if not isinstance(key, str) or len(key) != n_bits or set(key) - {"0", "1"}:
            raise ValueError(f"counts must have strings of {n_bits} bits as keys; got {key!r}")
    shots = np.array([check.integer("each count", count, minimum=0) for count in counts.values()])
    if not shots.sum():
        raise ValueError("counts must hold at least one shot for each circuit; got none")
    return Tally(np.array([[int(bit) for bit in reversed(key)] for key in counts]), shots)

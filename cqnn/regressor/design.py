"""The user's settings, and the networks that they leave to choose from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral

from .._support import validation as check
from .._support.inputs import Data
from ..compiler.readouts import ObservableLike, listed, qubits_of
from ..network import QNN

_OPTIONS = "entangle", "encoding", "readout"
_LADDER = ((2, 2), (4, 3), (6, 4))  # layers and qubits
_MOST_PARAMS = 400  # of a network whose size is left to the estimator


@dataclass(frozen=True)
class Design:
    """What an estimator was asked for. None leaves a choice open."""

    n_layers: int | None
    n_qubits: int | None
    entangle: str | None
    encoding: str | None
    readout: ObservableLike | None
    network: QNN | None
    restarts: int | None
    max_iter: int
    robust: bool

    def __post_init__(self) -> None:
        for name in ("n_layers", "n_qubits", "restarts"):
            if getattr(self, name) is not None:
                check.integer(name, getattr(self, name))
        check.integer("max_iter", self.max_iter)
        check.flag("robust", self.robust)
        if isinstance(self.readout, list | tuple):
            raise TypeError("readout must be one name or observable, which each output uses; got a list")
        if self.network is None:
            return
        if not isinstance(self.network, QNN):
            raise TypeError(f"network must be a cqnn.QNN or None; got {type(self.network).__name__}")
        for name in ("n_layers", "n_qubits", *_OPTIONS):
            if getattr(self, name) is not None:
                raise ValueError(f"{name} must be None when network is given; got {getattr(self, name)!r}")

    @property
    def allows_waves(self) -> bool:
        """Whether a sum of waves, with as many qubits as it likes, meets every setting."""
        waves = {"n_layers": 1, "entangle": "none", "encoding": "x", "readout": "general_sum"}
        given = {name: value for name in waves if (value := getattr(self, name)) is not None}
        meets = all(
            isinstance(value, Integral | str) and value == waves[name] for name, value in given.items()
        )
        return meets and self.network is None and self.n_qubits is None

    def networks(self, n_inputs: int) -> Iterator[QNN]:
        """The layered networks to try, smallest first."""
        if self.network is not None:
            yield self.network
            return
        named = () if self.readout is None else qubits_of(listed(self.readout, "readout", ()))
        read = 1 + max((getattr(qubit, "x", 0) for qubit in named), default=0)
        sizes = dict.fromkeys(
            (self.n_layers or layers, self.n_qubits or max(qubits, read)) for layers, qubits in _LADDER
        )
        options = {name: value for name in _OPTIONS if (value := getattr(self, name)) is not None}
        for index, (layers, qubits) in enumerate(sizes):
            if layers * qubits * (n_inputs + 2) <= _MOST_PARAMS or not index:
                yield QNN(layers, qubits, n_inputs, **options)

    def check_data(self, data: Data, n_inputs: int, output_shape: tuple[int, ...], output: str) -> None:
        """Refuse data that the user's own network cannot take. `output` is what y has for each readout."""
        if self.network is None:
            return
        self.network.inputs.check_labels(data)
        if self.network.n_inputs != n_inputs:
            raise ValueError(f"X must have the network's {self.network.n_inputs} inputs; got {n_inputs}")
        if self.network.output_shape not in ((), output_shape):
            raise ValueError(
                f"y must have {output} for each of the network's {self.network.output_shape[0]} readouts; "
                f"got {output_shape[0] if output_shape else 'a flat array'}"
            )

    def check_resumable(self, net: QNN, n_inputs: int, output_shape: tuple[int, ...]) -> None:
        """Refuse a warm start that would ignore the targets' shape or a change of network."""
        if net.output_shape != output_shape:
            raise ValueError(
                f"y must have rows of shape {net.output_shape} for warm_start; got {output_shape}"
            )
        copies = len(net.program.readouts)
        if self.network is not None:
            times = 1 if self.network.output_shape else copies
            if _outline(net) != _outline(self.network, times):
                raise ValueError(f"network must stay {net} for warm_start; got {self.network}")
        settings = {
            "n_qubits": net.n_qubits // copies,
            "n_layers": net.groups["omega"].sum() // (net.n_qubits * n_inputs),
        }
        if net.architecture is not None:
            settings |= {name: getattr(net.architecture, name) for name in _OPTIONS}
        for name, old in settings.items():
            if isinstance(new := getattr(self, name), Integral | str) and new != old:
                raise ValueError(f"{name} must stay {old} for warm_start; got {new}")


def _outline(net: QNN, copies: int = 1) -> list[int]:
    """The qubits, parameters and gates in so many copies of a network."""
    return [copies * size for size in (net.n_qubits, net.n_params, len(net.program.gates))]

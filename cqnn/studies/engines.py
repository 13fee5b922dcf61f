"""What a study needs to know about its engine."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import TYPE_CHECKING, Any, TypeGuard

import cirq

from .. import storage
from .._support.fingerprints import fingerprint
from ..engines import Engine, EngineLike
from ..engines.qsim.engine import QsimEngine
from ..engines.shift import ForwardEngine
from ..network import QNN
from ..storage.circuits import is_plain

if TYPE_CHECKING:
    from ..engines.ibm import IBMEngine


@contextmanager
def for_fit(engine: Engine, seed: int) -> Iterator[Engine]:
    """The engine for one fit, whose shots must not depend on the fits that came before."""
    if isinstance(engine, QsimEngine):
        reseeded = copy(engine)  # It may be of the user's own subclass.
        QsimEngine.__init__(reseeded, engine.shots, seed, engine.noise, engine.trajectories)
        yield reseeded
    elif _is_ibm(engine):
        with engine.task(seed):
            yield engine
    else:
        yield engine


def setting(engine: EngineLike, stored: Any) -> Any:
    """All that decides an engine's results, as JSON. `stored` is what the folder has, if anything."""
    built_in = type(engine).__module__.startswith("cqnn.")
    if isinstance(engine, str) or (built_in and not isinstance(engine, ForwardEngine)):
        return "exact"  # The native and CUDA engines differ only by rounding.
    if built_in and stored == repr(engine) and _is_described_by_repr(engine):
        return stored
    if built_in and isinstance(engine, QsimEngine):
        noise = engine.noise and {"noise": fingerprint(engine.noise), "trajectories": engine.trajectories}
        return {"kind": "qsim", "shots": engine.shots, "seed": fingerprint(engine.seed), **(noise or {})}
    if _is_ibm(engine):
        return {"kind": "ibm" if built_in else fingerprint(type(engine)), **engine.settings()}
    with for_fit(engine, 0) as fresh:
        return {"kind": "custom", "content": fingerprint(fresh)}


def student(engine: EngineLike, net: QNN) -> str:
    """A hash of all in a network that decides its results on this engine."""
    own = storage.fingerprint(net)
    if not isinstance(engine, QsimEngine):
        return own
    if engine.noise is not None and not is_plain(net.program):
        return fingerprint([own, net.program.source_circuit(), engine.trajectories])
    return fingerprint([own, engine.trajectories]) if net.program.is_noisy else own


def _is_described_by_repr(engine: Engine) -> bool:
    """A folder of cqnn 0.1 has only its engine's repr. That shows a device, and Cirq's own channels."""
    if not isinstance(engine, QsimEngine):
        return _is_ibm(engine) and engine.is_real
    channel = getattr(engine.noise, "qubit_noise_gate", None)
    return engine.noise is None or (
        isinstance(channel, cirq.Gate)
        and type(channel).__module__.startswith("cirq.")
        and fingerprint(engine.noise) == fingerprint(cirq.ConstantQubitNoiseModel(channel))
    )


def _is_ibm(engine: Engine) -> TypeGuard["IBMEngine"]:
    """Importing Qiskit would take seconds, in each worker."""
    module = sys.modules.get("cqnn.engines.ibm")
    return module is not None and isinstance(engine, module.IBMEngine)

import os
import subprocess
import sys
from types import ModuleType

import cirq
import numpy as np
import pytest

from cqnn._support.fingerprints import fingerprint

SCRIPT = """
import dataclasses, functools, logging, threading, typing
import cirq, numpy as np

RATE = 0.01

class Times(typing.NamedTuple):
    t1: float

@dataclasses.dataclass
class Calibration:
    times: Times
    gates: frozenset = frozenset({"rx", "ry", "cz"})

@functools.lru_cache
def rate(scale=2):
    return scale * RATE

class Kick(cirq.Gate):
    def _num_qubits_(self):
        return 1

    def _mixture_(self):
        return cirq.mixture(cirq.bit_flip(0.25))

class Noise(cirq.NoiseModel):
    floor = 1e-4

    def __init__(self, extra):
        self.calibration, self.table = Calibration(Times(50.0)), np.full(5000, 0.5)
        self.table[2500] = 0.75
        self.by_qubit = {qubit: cirq.X**0.125 for qubit in {cirq.q("a"), cirq.q("b"), cirq.q(0)}}
        self.extra, self.kick, self.me = (lambda: extra), Kick(), self
        self.lock, self.log = threading.Lock(), logging.getLogger("noise")

    @functools.cached_property
    def channel(self):
        return cirq.depolarize(rate() + self.floor + self.extra())

    def noisy_operation(self, operation):
        return [operation, self.channel.on_each(operation.qubits), self.kick.on_each(operation.qubits)]

noise = Noise(0.003)
"""


def noise_from(script):
    exec(script, namespace := {"__name__": "__main__"})
    return namespace["noise"]


def test_equal_content_has_one_fingerprint_in_every_process():
    script = SCRIPT + "from cqnn._support.fingerprints import fingerprint; print(fingerprint(noise))"
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.strip() == fingerprint(noise_from("# moved down\n" + SCRIPT))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("RATE = 0.01", "RATE = 0.02"),
        ("scale=2", "scale=3"),
        ("scale * RATE", "scale + RATE"),
        ("1e-4", "2e-4"),
        ("50.0", "50.00000000001"),
        ('"cz"', '"cx"'),
        ("0.75", "0.7"),
        ("0.125", "0.25"),
        ("0.003", "0.004"),
        ("bit_flip", "phase_flip"),
        ("depolarize", "amplitude_damp"),
    ],
)
def test_any_change_to_data_or_code_shows(old, new):
    assert fingerprint(noise_from(SCRIPT.replace(old, new))) != fingerprint(noise_from(SCRIPT))


@pytest.mark.parametrize(
    "make",
    [
        lambda: noise_from(SCRIPT),
        lambda: cirq.ConstantQubitNoiseModel(cirq.depolarize(0.1)),
        lambda: cirq.devices.ThermalNoiseModel(
            {cirq.q(0)}, {cirq.XPowGate: 25.0}, 1e-4, require_physical_tag=False
        ),
        lambda: cirq.devices.InsertionNoiseModel(
            {cirq.OpIdentifier(cirq.XPowGate): cirq.bit_flip(0.1)(cirq.q(0))}, require_physical_tag=False
        ),
    ],
)
def test_using_a_noise_model_does_not_change_it(make):
    noise = make()
    before = fingerprint(noise)
    cirq.DensityMatrixSimulator(noise=noise).simulate(cirq.Circuit(cirq.X(cirq.q(0))))
    assert fingerprint(noise) == before == fingerprint(make())


def test_a_setting_in_a_module_of_the_users_counts():
    package, config, prints = ModuleType("package"), ModuleType("config"), []
    package.config, function = config, eval("lambda: package.config.rate", {"package": package})
    for rate, unused in [(0.1, 0), (0.1, 1), (0.2, 0)]:
        config.rate, config.unused = rate, unused
        prints.append(fingerprint(function))
    assert prints[0] == prints[1] != prints[2]


def test_values_that_look_alike_differ():
    values = [1, "1", b"1", True, None, [1], {1}, {1: None}, [[1], 2], [1, [2]], np.ones(2), np.ones((1, 2))]
    values += [np.sin, np.cos, np.mean, np.median, np.random.default_rng(0), np.random.default_rng(1)]
    assert len({*map(fingerprint, values)}) == len(values)


def test_hidden_content_is_refused():
    with pytest.raises(TypeError, match="generator cannot be compared"):
        fingerprint({"rates": (rate for rate in (0.1, 0.2))})

import re

import cirq
import pytest

import cqnn
from cqnn.engines.cuda.launch import Card, Launch
from cqnn.engines.cuda.source import OPTIONS, TARGET, kernel_source
from cqnn.engines.jobs import JobKind
from cqnn.engines.plan import make_plan
from tests.engines.cuda.host_cupy import CARD
from tests.oracles import random_case

SMALL_CARD, H100 = Card(*CARD.attributes.values()), Card(227 * 1024, 132)
UNOPTIMISED = "--Ofast-compile=max"
LONE_QUBITS = cqnn.QNN(2, 3, 2, "none", readout="general_product")


def pairs(qubits):
    return map(cirq.CNOT, qubits[0:-1:2], qubits[1::2])


# Each network, its samples, and what is special about its launch with the `small_card` fixture.
CASES = {
    "lone qubits": (LONE_QUBITS, 33, {"team_bits": 1}),
    "registers": (
        cqnn.QNN(2, 3, 2, readout=["z_sum", "general_sum"], absolute=True),
        35,
        {"in_registers": True},
    ),
    "own circuit": (random_case(3, n_qubits=4, n_gates=14).network(), 3, {}),
    "several clusters": (
        cqnn.QNN(2, 5, 1, entangler=pairs, readout=[cirq.Z(cirq.q(1)), "general_product"]),
        7,
        {"in_registers": False, "team_bits": 2},
    ),
    "teams in a warp": (cqnn.QNN(2, 5, 1, readout=["x_sum", "general_product"]), 3, {"team_bits": 4}),
    "warps in a team": (cqnn.QNN(2, 9, 1), 2, {"team_bits": 6, "states_on_device": False}),
    "states on the device": (cqnn.QNN(2, 11, 1), 3, {"states_on_device": True, "values_on_device": False}),
    "values on the device": (cqnn.QNN(50, 20, 1, "none"), 3, {"values_on_device": True}),
    "blocks in a team": (cqnn.QNN(2, 13, 1), 2, {"team_bits": 10, "block_bits": 9}),
}


def launch_of(net, card, kind=JobKind.LOSS):
    plan = make_plan(net.program, TARGET)
    return plan, Launch.of(plan, kind != JobKind.PREDICT, card)


def compiled(net, kind, card, architecture, *more):
    """The launch, and the bytes of local and of static shared memory that ptxas reports."""
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    plan, launch = launch_of(net, card, kind)
    extra = "--device-as-default-execution-space", f"-arch={architecture}", "--ptxas-options=-v", "--no-cache"
    options = [option.encode() for option in (*OPTIONS, *extra, *more)]
    _, program = nvrtc.nvrtcCreateProgram(kernel_source(plan, kind, launch).encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return launch, *(int(re.search(rf"(\d+) bytes {what}", log.decode())[1]) for what in ("stack", "smem"))

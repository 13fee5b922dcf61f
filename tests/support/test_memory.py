import subprocess
import sys

import numpy as np
import pytest

import cqnn

PEAK_GROWTH = """
import numpy as np, cqnn.engines.native
cqnn.engines.native.METHODS = ("state",)
def peak():
    return int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) / 1024
def growth(call):
    open("/proc/self/clear_refs", "w").write("5")
    before = peak()
    call()
    print(peak() - before)

small, wide, X = cqnn.QNN(4, 2, 1), cqnn.QNN(2, 22, 1), np.ones(4_000_000)
params = small.random_params(0)
small.loss_and_grad(params, X[:9999], X[:9999])
growth(lambda: small.loss_and_grad(params, X, X))
growth(lambda: any(small.vjp(params, X[:3], X[:3]) is None for _ in range(100_000)))
growth(lambda: wide.jacobian(wide.random_params(0), X[:2]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory():
    output = subprocess.run([sys.executable, "-c", PEAK_GROWTH], capture_output=True, text=True, check=True)
    many_samples, many_calls, wide_state = map(float, output.stdout.split())
    assert many_samples < 4  # MiB; one number per sample would take 30
    assert many_calls < 1
    assert wide_state < 2.5 * 64  # a state of 22 qubits takes 64


def test_a_result_too_large_for_memory_is_refused():
    net = cqnn.QNN(10, 10, 10, "none")
    with pytest.raises(MemoryError, match=r"the result needs 894.1 GiB"):
        net.jacobian(np.zeros((1000, 1200)), np.zeros((100_000, 10)))

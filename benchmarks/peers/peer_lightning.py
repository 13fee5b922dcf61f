"""PennyLane lightning.qubit, adjoint method.

qnode   the documented route: a broadcast QNode differentiated by autograd
device  tapes handed straight to Device.execute_and_compute_derivatives
split   A0 only: `device` on one-qubit circuits
"""

import numpy as np
import pennylane as qml

from .common import E2, Array, Kernel, LossGrad, from_kernel


def build(
    layers: int, qubits: int, inputs: int, entangled: bool, variant: str = "", dtype: str = "float64"
) -> LossGrad:
    def make(width: int) -> Kernel:
        device = qml.device("lightning.qubit", wires=width, c_dtype=np.result_type(dtype, 1j).type)
        observable = (
            qml.Hamiltonian([1.0] * width, [qml.Z(q) for q in range(width)]) if width > 1 else qml.Z(0)
        )
        chain = [qml.QubitUnitary(E2, [q, q + 1]) for q in range(width - 1) if entangled]
        stride = 2 * width + len(chain)
        trainable = [layer * stride + i for layer in range(layers) for i in range(2 * width)]
        config = device.setup_execution_config(qml.devices.ExecutionConfig(gradient_method="adjoint"))
        measurements = [qml.expval(observable)]

        def tape(angles: list[list[list[float]]]) -> qml.tape.QuantumScript:
            ops: list[qml.operation.Operator] = []
            for layer in angles:
                for q, (ry, rx) in enumerate(layer):
                    ops += qml.RY(ry, q), qml.RX(rx, q)
                ops += chain
            return qml.tape.QuantumScript(ops, measurements, trainable_params=trainable)

        def direct(angles: Array) -> tuple[Array, Array]:
            f, jac = device.execute_and_compute_derivatives([tape(a) for a in angles.tolist()], config)
            return np.array(f), np.array(jac).reshape(angles.shape)

        @qml.qnode(device, diff_method="adjoint")
        def circuit(*columns: Array) -> qml.measurements.MeasurementProcess:
            column = iter(columns)
            for _ in range(layers):
                for q in range(width):
                    qml.RY(next(column), q)
                    qml.RX(next(column), q)
                for op in chain:
                    qml.apply(op)
            return qml.apply(measurements[0])

        def through_qnode(angles: Array) -> tuple[Array, Array]:
            import autograd

            columns = tuple(angles.reshape(len(angles), -1).T)
            vjp, f = autograd.make_vjp(lambda c: circuit(*c))(columns)
            return np.asarray(f), np.array(vjp(np.ones(len(angles)))).T.reshape(angles.shape)

        return through_qnode if variant == "qnode" else direct

    return from_kernel(make, qubits, variant == "split")

"""A model's circuit, without measurements, for one input row or with its inputs left open."""

from __future__ import annotations

from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.validation import Array
from ..model import Model, ModelLike, as_model
from ..qasm.writer import program_instructions, wires, write
from .template import Template


def to_qasm(
    source: ModelLike, params: ArrayLike | None = None, x: ArrayLike | None = None, version: int = 2
) -> str:
    """The circuit, without measurements, as OpenQASM 2 or 3. LineQubit(i) is q[i].

    Parameters
    ----------
    source, params
        A `QNN` with its parameters, or a `Model` or fitted regressor alone.
    x
        One input row, in the user's own units. None, with version 3, leaves the inputs open as
        `input float[64]` variables, whose values `qasm_inputs` gives.

    Returns
    -------
    str

    Notes
    -----
    The gates are rx, ry, rz, x, y, z, h, s, sdg, t, tdg, cx, cz and ccx, and angles keep all their digits. E2
    costs one CZ. A two-qubit matrix costs at most three, unless the shortest circuit would round it to a
    simpler gate. With qubits other than LineQubit(0) to LineQubit(9999), q[i] is `net.qubits[i]`. Your own
    names never appear. In a template, an angle of over 100 inputs takes several rotations, and an unused
    input appears as `rz(0.0*x1)`.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> cqnn.to_qasm(net, params, x=[0.5]).splitlines()[0]
    'OPENQASM 2.0;'
    """
    model = as_model(source, params)
    program = model.net.program
    if checked_version(version) == 3 and x is None:
        return Template(model).text()
    return write(version, wires(program), program_instructions(program, slots_at(model, x).tolist()))


def qasm_inputs(
    source: ModelLike, params: ArrayLike | None = None, X: ArrayLike | None = None
) -> dict[str, Array]:
    """The values of each variable of `to_qasm`'s template, by name, for the rows of X (K, n_inputs).

    `source` is a `QNN` with its `params`, or a `Model` or fitted regressor alone.

    Returns
    -------
    dict of str to ndarray (K,)

    Notes
    -----
    x0, x1, … are the inputs in your units. From 11 on they are padded, as x00, so that Qiskit's alphabetical
    order is yours. xf0, xf1, … are non-linear formulas of the inputs, since Qiskit imports no functions.

    Qiskit treats numbers under 2e-15 as zero. So x3 becomes x3_scaled, which is (x − offset) / scale, if its
    scale is under 1e-9 or a slope would fall under 1e-14. A variable whose steepest slope is under 1e-13 or
    over 1e9 comes multiplied by that slope, and such an input is called x3_scaled too. Comments in the
    template give the formulas.

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> cqnn.qasm_inputs(net, params, X=[[0.1], [0.2]])
    {'x0': array([0.1, 0.2])}
    """
    model = as_model(source, params)
    return Template(model).values(model.inputs.rows(X))


def checked_version(version: int) -> int:
    if version not in (2, 3):
        raise ValueError(f"version must be 2 or 3; got {version!r}")
    return int(version)


def slots_at(model: Model, x: ArrayLike | None) -> Array:
    model.net.program.require_plain("QASM")
    if x is None and model.net.n_inputs:
        raise ValueError(
            "x must be an input row, since only the bare OpenQASM 3 circuit (version=3) can leave the inputs "
            "open; got None"
        )
    row = model.inputs.row(() if x is None else x)
    table = model.net.program.slots
    intercepts, slopes = table.sparse_affine(model.params)
    slots = slopes @ table.all_features(model.params, model.scaled_inputs(row[None]))[0] + intercepts
    return check.finite_array("the angles from params and x", slots)

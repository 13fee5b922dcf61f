"""A QNode's program, traced with formulas and checked against its tapes for numbers."""

import cmath
import copy
import inspect
import sys
from collections.abc import Hashable, Sequence
from contextlib import suppress
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
import sympy

from ...._support.validation import integer
from ....program import MAX_GATES, Program
from .formulas import FUNCTIONS, Formulas, expression, plain, symbols
from .observables import Terms, observable_of, outcomes, products, terms
from .steps import Step, steps
from .tapes import prepared, program
from .values import Unsupported

_PROBE_RANGES = [(0.1, 0.9), (-1, 1), (-4, 4)]  # the first is inside the domains of arccos, log and sqrt


class _Translation(NamedTuple):
    steps: list[tuple[Step, Sequence[Any]]]
    readouts: list[Terms]
    wires: tuple[Hashable, ...]

    def structure(self) -> Any:
        return [step for step, _ in self.steps], [[factors for factors, _ in r] for r in self.readouts]

    def values(self) -> list[Any]:
        arrays = [array for _, angles in self.steps for array in angles]
        return _entries([*arrays, *(weight for readout in self.readouts for _, weight in readout)])


@qml.QueuingManager.stop_recording()  # type: ignore[untyped-decorator]
def compile_qnode(qnode: Any, weights_shape: int | Sequence[int], n_inputs: int) -> Program:
    if not isinstance(qnode, qml.QNode):
        raise TypeError(f"qnode must be a qml.QNode; got {type(qnode).__name__}")
    sizes = weights_shape if isinstance(weights_shape, Sequence) else [weights_shape]
    shape = tuple(integer("each size in weights_shape", size, minimum=0) for size in sizes)
    if (size := prod(shape) + integer("n_inputs", n_inputs, minimum=0)) > MAX_GATES:
        raise ValueError(f"a QNode may have at most {MAX_GATES:,} weights and inputs; got {size:,}")
    qnode = _with_weights_first(qnode)
    params = [f"w{index}" for index in range(prod(shape))]
    inputs = [f"x{index}" for index in range(n_inputs)]

    probes, is_list = _probes(qnode, shape, len(inputs))
    arguments = [
        symbols(names, tuple(array.shape)) for names, array in zip((params, inputs), probes[0], strict=True)
    ]
    traced = _translation(_traced_tape(qnode, arguments, probes[0]), qnode)
    _check(traced, qnode, params + inputs, probes)
    readouts = [[(factors, FUNCTIONS["real"](expression(w))) for factors, w in r] for r in traced.readouts]
    readout_axis = is_list or len(readouts) > 1
    return program(traced.steps, readouts, traced.wires, inputs, params, readout_axis=readout_axis)


def _with_weights_first(qnode: Any) -> Any:
    """PennyLane's layers take the data first, as in `circuit(inputs, weights)`."""
    first, second, *_ = *inspect.signature(function := qnode.func).parameters, None, None
    if first not in ("inputs", "x", "features") or second not in ("weights", "params", "w"):
        return qnode
    swapped = copy.copy(qnode)
    swapped.func = lambda weights, x: function(x, weights)
    return swapped


def _tape(qnode: Any, weights: Any, x: Any) -> Any:
    """The tape after the QNode's own transforms."""
    tapes, finish = qml.workflow.construct_batch(qnode, level="user")(weights, x)
    with suppress(Exception):  # a transform that changes the results may object to this one in any way
        if len(tapes) == 1 and finish((marker := object(),))[0] is marker:
            return tapes[0]
    raise Unsupported(
        "the QNode's transforms must give one tape and leave its results alone. Import the QNode without "
        'them, or run it on qml.device("cqnn")'
    )


def _probes(qnode: Any, shape: tuple[int, ...], n_inputs: int) -> tuple[list[list[Any]], bool]:
    """Random arguments, and whether the QNode returns a list. It may insist on a framework or on a batch."""
    converters = [qml.numpy.array]
    converters += [sys.modules[name].asarray for name in ("torch", "jax.numpy") if name in sys.modules]
    rng, errors = np.random.default_rng(0), []
    for row in (n_inputs,), (1, n_inputs):
        for convert in converters:
            probes = [[convert(rng.uniform(*ends, size)) for size in (shape, row)] for ends in _PROBE_RANGES]
            try:
                with qml.queuing.AnnotatedQueue():
                    return probes, not isinstance(qnode.func(*probes[0]), qml.measurements.MeasurementProcess)
            except Exception as error:
                errors.append(error)
            if isinstance(errors[-1], IndexError):  # which JAX would pass over
                break
    raise ValueError(
        f"qnode(weights, x) must run for weights of shape {shape} and x of shape {(n_inputs,)}; got "
        f"{errors[0]!r}"
    ) from errors[0]


def _traced_tape(qnode: Any, arguments: Sequence[Formulas], probe: Sequence[Any]) -> Any:
    tape = _tape(qnode, *probe)
    try:
        return _tape(qnode, *arguments)
    except Exception as error:
        reason = error
    if "jax" in sys.modules:
        from .jaxprs import evaluated

        try:
            values = evaluated(lambda *args: _tape(qnode, *args).get_parameters(False), *arguments)
            varying = [index for index, value in enumerate(values) if isinstance(value, Formulas)]
            return tape.bind_new_parameters([values[index] for index in varying], varying)
        except Exception as error:
            reason = error if "jax" in str(reason).lower() else reason
    raise Unsupported(
        f"cannot trace the QNode's angles as formulas of its arguments: {reason!s:.300}. Use array functions "
        'such as qml.math.where, and no `if` or `float` on the values, or run it on qml.device("cqnn")'
    ) from reason


def _translation(tape: Any, qnode: Any) -> _Translation:
    tape, wires = prepared(tape, qnode.device.wires)
    if (tape.batch_size or 1) > 1:
        raise Unsupported(
            f"the QNode must run one circuit for one row x; got a batch of {tape.batch_size}. Give each gate "
            "one entry, as in x[0]"
        )
    readouts = [readout for measurement in tape.measurements for readout in _readouts(measurement)]
    return _Translation([*steps(tape.operations)], readouts, wires)


def _readouts(measurement: Any) -> Sequence[Terms]:
    if isinstance(measurement, qml.measurements.ProbabilityMP):
        return products(outcomes(measurement))
    if isinstance(measurement, qml.measurements.ExpectationMP):
        return [terms(observable_of(measurement))]
    raise Unsupported(
        f"a network's outputs are expectation values; got {measurement}. Return qml.expval or qml.probs, and "
        'use net.state for states, or run the QNode on qml.device("cqnn")'
    )


@np.errstate(all="ignore")
def _check(traced: _Translation, qnode: Any, names: list[str], probes: list[list[Any]]) -> None:
    """Refuse a trace that does not give the QNode's own tapes."""
    formulas = traced.values()
    for weights, x in probes:
        point = dict(zip(map(sympy.Symbol, names), _entries([weights, x]), strict=True))
        own = _translation(_tape(qnode, weights, x), qnode)
        pairs = zip(formulas, own.values(), strict=True)
        if own.structure() != traced.structure() or not all(_agree(f, v, point) for f, v in pairs):
            raise Unsupported(
                "the QNode gives one circuit for formulas and another for numbers. Make it depend on nothing "
                'but the entries of its arguments, with no random draws, or run it on qml.device("cqnn")'
            )


def _entries(arrays: Sequence[Any]) -> list[Any]:
    return [expression(entry) for array in arrays for entry in np.ravel(plain(array))]


def _agree(formula: Any, value: Any, point: dict[Any, Any]) -> bool:
    """Outside a function's domain there is nothing to compare. The QNode may use single precision."""
    if not value.is_finite:
        return True
    try:
        return cmath.isclose(complex(formula.xreplace(point)), complex(value), rel_tol=1e-4, abs_tol=1e-4)
    except (TypeError, ValueError):
        return False

"""A network or a `Model` as plain data, and back."""

from dataclasses import replace

from msgspec.structs import asdict

from .._support.inputs import Inputs, Kind
from .._support.validation import require
from ..architectures import Architecture
from ..model import Model
from ..network import QNN
from . import programs, schema


def to_record(model: Model) -> schema.Model:
    units = {name: values.tolist() for name, values in model.units.items()}
    return schema.Model(network=network_to_record(model.net), params=model.params.tolist(), **units)


def from_record(record: schema.Model) -> Model:
    fields = asdict(record)
    return Model(network_from_record(fields.pop("network")), **fields)


def columns_of(model: Model) -> schema.Columns:
    """The model's inputs, and its outputs by number."""
    inputs = list(zip(model.inputs.names, model.inputs.kinds, strict=True))
    dates, durations = ([name for name, kind in inputs if kind == time] for time in ("date", "duration"))
    targets = [str(index) for index in range(len(model.net.program.readouts))]
    return schema.Columns(list(model.inputs.names), dates, targets, durations)


def inputs_from(columns: schema.Columns, net: QNN) -> Inputs:
    times: dict[str, Kind] = dict.fromkeys(columns.dates, "date")
    times.update(dict.fromkeys(columns.durations, "duration"))
    kinds = tuple(times.get(name, "number") for name in columns.inputs)
    return Inputs(tuple(columns.inputs), kinds, fitted_names=columns.inputs != net.input_names)


def network_to_record(net: QNN) -> schema.Network:
    shape = None if net.architecture is None else schema.Architecture(**vars(net.architecture))
    record = schema.Network(shape, programs.to_record(net.program))
    if net.program.source is not None:
        from . import circuits  # it loads Cirq

        record.circuit = circuits.to_record(net.program)
    return record


def network_from_record(record: schema.Network) -> QNN:
    """The program alone decides the outputs. The architecture only names the network."""
    program = programs.from_record(record.program)
    if record.circuit is not None:
        from . import circuits

        program = replace(program, source=circuits.from_record(record.circuit, program))
    shape = None if record.architecture is None else Architecture(**asdict(record.architecture))
    require(
        shape is None or (shape.n_qubits, shape.n_inputs) == (program.n_qubits, program.n_inputs),
        "the architecture must have the program's qubits and inputs",
    )
    return QNN.from_program(program, shape)

"""The layout of a model file. Users' files depend on it, so a change here is a new format."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ..program import MAX_CHANNEL_QUBITS, MAX_GATES, MAX_QUBITS

Index = Annotated[int, Meta(ge=0, lt=2**31)]
SignedIndex = Annotated[int, Meta(gt=-(2**31), lt=2**31)]
Qubits = Annotated[tuple[Index, ...], Meta(min_length=1)]
Label = bool | int | float | str


class _Strict(Struct, forbid_unknown_fields=True):
    """An object with exactly the listed keys."""


class Rotation(_Strict, tag="rotation", array_like=True):
    qubits: Qubits
    paulis: Annotated[str, Meta(pattern=r"^[XYZ]+\Z")]
    slot: Index


class Fixed(_Strict, tag="fixed", array_like=True):
    qubits: Qubits
    unitary: Index


class Channel(_Strict, tag="channel", array_like=True):
    qubits: Qubits
    channel: Index


class Kraus(_Strict):
    """A channel's operators one after another, each in row order."""

    n_qubits: Annotated[int, Meta(ge=1, le=MAX_CHANNEL_QUBITS)]
    real: list[float]
    imag: list[float]


class Unitary(_Strict):
    """A matrix in row order. `gate` and `arguments` only say how Cirq should show it."""

    real: list[float]
    imag: list[float]
    gate: str | None
    arguments: list[float]


class Term(_Strict, array_like=True):
    """Since format 2, a coefficient may come with a slot, and a letter with a sign to make a projector."""

    coefficient: float | tuple[float, Index]
    factors: list[tuple[Index, Literal["X", "Y", "Z", "+X", "-X", "+Y", "-Y", "+Z", "-Z"] | Index]]


class Slots(_Strict, omit_defaults=True):
    slot: list[Index]
    param: list[SignedIndex]
    feature: list[SignedIndex]
    coefficient: list[float]
    nonlinear: list[Any]
    factors: list[Any] = []
    """Since format 2, as are the `mixed` features."""
    mixed: list[Any] = []


class Program(_Strict, omit_defaults=True):
    qubits: Annotated[list[int | tuple[int, int] | str], Meta(min_length=1, max_length=MAX_QUBITS)]
    param_names: tuple[str, ...]
    input_names: tuple[str, ...]
    moments: Annotated[list[list[Rotation | Fixed | Channel]], Meta(max_length=MAX_GATES)]
    unitaries: list[Unitary]
    readouts: Annotated[list[list[Term]], Meta(min_length=1)]
    slots: Slots
    absolute: bool
    readout_axis: bool
    channels: list[Kraus] = []
    """Since format 2."""
    derivatives: list[list[tuple[tuple[Index, ...], float]]] = []
    """Since format 2."""
    readings: list[tuple[Index, tuple[float, float, float, float] | None]] = []
    """Since format 2, for a device's twin."""


class Operation(_Strict, array_like=True):
    gate: Index
    qubits: tuple[Index, ...]
    tags: list[Any]


class Moment(_Strict, array_like=True):
    operations: list[Operation]
    tags: list[Any]


class Gate(_Strict, tag="gate", array_like=True):
    """One of Cirq's classes, with the fields of its JSON form."""

    name: str
    fields: dict[str, Any]


class Subcircuit(_Strict, tag="subcircuit", array_like=True):
    n_qubits: Annotated[int, Meta(ge=0, le=MAX_QUBITS)]
    moments: list[Moment]
    repetitions: int


class Circuit(_Strict):
    """The circuit as its user wrote it. It decides where further noise goes, and no output."""

    gates: list[Gate | Subcircuit]
    moments: Annotated[list[Moment], Meta(max_length=MAX_GATES)]
    tags: list[Any]


class Architecture(_Strict):
    n_layers: int
    n_qubits: int
    n_inputs: int
    entangle: str
    encoding: str
    readout: str
    entangler: str
    frequencies: str


class Network(_Strict, omit_defaults=True):
    architecture: Architecture | None
    program: Program
    circuit: Circuit | None = None
    """Since format 2."""


class Model(_Strict):
    network: Network
    params: list[float]
    input_offset: list[float]
    input_scale: list[float]
    output_offset: float | list[float]
    output_scale: float | list[float]


class Spread(_Strict):
    landmarks: list[list[float]]
    metric: list[float]
    coefficients: list[float]
    drift: float
    offset: float
    scale: float


class Estimator(_Strict):
    """What a fitted estimator has beside its model. A Cirq readout is kept as a program with no gates."""

    settings: dict[str, bool | int | float | str | None]
    network: Network | None
    readout: Program | None
    feature_names: list[str] | None
    n_iter: int


class Regressor(Estimator, omit_defaults=True):
    noise_std: float | list[float]
    prior_mean: list[float] | None = None
    prior_std: list[float] | None = None
    posterior_factor: list[list[float]] | None = None
    spreads: list[Spread] | None = None
    """Since format 2, in place of the three above."""
    feature_importances: list[float] | None = None
    """Since format 2."""


class Classifier(Estimator):
    """Since format 2. `dtype` is NumPy's for the classes, and a dict of `class_weight` is kept as pairs."""

    classes: list[Label]
    dtype: Annotated[str, Meta(pattern=r"^(bool|str|object|u?int(8|16|32|64)|float(16|32|64))\Z")]
    class_weight: list[tuple[Label, float]] | None
    feature_importances: list[float]


class Columns(_Strict, omit_defaults=True):
    """The columns of the training data. `dates` count days since 1970-01-01, and `durations` count days."""

    inputs: list[str]
    dates: list[str]
    targets: list[str]
    durations: list[str] = []
    """Since format 2, as are the next two."""
    categories: dict[str, list[str]] = {}
    """The levels of each column of text. An input called "column=level" is 1 for that level, and else 0."""
    ranges: list[tuple[float, float]] = []
    """Each input's least and greatest value in training."""


class Content(_Strict, omit_defaults=True):
    model: Model
    regressor: Regressor | None
    columns: Columns | None
    classifier: Classifier | None = None
    """Since format 2."""


class File(_Strict):
    format: str
    version: int
    sha256: str | None
    content: Content

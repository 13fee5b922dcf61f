"""The parts of a plan, field for field as in csrc/core/plan.h.

This is the schema's one statement in Python: the bindings read the fields in order, and the CUDA source takes
its types from the annotations. One that has no class here is annotated with its name in C++.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate
from operator import itemgetter
from typing import Annotated, NamedTuple, Self

from ...program.slots import ONE, Terms
from .values import Value

_BLOCK_WIDTH = 8  # as in csrc/kernel/term_blocks.h

UInt32 = Annotated[int, "uint32_t"]
UInt64 = Annotated[int, "uint64_t"]
Number = Annotated[Value, "int"]
"""A value, which stands for its number."""
SlotTerm = Annotated[tuple[int, int, int, float], "SlotTerm"]
TermRow = Annotated[tuple[int, int], "TermRow"]
FlipAndPhase = Annotated[tuple[int, int], "Op"]
Monomial = Annotated[tuple[float, Sequence[Number]], "Product"]
Run = Annotated[tuple[int, int], "Run"]


class Function(IntEnum):
    """What a node computes. The first four take two arguments, and those after SQRT have sympy's names."""

    PRODUCT, MAX, POWER, ATAN2, RECIPROCAL, SQRT = range(6)
    EXP, LOG, TANH, SIN, COS, ASIN, ACOS, ATAN, SINH, COSH, ASINH, ATANH, ERF, SIGN, FLOOR = range(6, 21)


Call = tuple[Function, Sequence[Value]]
"""A node before it has a place: its function and its arguments."""


class Node(NamedTuple):
    """A feature that is a function of one slot, its `argument`, or of that and the next."""

    feature: int
    argument: Number
    uses: Sequence[int]
    """The terms that have its feature."""


class Level(NamedTuple):
    """Nodes of one function, which need only those of earlier levels."""

    function: Annotated[Function, "int"]
    nodes: Sequence[Node]


class TermBlock(NamedTuple):
    """Runs of terms that have the same few features, which a CPU keeps in registers."""

    continues: bool
    """Whether their slots have earlier terms."""
    features: Sequence[int]
    rows: Sequence[TermRow]
    """Each run's slot and first term."""


class SlotTerms(NamedTuple):
    """Each slot is a sum of terms (slot, parameter, feature, coefficient).

    The index `n_params` or `n_features` stands for the number 1, and the nodes' features come after it.
    """

    n_slots: int
    n_params: int
    n_features: int
    n_nodes: int
    terms: Sequence[SlotTerm]
    trainable: Sequence[SlotTerm]
    """The terms that have a parameter, in its order."""
    first_term: Sequence[int]
    """Where each slot's terms begin, and where the last one's end."""
    first_trainable: Sequence[int]
    """Likewise for each parameter."""
    varying: Sequence[int]
    """The slots that depend on the sample; the others are `uniform`. The nodes' arguments are in neither."""
    uniform: Sequence[int]
    varying_blocks: Sequence[TermBlock]
    trainable_blocks: Sequence[TermBlock]
    """The terms of the slots that vary, and of those that have parameters."""
    levels: Sequence[Level]
    n_uniform_levels: int
    """The first so many do not depend on the sample."""

    @classmethod
    def of(cls, slots: Sequence[Terms], n_params: int, n_features: int, calls: Sequence[Call]) -> Self:
        """The last of the slots are the calls' arguments."""
        terms = [
            (slot, param % (n_params + 1), feature if feature >= 0 else feature + n_features + 1, coefficient)
            for slot, sum_ in enumerate(slots)
            for (param, feature), coefficient in sum_.items()
        ]
        trainable = sorted((term for term in terms if term[1] < n_params), key=itemgetter(1))
        uses = Counter(param for _, param, _, _ in trainable)
        users = defaultdict(list)
        for index, (_, _, feature, _) in enumerate(terms if calls else ()):
            users[feature].append(index)
        level_of = [*[(True, 0)] * n_features, (False, 0)]  # whether a feature varies, and its depth
        levels = defaultdict(list)
        for own, (function, arguments) in enumerate(calls, n_features + 1):
            features = (feature for argument in arguments for _, feature in argument.terms)
            varies, depth = max(level_of[n_features if f == ONE else f] for f in (ONE, *features))
            level_of.append((varies, depth + 1))
            levels[varies, depth, function].append(Node(own, arguments[0], users[own]))
        first_term, features_used = [0, *accumulate(map(len, slots))], [term[2] for term in terms]
        varying = {slot for slot, _, feature, _ in terms if level_of[feature][0]}
        outer = range(len(slots) - sum(len(arguments) for _, arguments in calls))
        return cls(
            len(slots),
            n_params,
            n_features,
            len(calls),
            terms,
            trainable,
            first_term,
            first_trainable=[0, *accumulate(uses[param] for param in range(n_params))],
            varying=[slot for slot in outer if slot in varying],
            uniform=[slot for slot in outer if slot not in varying],
            varying_blocks=_blocks(sorted(varying.intersection(outer)), first_term, features_used),
            trainable_blocks=_blocks(sorted({term[0] for term in trainable}), first_term, features_used),
            levels=[Level(key[-1], levels[key]) for key in sorted(levels)],
            n_uniform_levels=sum(not varies for varies, _, _ in levels),
        )


def _blocks(slots: Sequence[int], first_term: Sequence[int], features: Sequence[int]) -> list[TermBlock]:
    rows = defaultdict(list)
    for slot in slots:
        begin, end = first_term[slot : slot + 2]
        for first in range(begin, end, _BLOCK_WIDTH):
            rows[first > begin, tuple(features[first : min(first + _BLOCK_WIDTH, end)])].append((slot, first))
    return [TermBlock(*key, rows[key]) for key in sorted(rows)]


Shape = tuple[int, ...]
"""A pass's flips, in terms of the independent ones among them."""
PLAIN_SHAPES = (1,), (1, 2), (1, 2, 4), (1, 2, 4, 8)
COUPLED_SHAPES = (1, 2, 4, 7), (1, 2, 4, 7, 8, 11), (1, 2, 4, 2), (1, 2, 4, 2, 8, 2)
"""Two rotations on each qubit need few index bits: those about x and y, or about either and then z."""
SHAPES: Sequence[Shape] = (*PLAIN_SHAPES, *COUPLED_SHAPES)  # as in csrc/core/groups.h


class Pass(NamedTuple):
    """Rotations on the first 2**bits words, whose flips have one of the `SHAPES`.

    They mix the words of a group, a base XOR any flips, only among themselves, so it is loaded once for all.
    A cursor walks the groups: it begins at `start`, and reaches group g by XOR with steps[trailing zeros of
    g]. Its low half is the base. Its high half has four bits for each rotation, which pick that rotation's
    signs: its phase's parity with the base on top, and below that its parities with the independent flips,
    less the last that its own is made of.
    """

    shape: int
    bits: int
    start: int
    flips: Sequence[UInt32]
    steps: Sequence[UInt64]


class Stage(NamedTuple):
    """Ops (flip, phase) for one visit to the first 2**bits entries of a state.

    Op k's angle, weight or expectation is value number first + k. Only rotations have `passes`.

    A wide state is visited tile by tile. The `inner` masks span a tile, and the `outer` ones lead to the
    others. The ops are in a tile's coordinates, and `outer_phases` has their phases in the state's.
    """

    bits: int
    tile_bits: int
    first: Number
    ops: Sequence[FlipAndPhase]
    passes: Sequence[Pass]
    inner: Sequence[UInt64] = ()
    outer: Sequence[UInt64] = ()
    outer_phases: Sequence[UInt64] = ()


class Measurement(NamedTuple):
    """⟨bra|P·O_n···O_1|ket⟩ for each P of `paulis`, where each factor O is a weighted sum of ops.

    Bra and ket are Taylor coefficients of the state. Where they differ, outputs depend alike on this
    measurement and on its mirror image, and the backward pass relies on that.
    """

    factors: Sequence[Sequence[Stage]]
    paulis: Sequence[Stage]
    bra: int
    ket: int


class Shear(NamedTuple):
    """Adds a weighted sum of rotations' generators, applied to one Taylor coefficient, to another."""

    after: int
    """How many stages of rotations come before it."""
    to: int
    source: int
    generators: Sequence[Stage]


class Register(NamedTuple):
    """An entangled cluster: a real vector of 2**bits entries that starts as (1, 0, …)."""

    bits: int
    wide: bool
    """Whether one sample's entries are spread over the lanes."""
    n_factors: int
    rotations: Sequence[Stage]
    measurements: Sequence[Measurement]
    n_coefficients: int
    """The state's Taylor coefficients, itself included. Each is a vector that every rotation turns."""
    shears: Sequence[Shear]


class LoneQubit(NamedTuple):
    """An unentangled qubit, simulated as a Bloch vector."""

    axes: Sequence[int]
    """0, 1 or 2 for each rotation about x, y or z."""
    first_angle: Number
    vector: Number


class IndexTable(NamedTuple):
    """Places in an operator's buffers, two to a number with the first in its low half, and their constants.

    A rotation has four sections. Merges (a, b, new, 0), with a factor on b, find the one result that is live.
    Splits (a, b) turn a towards a new b. Pairs (a, b) turn a towards b. Scaled pairs do so too, and have the
    ratio of their scales and its inverse as factors.

    An addition has links (from, to, from or 0, to or 0) with a factor each. The 0 marks an end that has no
    value yet, on the way back and on the way there.
    """

    places: Sequence[UInt64]
    factors: Sequence[float]
    n_merges: int = 0
    n_splits: int = 0
    n_pairs: int = 0
    n_scaled: int = 0


class UpdateKind(IntEnum):
    ROTATE = 0
    ADD = 1
    """Within a buffer."""
    CARRY = 2
    """Add from the segment before."""


class Update(NamedTuple):
    """A table applied to a buffer. `value` is the angle, or a weight that is 1 if it has no number."""

    kind: Annotated[UpdateKind, "int"]
    table: int
    value: Number


class Segment(NamedTuple):
    """A buffer and its updates, of which the carries come first."""

    offset: UInt64
    n_replays: int
    """How many segments before it have been overwritten by the time that the backward pass is here."""
    updates: Sequence[Update]


class Sweep(NamedTuple):
    """An operator sweep, from the number 1 in its first segment to its `result` in its last."""

    segments: Sequence[Segment]
    stride: UInt64
    """Room for any segment."""
    n_words: UInt64
    first_angle: Number
    n_angles: int
    result: Number


class Plan(NamedTuple):
    """A sample's values are numbered in this order, and those of one stage or qubit are consecutive.

    First come the slots of `table`: the registers' angles (up to `n_tangents`), the lone qubits' or sweeps'
    angles (up to `n_angles`), the readouts' weights and the nodes' arguments. Then come the measured
    expectations, and last the `polynomials` in earlier values, which end with the outputs.
    """

    table: SlotTerms
    registers: Sequence[Register]
    lone_qubits: Sequence[LoneQubit]
    sweeps: Sequence[Sweep]
    tables: Sequence[IndexTable]
    polynomials: Sequence[Sequence[Monomial]]
    sources: Sequence[Sequence[Run]]
    """For each output, the runs (begin, end) of values that its own backward pass visits: all weights and
    lone qubits' vectors, and the other expectations and polynomials that it is made of, last first."""
    signs: Sequence[Number]
    """For absolute outputs, the value whose sign each takes on."""
    shifts: Sequence[float]
    """For each of the registers' angles, how many times π to take off it."""
    n_tangents: int
    n_angles: int
    n_values: int
    n_outputs: int
    longest_product: int
    wide: bool
    cost: float
    """Rough processor cycles for one word's gradient, to size the threads' tasks."""

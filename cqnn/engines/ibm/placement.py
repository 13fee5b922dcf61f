"""Finding separate, well-calibrated qubits for copies of one transpiled circuit."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from math import inf, log1p
from operator import itemgetter

import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

Qubits = list[int]
"""The device's qubit for each qubit of a circuit."""

_Operands = Counter[tuple[str, tuple[int, ...]]]
_Placement = tuple[float, dict[int, int]]

_MAX_CANDIDATES = 20_000
_SEARCH_STEPS = 10_000_000
# A copy may have this multiple of the best copy's error, plus this much.
_ERROR_RATIO, _ERROR_MARGIN = 1.5, 0.02


def placements(circuit: QuantumCircuit, layout: Qubits, target: Target) -> list[Qubits]:
    """Disjoint layouts on which `circuit` runs as it stands, best first. `layout` is the transpiler's own."""
    couplings = target.build_coupling_map()
    if couplings is None or 2 * circuit.num_qubits > target.num_qubits:
        return [layout]
    uses = Counter((i.name, tuple(circuit.find_bit(q).index for q in i.qubits)) for i in circuit.data)
    pattern = rx.PyDiGraph(multigraph=False)
    pattern.add_nodes_from(range(circuit.num_qubits))
    pattern.add_edges_from_no_data([(qubits[0], qubits[1]) for _, qubits in uses if len(qubits) == 2])
    parts = sorted(map(sorted, rx.weakly_connected_components(pattern)), key=len, reverse=True)
    rankings = [_ranked(pattern.subgraph(part), couplings.graph, layout, uses, target) for part in parts]
    found = sorted(_disjoint(rankings))
    limit = _ERROR_RATIO * found[0][0] + _ERROR_MARGIN if found else 0
    return [places for error, places in found if error <= limit] or [layout]


def _ranked(
    part: rx.PyDiGraph, device: rx.PyDiGraph, layout: Qubits, uses: _Operands, target: Target
) -> list[_Placement]:
    """The places where one connected part of the circuit fits, with their errors, best first."""
    matches = rx.vf2_mapping(
        device, part, subgraph=True, induced=False, id_order=False, call_limit=_SEARCH_STEPS
    )
    candidates = [{qubit: layout[qubit] for qubit in part.nodes()}]
    candidates += [{part[node]: place for place, node in m.items()} for m in islice(matches, _MAX_CANDIDATES)]
    own = [(name, qubits, count) for (name, qubits), count in uses.items() if qubits[0] in candidates[0]]
    errors = [
        sum(count * _error(target, name, tuple(places[q] for q in qubits)) for name, qubits, count in own)
        for places in candidates
    ]
    return sorted((pair for pair in zip(errors, candidates, strict=True) if pair[0] < inf), key=itemgetter(0))


def _error(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    """−log of an instruction's chance of working, so that errors add up."""
    if not target.instruction_supported(name, qubits):
        return inf
    error = getattr(target[name].get(qubits), "error", None) or 0.0
    return -log1p(-error) if error < 1 else inf


def _disjoint(rankings: list[list[_Placement]]) -> Iterator[tuple[float, Qubits]]:
    """Copy after copy, give each part its best place among the qubits that are still free."""
    taken: set[int] = set()
    queues = [iter(ranking) for ranking in rankings]
    while True:
        total, chosen = 0.0, dict[int, int]()
        for queue in queues:
            free = next((pair for pair in queue if taken.isdisjoint(pair[1].values())), None)
            if free is None:
                return
            total += free[0]
            chosen |= free[1]
            taken.update(free[1].values())
        yield total, [chosen[qubit] for qubit in sorted(chosen)]

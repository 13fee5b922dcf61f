"""Splitting a cluster by the light cones of what is measured, each of which gets a state of its own."""

from ..._support.memory import TooLargeError
from ...program.pauli import PauliString, Span
from . import schedule
from .clusters import Cluster


def by_cone(cluster: Cluster, max_qubits: int) -> list[Cluster]:
    """Clusters with only the rotations that they need. One inside another's cone shares its state.

    The smallest come first.
    """
    parts = [Cluster(cluster.qubits, paulis={string: value}) for string, value in cluster.paulis.items()]
    parts += [Cluster(cluster.qubits, paulis={}, chains=[chain]) for chain in cluster.chains]
    cones = [(_cone(cluster, [*part.paulis, *part.factor_strings], max_qubits), part) for part in parts]
    merged: list[tuple[set[int], Cluster]] = []
    holding: dict[int, list[tuple[set[int], Cluster]]] = {-1: merged}
    for cone, part in sorted(cones, key=lambda pair: -len(pair[0])):
        homes = (home for wider, home in holding.get(max(cone, default=-1), ()) if cone <= wider)
        if home := next(homes, None):
            home.paulis |= part.paulis
            home.chains += part.chains
        else:
            part.rotations = [cluster.rotations[index] for index in sorted(cone)]
            for index in (-1, *cone):
                holding.setdefault(index, []).append((cone, part))
    return [part for _, part in reversed(merged)]


def _cone(cluster: Cluster, observed: list[PauliString], max_qubits: int) -> set[int]:
    cone, flips = set(), Span()
    for index in schedule.visible(cluster, observed):
        cone.add(index)
        if flips.add(cluster.rotations[index].axis.x) and len(flips) > max_qubits:
            raise TooLargeError(f"a term's light cone has more than {max_qubits} qubits")
    return cone

"""The proof that a step cannot cancel anything.

Adding π to a free angle flips the sign of every string that anticommutes with its axis, in every harmonic.
Call a Pauli string S a *symmetry* if some such change of the parameters met so far multiplies the coefficient
of each string P by ±1, according to whether P commutes with S. Two coefficients that a symmetry treats
differently are linearly independent functions, so no later gate can make them cancel.

The symmetries form a group, which is followed along the sweep as a stabiliser group would be. A step that
adds the strings P and GP is safe if some symmetry anticommutes with G.
"""

from collections.abc import Iterable
from functools import lru_cache, reduce

from ..program.pauli import Span, commute
from ..transfer.effects import Effect, Enter, Leave, Mix, Permute, Turn
from ..transfer.matrices import encode, string_at

_string_at = lru_cache(maxsize=4096)(string_at)  # every layer meets the same few strings

Group = tuple[int, ...]
"""Generators in reduced echelon form, so that equal groups are equal tuples."""


def after(group: Group, effect: Effect, *, free: bool, splits: bool, own: bool) -> tuple[Group, bool]:
    """The symmetries after a step, and whether it is safe.

    `free`: its angle is. `splits`: it is an encoding. `own`: its frequency is not shared.
    """
    match effect:
        case Turn(axis) if free and not splits:
            # A symmetry that anticommutes with the axis lives on, by also negating the angle.
            return _span([*group, axis]), True
        case Turn(axis):
            kept = _commuting(group, axis)
            safe = len(kept) < len(group) and (own or not splits)
            return _span([*kept, axis] if free or own else kept), safe
        case Permute(mask, images):
            return _span(string & ~mask | images[string & mask] for string in group), True
        case Mix(positions):
            letters_there = (encode(letter, [position]) for position in positions for letter in "XZ")
            return _span(reduce(_commuting, letters_there, group)), False
        case Enter(position, letters):
            present = [*map(_string_at, letters)]
            new = [s for s in (1, 2, 3) if len({commute(_string_at(s), other) for other in present}) <= 1]
            return _span([*group, *(letter << 2 * position for letter in new)]), False
        case Leave(position):
            kept = _commuting(group, encode("Z", [position]))
            below = (1 << 2 * position) - 1
            return _span(string & below | string >> 2 & ~below for string in kept), len(kept) < len(group)


def _commuting(group: Group, string: int) -> Group:
    """Generators for the part of the group that commutes with a string."""
    odd = [other for other in group if not commute(_string_at(other), _string_at(string))]
    return (*(other for other in group if other not in odd), *(other ^ odd[0] for other in odd[1:]))


def _span(strings: Iterable[int]) -> Group:
    return Span(strings).echelon_form()


def parity_mask(string: int) -> int:
    """The mask on which the strings that anticommute with this one have odd parity."""
    return sum(1 << (bit ^ 1) for bit in range(string.bit_length()) if string >> bit & 1)

"""Splitting work into the batches that advance together."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


def batches(
    items: Iterable[Item], size: int, key: Callable[[Item], Hashable] = lambda _: None
) -> Iterator[list[Item]]:
    """Lists of up to `size` items that agree on their key, each in the items' order."""
    alike: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        alike[key(item)].append(item)
    for group in alike.values():
        yield from (group[first : first + size] for first in range(0, len(group), size))

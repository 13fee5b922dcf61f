"""Names for a study's students and teachers."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from ..architectures import Architecture
from ..network import QNN

_VARIATIONS = ("encoding", "readout", "entangler", "frequencies")


def named(argument: str, given: Any) -> dict[str, Any]:
    """A dict as it is; otherwise one item or several, each under a name that describes it."""
    if isinstance(given, Mapping):
        for key in given:
            if not isinstance(key, str):
                raise TypeError(f"the keys of {argument} must be strings; got {key!r}")
        items = dict(given)
    else:
        several = isinstance(given, Iterable) and not callable(given) and not hasattr(given, "model_")
        items, seen = {}, Counter[str]()
        for item in given if several else [given]:
            seen[name := _name(item)] += 1
            items[name if seen[name] == 1 else f"{name} #{seen[name]}"] = item
    if not items:
        raise ValueError(f"{argument} must not be empty; got {given!r}")
    return items


def family(net: QNN) -> str:
    """What a network shares with its deeper and wider kin, such as "A1" or "A0 z_product"."""
    if net.architecture is None:
        return "noisy circuit" if net.program.is_noisy else "circuit"
    return " ".join([net.architecture.label.partition("(")[0], *_variations(net)])


def _name(item: Any) -> str:
    if not isinstance(item, QNN):
        return getattr(item, "__name__", type(item).__name__).strip("<>")
    return " ".join([item.architecture.label, *_variations(item)]) if item.architecture else family(item)


def _variations(net: QNN) -> list[str]:
    defaults = {field.name: field.default for field in fields(Architecture)}
    chosen = {name: getattr(net.architecture, name) for name in _VARIATIONS}
    changed = {name: value for name, value in chosen.items() if value != defaults[name]}
    words = [value if "_" in value else f"{name}={value}" for name, value in changed.items()]
    flags = {"absolute": net.program.absolute, "noisy": net.program.is_noisy}
    return words + [flag for flag, is_set in flags.items() if is_set]

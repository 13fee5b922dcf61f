"""The CUDA source for one plan: its parts as constants, around the arithmetic that the CPU kernel uses."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from operator import index
from typing import Any

from ..plan import Plan, Target
from .launch import Launch

TARGET = Target(lane_bits=0, max_narrow_bits=31)
OPTIONS = ("--std=c++20",)  # CuPy adds --device-as-default-execution-space

_AFTER_THE_PLAN = (
    "core/rotations",
    "core/chain_rule",
    "device/team",
    "device/loops",
    "core/trig",
    "core/bloch",
    "core/state_vector",
    "core/evaluator",
    "core/samples",
    "device/kernel",
)

# The C++ type of each field that is a list. Nested lists are `List`s of the type that follows.
_ITEMS = {
    "terms trainable": "Term",
    "first_term first_trainable varying uniform axes": "int",
    "offsets": "uint32_t",
    "steps inner outer outer_phases": "uint64_t",
    "ops": "Op",
    "passes": "Pass",
    "rotations paulis": "Stage",
    "factors": "List<Stage>",
    "measurements": "Measurement",
    "registers": "Register",
    "lone_qubits": "LoneQubit",
    "polynomials": "List<Product>",
    "sources": "List<Run>",
}
_ITEM_OF = {field: item for fields, item in _ITEMS.items() for field in fields.split()}


def kernel_source(plan: Plan, kind: str, launch: Launch) -> str:
    """One translation unit with the kernel `run`. `kind` names a `Job::Kind`, such as "Loss"."""
    pools: dict[str, list[str]] = {item: [] for item in (*_ITEMS.values(), "Product", "Run")}
    initialiser = _initialiser(plan, "", pools)
    constants = [
        f"constexpr auto k{name.title().replace('_', '')} = {value:d};"
        for name, value in launch._asdict().items()
    ]
    return "\n".join(
        [
            *constants,
            _header("device/word"),
            _header("core/plan"),
            "namespace cqnn {",
            *(
                f"__device__ constexpr {item} kPool{number}[] = {{{', '.join(values) or '{}'}}};\n"
                f"template <> constexpr const {item}* pool<{item}>() {{ return kPool{number}; }}"
                for number, (item, values) in enumerate(pools.items())
            ),
            f"__device__ constexpr Plan kPlan = {initialiser};",
            f"constexpr Job::Kind kKind = Job::k{kind};",
            "}",
            *map(_header, _AFTER_THE_PLAN),
        ]
    )


@cache
def _header(name: str) -> str:
    """A header's text, to be pasted: CuPy's cache of compiled kernels would not see an #include change."""
    return re.sub(
        r"(?m)^#(include|pragma once).*$", "", files(__package__).joinpath(f"{name}.h").read_text("utf-8")
    )


def _initialiser(part: Any, item: str, pools: dict[str, list[str]]) -> str:
    """C++ for a part of a plan. A list of `item`s is added to their pool."""
    if isinstance(part, float):
        return part.hex()
    if not isinstance(part, Sequence):
        return f"{index(part):d}"
    if isinstance(part, tuple) and part:
        names = getattr(part, "_fields", [""] * len(part))
        fields = (
            _initialiser(value, _ITEM_OF.get(name, "int"), pools)
            for name, value in zip(names, part, strict=True)
        )
        return "{" + ", ".join(fields) + "}"
    values = [_initialiser(value, item.removeprefix("List<").removesuffix(">"), pools) for value in part]
    pools[item] += values
    return f"{{{len(pools[item]) - len(values)}, {len(values)}}}"

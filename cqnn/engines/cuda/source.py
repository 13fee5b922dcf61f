"""The CUDA source for one plan: its parts as constants, around the arithmetic that the CPU kernel uses."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import repeat
from operator import index
from typing import Annotated, Any, get_args, get_origin

from ..jobs import JobKind
from ..plan import Plan, Target
from .launch import Launch

TARGET = Target(lane_bits=0, max_narrow_bits=31)
OPTIONS = ("--std=c++20",)  # CuPy adds --device-as-default-execution-space

_AFTER_THE_PLAN = (
    "core/groups",
    "core/rotations",
    "core/chain_rule",
    "device/team",
    "device/loops",
    "core/trig",
    "core/elementary",
    "core/functions",
    "core/tape",
    "core/bloch",
    "core/state_vector",
    "core/operator_sweep",
    "core/evaluator",
    "core/samples",
    "device/kernel",
)


def kernel_source(plan: Plan, kind: JobKind, launch: Launch) -> str:
    """One translation unit with the kernel `run`."""
    pools: dict[str, list[str]] = {_cpp_type(item): [] for item in _item_types(Plan)}
    initialiser = _initialiser(plan, Plan, pools)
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
            f"constexpr Job::Kind kKind = Job::Kind({kind:d});",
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


@cache
def _members(part_type: Any) -> tuple[bool, tuple[Any, ...]]:
    """Whether a type from `plan.parts` is a list, and the types of its items or its fields."""
    if get_origin(part_type) is Annotated:
        return False, get_args(get_args(part_type)[0])
    if get_origin(part_type) is Sequence:
        return True, get_args(part_type)
    return False, tuple(part_type.__annotations__.values()) if issubclass(part_type, tuple) else ()


def _cpp_type(part_type: Any) -> str:
    is_list, members = _members(part_type)
    if is_list:
        return f"List<{_cpp_type(members[0])}>"
    if get_origin(part_type) is Annotated:
        return str(part_type.__metadata__[0])
    return "double" if part_type is float else str(part_type.__name__)


def _item_types(part_type: Any) -> list[Any]:
    """The types that lists hold, in this type and below it."""
    is_list, members = _members(part_type)
    return [*members * is_list, *(item for member in members for item in _item_types(member))]


def _initialiser(part: Any, part_type: Any, pools: dict[str, list[str]]) -> str:
    """C++ for a part of a plan. A list's items are added to the pool for their type."""
    is_list, members = _members(part_type)
    if is_list:
        values = [_initialiser(item, members[0], pools) for item in part]
        (pool := pools[_cpp_type(members[0])]).extend(values)
        return f"{{{len(pool) - len(values)}, {len(values)}}}"
    if members:
        return "{" + ", ".join(map(_initialiser, part, members, repeat(pools))) + "}"
    return float(part).hex() if part_type is float else f"{index(part):d}"

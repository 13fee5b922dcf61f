"""OpenQASM 3's statements, carried out in order.

Qiskit's importer takes no functions, powers or constants, all of which files have, and is ten times slower.
"""

import math
import re
from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import Any

import cirq
import numpy as np
import sympy
from openqasm3 import ast

from ....program import check_size
from ..qiskit import line
from ..qiskit.gates import standard_gate
from ..qiskit.instructions import FEEDBACK, STANDARD, operation_steps
from ..qiskit.steps import Phase, Qubits, Refusal, Steps, controlled, power
from .expressions import CONSTANTS, MEASURED, combined, converted, integer, typed, value_of
from .parser import parsed

_Scope = ChainMap[str, Any]

_ROUNDS = "rounds of the loops"  # a scope's entry for how often its statements are sure to run
_MAX_NESTING = 10  # a step counts as work once for each block that holds it
_REAL = ast.FloatType | ast.AngleType
_ALIASES = {"U": "u", "CX": "cx", "phase": "p", "cphase": "cp", "rc3x": "rcccx", "c3sqrtx": "c3sx"}


class Reader:
    """A program's `steps`, its `n_qubits` and the names of its `inputs`, as they were declared."""

    def __init__(self, source: str) -> None:
        physical = {f"${number}": int(number) for number in re.findall(r"\$(\d{1,9})", source)}
        wires = line(max(physical.values(), default=-1) + 1)
        self.n_qubits, self._work = len(wires), 0
        self.inputs: list[str] = []
        self._definitions: dict[str, Any] = {}
        self._globals: _Scope = ChainMap({}, CONSTANTS | {name: wires[i] for name, i in physical.items()})
        self._globals[_ROUNDS] = 1
        self.steps: Steps = []
        for statement in parsed(source).statements:
            try:
                self.steps += self._statement(statement, self._globals)
            except (Refusal, ArithmeticError, TypeError, ValueError, RecursionError) as error:
                number = statement.span.start_line if statement.span else 1
                text = source.split("\n")[number - 1].strip()
                raise ValueError(f"cannot import line {number}, {text!r:.100}: {error}") from None
            check_size(len(self.steps))

    def _block(self, statements: Sequence[Any], scope: _Scope, names: dict[str, Any]) -> Steps:
        inner = scope.new_child(names)
        steps = [step for statement in statements for step in self._statement(statement, inner)]
        self._work += max(1, len(statements), len(steps) // _MAX_NESTING)
        check_size(self._work)
        return steps

    def _statement(self, node: Any, scope: _Scope) -> Steps:
        match node:
            case ast.QuantumGate():
                angles = [_angle(value_of(argument, scope)) for argument in node.arguments]
                rows = [*_broadcast([value_of(operand, scope) for operand in node.qubits])]
                check_size(scope[_ROUNDS] * len(rows))
                return [s for row in rows for s in self._modified(node, node.modifiers, angles, row, scope)]
            case ast.QuantumPhase():
                qubits = [value_of(operand, scope) for operand in node.qubits]
                return self._modified(
                    node, node.modifiers, [_angle(value_of(node.argument, scope))], qubits, scope
                )
            case ast.QuantumMeasurementStatement(measure=ast.QuantumMeasurement() as measure):
                return _measured(value_of(measure.qubit, scope))
            case ast.ClassicalDeclaration(init_expression=ast.QuantumMeasurement() as measure):
                scope[node.identifier.name] = MEASURED
                return _measured(value_of(measure.qubit, scope))
            case ast.QuantumReset():
                return [cirq.reset(*row) for row in _broadcast([value_of(node.qubits, scope)])]
            case ast.ForInLoop():
                values, name = value_of(node.set_declaration, scope, whole=True), node.identifier.name
                check_size(rounds := scope[_ROUNDS] * len(values))
                blocks = (self._block(node.block, scope, {name: value, _ROUNDS: rounds}) for value in values)
                return [step for block in blocks for step in block]
            case ast.BranchingStatement():
                if isinstance(condition := value_of(node.condition, scope, whole=True), sympy.Basic):
                    raise Refusal("a condition must not depend on an input")
                return self._block(node.if_block if condition else node.else_block, scope, {_ROUNDS: 1})
            case ast.Box():
                return self._block(node.body, scope, {})
            case ast.ExpressionStatement(expression=ast.FunctionCall() as call):
                return self._called(call.name.name, [value_of(a, scope) for a in call.arguments], [])
            case _:
                self._declare(node, scope)
                return []

    def _declare(self, node: Any, scope: _Scope) -> None:
        match node:
            case ast.Include() | ast.QuantumBarrier() | ast.DelayInstruction() | ast.Pragma():
                pass
            case ast.QubitDeclaration():
                first = self.n_qubits
                if (size := 1 if node.size is None else integer(node.size, scope)) < 0:
                    raise Refusal(f"a register's size must not be negative; got {size}")
                self.n_qubits += size
                qubits = line(self.n_qubits)[first:]
                _bind(scope, node.qubit.name, qubits[0] if node.size is None else qubits)
            case ast.IODeclaration(io_identifier=ast.IOKeyword.input):
                _bind(scope, node.identifier.name, self._input(node.identifier.name, node.type, scope))
            case ast.IODeclaration() | ast.ClassicalDeclaration(type=ast.BitType() | ast.StretchType()):
                _bind(scope, node.identifier.name, MEASURED)
            case (
                ast.ClassicalDeclaration(type=ast.DurationType())
                | ast.ConstantDeclaration(type=ast.DurationType())
            ):
                pass
            case ast.ClassicalDeclaration() | ast.ConstantDeclaration():
                given, unset = node.init_expression, math.nan if isinstance(node.type, _REAL) else None
                _bind(scope, node.identifier.name, unset if given is None else typed(node.type, given, scope))
            case ast.ClassicalAssignment(lvalue=ast.Identifier() as target):
                old, symbol = value_of(target, scope), node.op.name[:-1]
                new = value_of(node.rvalue, scope, whole := type(old) is int)
                home = next(names for names in scope.maps if target.name in names)
                new = combined(symbol, old, new, whole) if symbol else new
                home[target.name] = new if old is None else converted(new, whole)
            case ast.AliasStatement():
                _bind(scope, node.target.name, value_of(node.value, scope))
            case ast.QuantumGateDefinition() | ast.SubroutineDefinition():
                self._definitions[node.name.name] = node
            case ast.WhileLoop() | ast.SwitchStatement():
                raise Refusal(f"a loop must be a for loop and a choice an if, and {FEEDBACK}")
            case _:
                raise Refusal(
                    f"a {type(node).__name__} is not supported. Write out the gates that it stands for"
                )

    def _input(self, name: str, kind: Any, scope: _Scope) -> Any:
        shape = [integer(size, scope) for size in kind.dimensions] if isinstance(kind, ast.ArrayType) else []
        if not isinstance(getattr(kind, "base_type", kind), _REAL):
            raise Refusal("an input must be a float, an angle or an array of those. Make it a const")
        check_size(math.prod(shape))
        names = [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(*shape)]
        self.inputs += names
        return np.array([*map(sympy.Symbol, names)], object).reshape(shape).tolist()

    def _modified(
        self, node: Any, modifiers: Sequence[Any], angles: list[Any], qubits: Qubits, scope: _Scope
    ) -> Steps:
        """The first modifier is the outermost, and takes the first qubits as its controls."""
        if not modifiers:
            is_phase = isinstance(node, ast.QuantumPhase)
            return [Phase(*angles)] if is_phase else self._called(node.name.name, angles, qubits)
        kind, argument = modifiers[0].modifier.name, modifiers[0].argument
        if kind in ("inv", "pow"):
            exponent = -1 if kind == "inv" else value_of(argument, scope)
            return power(self._modified(node, modifiers[1:], angles, qubits, scope), exponent, qubits)
        if not 0 < (count := 1 if argument is None else integer(argument, scope)) <= len(qubits):
            raise Refusal(f"it must have a qubit for each of its {count} controls")
        steps = self._modified(node, modifiers[1:], angles, qubits[count:], scope)
        return controlled(steps, qubits[:count], [int(kind == "ctrl")] * count)

    def _called(self, name: str, arguments: list[Any], qubits: Qubits) -> Steps:
        """A file's own definition counts before the standard gate of the same name."""
        if (own := self._definitions.get(name)) is not None:
            wires = getattr(own, "qubits", [])
            _check_counts(name, len(own.arguments), len(wires), arguments, qubits)
            names = [getattr(each.name, "name", each.name) for each in (*own.arguments, *wires)]
            return self._block(own.body, self._globals, dict(zip(names, [*arguments, *qubits], strict=True)))
        if (gate := STANDARD.get(_ALIASES.get(name, name))) is None:
            raise Refusal(f"the gate {name!r} is not defined. Add its definition to the text")
        _check_counts(name, len(gate.params), gate.num_qubits, arguments, qubits)
        steps = standard_gate(gate.name, arguments, qubits)
        return operation_steps(gate, qubits) if steps is None else steps


def _bind(scope: _Scope, name: str, value: Any) -> None:
    if name in scope.maps[0]:
        raise Refusal(f"{name!r} is declared twice")
    scope[name] = value


def _angle(value: Any) -> Any:
    if not isinstance(value, int | float | sympy.Expr):
        raise Refusal(f"an angle must be a real number or an expression of the inputs; got {value!r:.60}")
    return value if isinstance(value, sympy.Expr) else float(value)


def _check_counts(name: str, n_angles: int, n_qubits: int, angles: list[Any], qubits: Qubits) -> None:
    if (len(angles), len(qubits)) != (n_angles, n_qubits):
        raise Refusal(
            f"{name!r} takes {n_angles} arguments and {n_qubits} qubits; got {len(angles)} and {len(qubits)}"
        )


def _measured(operand: Any) -> Steps:
    return [cirq.measure(*row) for row in _broadcast([operand])]


def _broadcast(operands: list[Any]) -> Iterator[list[cirq.Qid]]:
    """A gate on registers acts on their first qubits, then on their second, and so on."""
    sizes = {len(operand) for operand in operands if isinstance(operand, list)}
    if len(sizes) > 1:
        raise Refusal(f"its registers must be equally long; got {sorted(sizes)}")
    for index in range(max(sizes, default=1)):
        row = [operand[index] if isinstance(operand, list) else operand for operand in operands]
        if not all(isinstance(qubit, cirq.Qid) for qubit in row) or len(set(row)) < len(row):
            raise Refusal("it must act on distinct qubits")
        yield row

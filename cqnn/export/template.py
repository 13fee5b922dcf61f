"""Angles as OpenQASM 3 expressions of open inputs, in a form that Qiskit's algebra keeps accurate."""

from itertools import pairwise

import numpy as np

from .._support.lazy import sympy
from .._support.validation import Array, finite_array
from ..model import Model
from ..program.builder import bound
from ..program.formulas import named
from ..qasm.gates import Instruction
from ..qasm.writer import literal, numbered, program_instructions, wires, write

# Qiskit takes any number within 2e-15 of 0 or 1 for exactly that, when it parses and when it binds.
_LOST = 1e-14
_SMALLEST_UNIT = 1e-9
_ALMOST_ONE = 1 + 4e-15
_LONGEST_SUM = 100  # Qiskit's importer recurses for each term, and brackets make its binding far slower


class Template:
    """A model's program with its parameters filled in, over inputs in the model's units.

    The variables are the inputs, then each non-linear expression of them, since Qiskit takes no functions.
    """

    def __init__(self, model: Model) -> None:
        program, scale = model.net.program, model.input_scale
        program.require_plain("QASM")
        self.model, self.program = model, program
        self.table, params = program.slots, model.params
        if self.table.mixed:
            self.table, params = bound(self.table, np.ones(len(params), bool), params), params[:0]
        self.intercepts, self.slopes = self.table.sparse_affine(params)
        finite_array("the angles from params", np.concatenate([self.intercepts, self.slopes.data]))
        steepest = np.zeros(self.table.n_features)
        np.maximum.at(steepest, self.slopes.indices, np.abs(self.slopes.data))
        extreme = (steepest > 0) & (steepest <= 10 * _LOST) | (steepest > 1 / _SMALLEST_UNIT)
        self.gains = np.where(extreme, steepest, 1)
        """For each variable, a slope too extreme for Qiskit, which the host multiplies it by; or else 1."""
        self.slopes.data /= self.gains[self.slopes.indices]
        linear = self.slopes[:, : program.n_inputs]
        sizes = np.abs(linear.data)
        vanishing = linear.indices[(sizes > 10 * _LOST) & (sizes < _LOST * np.abs(scale[linear.indices]))]
        self.prescaled = np.isin(np.arange(program.n_inputs), vanishing) | (np.abs(scale) < _SMALLEST_UNIT)
        self.prescaled |= extreme[: program.n_inputs]
        """The inputs whose units are too extreme for Qiskit, so that the host scales them."""
        self.raw_names = numbered("x", program.n_inputs)
        inputs = zip(self.raw_names, self.prescaled, strict=True)
        self.names = [f"{name}_scaled" if is_scaled else name for name, is_scaled in inputs]
        self.names += numbered("xf", len(self.table.nonlinear))

    def values(self, X: Array) -> dict[str, Array]:
        """Each variable's column of values for rows X (K, n)."""
        features = self.table.features(self.model.scaled_inputs(X)) * self.gains
        features[:, : X.shape[1]] = np.where(self.prescaled, features[:, : X.shape[1]], X)
        return dict(zip(self.names, features.T, strict=True))

    def text(self) -> str:
        """The OpenQASM 3 file."""
        extra = len(self.table.nonlinear)
        offset = np.pad(np.where(self.prescaled, 0, self.model.input_offset), (0, extra))
        scale = np.pad(np.where(self.prescaled, 1, self.model.input_scale), (0, extra), constant_values=1)
        features = self.slopes.indices
        slopes = self.slopes.data / scale[features]
        # With a slope of ±1, Qiskit would add the offset to the intercept first and lose its digits.
        slopes[(np.abs(np.abs(slopes) - 1) < _ALMOST_ONE - 1) & (offset[features] != 0)] *= _ALMOST_ONE**2
        variables = [_shifted(name, shift) for name, shift in zip(self.names, offset, strict=True)]
        terms = [f"{_signed(s)}*{variables[f]}" for s, f in zip(slopes.tolist(), features, strict=True)]
        angles = [
            _angle(intercept, terms[start:stop])
            for intercept, (start, stop) in zip(self.intercepts, pairwise(self.slopes.indptr), strict=True)
        ]
        body = [part for whole in program_instructions(self.program, angles) for part in _in_parts(whole)]
        # Qiskit forgets a variable that nothing uses, and then refuses a value for it.
        unused = np.setdiff1d(np.arange(len(self.names)), features)
        body += [Instruction("rz", (0,), f"0.0*{self.names[index]}") for index in unused]
        return write(3, wires(self.program), body, inputs=self._remarks())

    def _remarks(self) -> dict[str, str]:
        """How the host computes each variable that is not an input as it stands."""
        units = zip(self.raw_names, self.model.input_offset, self.model.input_scale, strict=True)
        scaled = [
            name if (offset, scale) == (0, 1) else f"({_shifted(name, offset)}/{literal(scale)})"
            for name, offset, scale in units
        ]
        formulas = [text if is_scaled else "" for text, is_scaled in zip(scaled, self.prescaled, strict=True)]
        if self.table.nonlinear:
            symbols = [*map(sympy.Symbol, scaled)]
            formulas += [str(named(expression, (), symbols)) for expression in self.table.nonlinear]
        remarks = [
            formula and (f"= {formula}" if gain == 1 else f"= {literal(gain)}*({formula})")
            for formula, gain in zip(formulas, self.gains, strict=True)
        ]
        return dict(zip(self.names, remarks, strict=True))


def _shifted(name: str, offset: float) -> str:
    return f"({name}{_signed(-offset)})" if offset else name


def _signed(number: float) -> str:
    return f" {'-' if number < 0 else '+'} {literal(abs(number))}"


def _angle(intercept: float, terms: list[str]) -> float | list[str]:
    """A number, or sums of the signed terms that add up to the angle."""
    sums = ["".join(terms[start : start + _LONGEST_SUM]) for start in range(0, len(terms), _LONGEST_SUM)]
    return [literal(0 if k else intercept) + text for k, text in enumerate(sums)] or float(intercept)


def _in_parts(instruction: Instruction) -> list[Instruction]:
    """A rotation for each part of an angle."""
    parts = instruction.angle
    return [instruction._replace(angle=part) for part in parts] if isinstance(parts, list) else [instruction]

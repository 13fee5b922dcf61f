"""Angles as OpenQASM 3 expressions of open inputs, in a form that Qiskit's algebra keeps accurate."""

import numpy as np
import sympy

from ..program import Program
from ..slots import input_symbol
from ..validation import Array, finite_array
from .writer import Angle, literal, numbered, program_steps, wires, write

# Qiskit takes any number within 2e-15 of 0 or 1 for exactly that, when it parses and when it binds.
_LOST = 1e-14
_ALMOST_ONE = 1 + 4e-15


class Template:
    """A program with its parameters filled in, over inputs that it sees as (x − offset) / scale.

    The variables are the inputs, then each non-linear expression of them, since Qiskit takes no functions.
    """

    def __init__(self, program: Program, params: Array, offset: Array, scale: Array) -> None:
        self.program, self.offset, self.scale = program, offset, scale
        self.intercepts, self.slopes = program.slots.affine(params)
        slopes = np.abs(self.slopes[:, : program.n_inputs])
        vanishing = (slopes > 10 * _LOST) & (slopes < _LOST * np.abs(scale))
        self.prescaled = vanishing.any(axis=0) | (np.abs(scale) < 1e-9)
        """The inputs whose units are too extreme for Qiskit, so that the host scales them."""
        self.raw_names = numbered("x", program.n_inputs)
        self.names = [
            *(name + "_scaled" * bool(on) for name, on in zip(self.raw_names, self.prescaled, strict=True)),
            *numbered("xf", len(program.slots.nonlinear)),
        ]

    def values(self, X: Array) -> dict[str, Array]:
        """Each variable's column of values for rows X (K, n)."""
        features = self.program.slots.features((X - self.offset) / self.scale)
        features[:, : X.shape[1]] = np.where(self.prescaled, features[:, : X.shape[1]], X)
        return dict(zip(self.names, features.T, strict=True))

    def text(self) -> str:
        """The OpenQASM 3 file."""
        extra = len(self.program.slots.nonlinear)
        offset = np.pad(np.where(self.prescaled, 0, self.offset), (0, extra))
        scale = np.pad(np.where(self.prescaled, 1, self.scale), (0, extra), constant_values=1)
        slopes = self.slopes / scale
        finite_array("the angles from params", np.column_stack([self.intercepts, slopes]))
        # With a slope of ±1, Qiskit would add the offset to the intercept first and lose its digits.
        slopes[(np.abs(np.abs(slopes) - 1) < _ALMOST_ONE - 1) & (offset != 0)] *= _ALMOST_ONE**2
        variables = [_shifted(name, shift) for name, shift in zip(self.names, offset, strict=True)]
        angles = [_angle(*slot, variables) for slot in zip(self.intercepts, slopes, strict=True)]
        steps = program_steps(self.program, angles)
        text = write(3, wires(self.program), steps, inputs=self._remarks())
        # Qiskit forgets a variable that nothing uses, and then refuses a value for it.
        return text + "".join(f"gphase(0.0*{self.names[i]});\n" for i in np.flatnonzero(~slopes.any(axis=0)))

    def _remarks(self) -> dict[str, str]:
        """How the host computes each variable that is not an input as it stands."""
        scaled = [
            name if (offset, scale) == (0, 1) else f"({_shifted(name, offset)}/{literal(scale)})"
            for name, offset, scale in zip(self.raw_names, self.offset, self.scale, strict=True)
        ]
        renaming = {input_symbol(index): sympy.Symbol(text) for index, text in enumerate(scaled)}
        remarks = [f"= {text}" * bool(on) for text, on in zip(scaled, self.prescaled, strict=True)]
        remarks += [f"= {expression.xreplace(renaming)}" for expression in self.program.slots.nonlinear]
        return dict(zip(self.names, remarks, strict=True))


def _shifted(name: str, offset: float) -> str:
    return f"({name}{_signed(-offset)})" if offset else name


def _signed(number: float) -> str:
    return f" {'-' if number < 0 else '+'} {literal(abs(number))}"


def _angle(intercept: float, slopes: Array, variables: list[str]) -> Angle:
    terms = [f"{_signed(slopes[index])}*{variables[index]}" for index in np.flatnonzero(slopes)]
    return literal(intercept) + "".join(terms) if terms else float(intercept)

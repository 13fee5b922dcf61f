"""A change of variable, x ∝ tanh(s), that widens very thin layers at the ends of one input's range."""

from dataclasses import dataclass, replace

import numpy as np
import sympy

from ..model import Model
from ..network import QNN
from ..program.features import input_symbol
from .growth import Guess
from .problem import Box, Problem, Relation, Term


@dataclass(frozen=True)
class Stretch:
    """Takes s from −reach to reach over the box. The ends are magnified by exp(2·reach)/(4·reach)."""

    box: Box
    reach: float

    @property
    def radius(self) -> float:
        return float(self.box.radius[0] / np.tanh(self.reach))

    def guess(self, guess: Guess) -> Guess:
        """The same guess, in s."""
        function = guess.function
        return Guess(lambda S: function(self.box.points(np.tanh(S) / np.tanh(self.reach))), guess.accuracy)

    def problem(self, problem: Problem) -> Problem:
        """The same problem, in s."""
        return replace(
            problem,
            box=Box(np.full(1, -self.reach), np.full(1, self.reach)),
            equations=tuple(map(self._relation, problem.equations)),
            conditions=tuple(map(self._relation, problem.conditions)),
        )

    def model(self, model: Model) -> Model:
        """A model of s, as one of x."""
        program, slots = model.net.program, model.net.program.slots
        feature = sympy.atanh(input_symbol(0)) / self.reach
        slots = replace(slots, feature=np.where(slots.feature == 0, 1, slots.feature), nonlinear=(feature,))
        units = {**model.units, "input_offset": self.box.centre, "input_scale": self.radius}
        return Model(QNN.from_program(replace(program, slots=slots)), model.params, **units)

    def _relation(self, relation: Relation) -> Relation:
        s, centre = input_symbol(0), float(self.box.centre[0])
        symbols: dict[Term, sympy.Symbol] = {}
        replacements = {s: centre + self.radius * sympy.tanh(s)}
        for index, (unknown, (order,), (x,)) in enumerate(relation.terms):
            place = s if x == s else sympy.atanh((x.xreplace({s: replacements[s]}) - centre) / self.radius)
            weights = [sympy.S.One]  # of the derivatives in s that make up one in x
            for _ in range(order):
                pairs = zip([*weights, sympy.S.Zero], [0, *weights], strict=True)
                weights = [(own.diff(s) + lower) * sympy.cosh(s) ** 2 / self.radius for own, lower in pairs]
            replacements[input_symbol(1 + index)] = sum(
                weight.xreplace({s: place})
                * symbols.setdefault(Term(unknown, (k,), (place,)), input_symbol(1 + len(symbols)))
                for k, weight in enumerate(weights)
                if weight != 0
            )
        return Relation(relation.text, relation.formula.xreplace(replacements), tuple(symbols))

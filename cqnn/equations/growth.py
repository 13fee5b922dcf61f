"""Training ever larger lattices of waves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._support.validation import Array
from ..program.features import input_symbol
from .collocation import Collocation
from .problem import Function, Problem, Relation
from .stages import Approximation, Stage, rms
from .steps import Budget, Descent, ridge, step_cost
from .waves import Waves

_STEPS = 25
_CAREFUL_REACH, BOLD_REACH = 1e2, 1e5  # of the first move, from a rough start and from a near one
_LINEAR_REACH = 1e7


class Guess(NamedTuple):
    """Where a non-linear problem starts. Waves are trained only once they can follow it to `accuracy`."""

    function: Function
    accuracy: float = 1e-2
    harmonics: Array | None = None
    """The fewest that are worth trying."""
    reach: float = _CAREFUL_REACH


@dataclass(frozen=True)
class Grower:
    rng: np.random.Generator
    budget: Budget
    most_params: int

    def with_share(self, share: float) -> "Grower":
        """One that may do only this share of the work that is left."""
        return replace(self, budget=self.budget.share(share))

    def flattest(self, problem: Problem) -> Guess:
        """What roughly meets the conditions: a polynomial in one input, or the flattest function of more."""
        terms = [term for equation in problem.equations for term in equation.terms]
        orders = [max(t.orders[0] for t in terms if t.unknown == value.unknown) for value in problem.values]
        slopes = [
            Relation(
                "",
                input_symbol(len(problem.axes)),
                (term.derivative(axis, max(orders[term.unknown], 1) if len(problem.axes) == 1 else 1),),
            )
            for term in problem.values
            for axis in problem.axes
        ]
        waves = self._smallest(problem)
        params = np.zeros(waves.n_params)
        collocation = self._collocation(replace(problem, equations=tuple(slopes)), waves, params)
        descent = Descent(collocation, params, self.budget)
        if np.isfinite(descent.loss[0]):
            descent.run(_STEPS, np.inf)
        return Guess(Approximation(problem, waves, descent.params[0]))

    def check_start(self, problem: Problem, guess: Guess) -> None:
        """Refuse a relation that has no value where the search would begin, as log(u) has none at u = 0."""
        start, _ = self._fitted(problem, self._smallest(problem), guess.function, guess.accuracy)
        residuals = self._collocation(problem, start.waves, start.params).parts(start.params)
        for relation, own in zip(problem.relations, residuals, strict=True):
            if not np.isfinite(own).all():
                remedy = "" if relation.is_linear else " at the first guess; pass a guess= at which it is"
                raise ValueError(f"{relation.text} is not real and finite all over the domain{remedy}")

    def stages(self, problem: Problem, guess: Guess) -> Iterator[Stage]:
        """Ever better solutions, for as long as the budget lasts."""
        first = self._smallest(problem)
        scales = self._fitted(problem, first, guess.function, 1e-2)[0].scales(1, self.rng)
        harmonics = first.harmonics if guess.harmonics is None else guess.harmonics
        waves: Waves | None = Waves(problem.box, harmonics, scales)
        stage = None
        while waves:
            stage = self._trained(problem, waves, guess, stage)
            self.budget.bar.set_postfix_str(
                f"{len(waves.lattice) - 1} qubits, residual {stage.residual:.1e}", refresh=False
            )
            yield stage
            waves = self._grown(stage)

    def _smallest(self, problem: Problem) -> Waves:
        harmonics = np.full(len(problem.axes), max(6.5 - len(problem.axes), 1.5))
        waves = Waves(problem.box, harmonics, np.ones(len(problem.unknowns)))
        if waves.n_params > self.most_params:
            raise ValueError(
                f"solve may train {self.most_params:,} weights; {len(problem.unknowns)} unknowns of "
                f"{len(problem.axes)} inputs need at least {waves.n_params:,}. Raise effort"
            )
        return waves

    def _trained(self, problem: Problem, waves: Waves, guess: Guess, last: Stage | None) -> Stage:
        if problem.is_linear:
            # Damping in step with the residual keeps vast weights from buying a trifling gain.
            start = Approximation(problem, waves, np.zeros(waves.n_params))
            reach = _LINEAR_REACH / np.clip(last.residual, 1e-30, 1) if last else np.inf
        elif last and last.is_converging:  # else too few waves may have led it to a false minimum
            start, reach = self._fitted(problem, waves, last.solution, last.residual)[0], BOLD_REACH
        else:
            start, misfit = self._fitted(problem, waves, guess.function, guess.accuracy)
            if misfit > guess.accuracy:
                return Stage(start, last, self.rng)
            reach = guess.reach
        descent = Descent(self._collocation(problem, waves, start.params), start.params, self.budget)
        if not np.isfinite(descent.loss[0]):
            return Stage(start, last, self.rng)
        is_settled = descent.run(1 if problem.is_linear else _STEPS, reach) or problem.is_linear
        return Stage(replace(start, params=descent.params[0]), last, self.rng, descent.triangle, is_settled)

    def _collocation(self, problem: Problem, waves: Waves, params: Array) -> Collocation:
        points = [waves.points(relation.free, self.rng) for relation in problem.relations]
        return Collocation(problem, waves, params, waves.scales, points)

    def _fitted(
        self, problem: Problem, waves: Waves, function: Function, accuracy: float
    ) -> tuple[Approximation, float]:
        """Waves that follow a function as far as its `accuracy` warrants, and their relative error."""
        X, fresh = (waves.points(problem.axes, self.rng) for _ in range(2))
        rows = replace(waves, scales=np.ones(1)).rows(X, problem.values[:1])
        self.budget.spend(step_cost(*rows.shape))
        weights, _ = ridge(rows, function(X) / waves.scales, len(X) * max(1e-4 * accuracy, 1e-12) ** 2)
        fit, wanted = Approximation(problem, waves, weights.T.ravel()), function(fresh)
        return fit, (rms(fit(fresh) - wanted) / np.maximum(rms(wanted), waves.scales)).max()

    def _grown(self, stage: Stage) -> Waves | None:
        """More waves, most of all along the inputs in which the residual is rough, if they are affordable."""
        problem, waves = stage.solution.problem, stage.solution.waves
        need = (stage.roughness / stage.roughness.max()) ** 3
        for factor in (1.5, 1.3) if len(need) == 1 else (1.8, 1.6, 1.45, 1.3):
            grown = Waves(problem.box, waves.harmonics * factor ** (need / need.sum()), stage.scales)
            n_rows = sum(grown.n_points(relation.free) for relation in problem.relations)
            cost = step_cost(n_rows, grown.n_params) * (1 if problem.is_linear else 2)
            if grown.n_params <= self.most_params and cost <= self.budget.left:
                return grown
        return None

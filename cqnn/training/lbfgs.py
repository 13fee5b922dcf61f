"""L-BFGS, with each restart's line search spread over steps so that all restarts move together."""

import numpy as np

from .._support.validation import Array
from .objective import Objective
from .optimizer import Mask, Optimizer, Trial, advance, chosen, diagonals, dot, endings

MEMORY = 16


class LBFGS(Optimizer):
    """Remembers the latest moves and the changes in gradient that they made, rejected moves included."""

    memory = ("moves", "changes", "scale", "length")

    def __init__(self, objective: Objective, params: Array, tol: float) -> None:
        self.objective, self.tol = objective, tol
        self.params = params
        self.loss, self.gradient = objective.loss_and_grad(params)
        self.moves, self.changes = np.zeros_like(params, shape=(2, len(params), MEMORY, params.shape[1]))
        # The inverse curvature assumed outside the memory. At first it makes a move of length 1.
        self.scale = 1 / np.maximum(np.sqrt(dot(self.gradient, self.gradient)), 1e-100)
        self.length = np.ones_like(self.loss)

    def step(self) -> dict[str, Mask]:
        move = self.length[:, None] * self._direction()
        params, finite = advance(self.params, move)
        loss, gradient = self.objective.loss_and_grad(params)
        slope, gain = dot(self.gradient, move), self.loss - loss
        accepted = finite & (gain > 0) & (gain >= -1e-4 * slope)
        curvature = self._remember(move, gradient - self.gradient)
        # Wolfe's conditions: too little gain shortens the move, and a slope that is still steep lengthens it.
        longer = np.where(curvature < -0.1 * slope, 2 * self.length, np.minimum(4 * self.length, 1))
        self.length = np.where(accepted, longer, self.length / 2)
        trial = Trial(self.params, self.loss, move, finite, gain, -slope, (self.gradient, gradient))
        self.params = chosen(accepted, params, self.params)
        self.gradient = chosen(accepted, gradient, self.gradient)
        self.loss = chosen(accepted, loss, self.loss)
        return endings(trial, self.tol)

    def _direction(self) -> Array:
        """The two-loop recursion, with each loop written as a triangular system."""
        products = np.triu(self.moves @ self.changes.mT)
        diagonal = diagonals(products)
        diagonal += diagonal == 0  # an empty place in the memory
        gradient = self.gradient[..., None]
        first = np.linalg.solve(products, self.moves @ gradient)
        guess = self.scale[:, None, None] * (gradient - self.changes.mT @ first)
        second = np.linalg.solve(products.mT, diagonal[..., None] * first - self.changes @ guess)
        direction: Array = -(guess + self.moves.mT @ second)[..., 0]
        return direction

    def _remember(self, move: Array, change: Array) -> Array:
        """Store the pairs that curve upwards, and return every pair's curvature."""
        curvature: Array = dot(move, change)
        steepness = dot(change, change)
        usable = curvature > 1e-10 * np.sqrt(steepness * dot(move, move))
        self.moves, self.changes = (
            np.concatenate([earlier[:, 1:], np.where(usable[:, None], latest, 0)[:, None]], axis=1)
            for earlier, latest in ((self.moves, move), (self.changes, change))
        )
        self.scale = np.where(usable, curvature / steepness, self.scale)
        return curvature

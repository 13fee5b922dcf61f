"""Differential equations, solved by networks."""

from .solution import Solution
from .solving import solve

__all__ = ["Solution", "solve"]

"""Exact Fourier analysis of a network's output, F(x) = Σ c·exp(iΩ·x)."""

from .closed_forms import closed_form as closed_form
from .counting import Ratio as Ratio
from .counting import bound as bound
from .counting import count as count
from .counting import gamma as gamma
from .limits import TooLargeError as TooLargeError

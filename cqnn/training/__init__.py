"""Training a network's parameters on data."""

from .fitting import fit
from .losses import Huber
from .result import FitResult, Progress, Restart

__all__ = ["FitResult", "Huber", "Progress", "Restart", "fit"]

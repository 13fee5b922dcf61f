"""Plots. Each draws on `ax`, or on a new figure, and returns the matplotlib axes."""

from .comparison import compare
from .curves import gamma, loss_against_depth
from .maps import prediction_map, residual_map
from .predictions import fit
from .solutions import solution
from .spectra import spectrum

__all__ = [
    "compare",
    "fit",
    "gamma",
    "loss_against_depth",
    "prediction_map",
    "residual_map",
    "solution",
    "spectrum",
]

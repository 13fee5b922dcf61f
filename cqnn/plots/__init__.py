"""Plots. Each draws on `ax`, or on a new figure, and returns the matplotlib axes."""

from .predictions import fit as fit
from .predictions import prediction_map as prediction_map
from .predictions import residual_map as residual_map

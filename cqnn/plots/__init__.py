"""Plots. Each draws on `ax`, or on a new figure, and returns the matplotlib axes."""

from .curves import gamma as gamma
from .curves import loss_against_depth as loss_against_depth
from .predictions import fit as fit
from .predictions import prediction_map as prediction_map
from .predictions import residual_map as residual_map
from .spectra import spectrum as spectrum

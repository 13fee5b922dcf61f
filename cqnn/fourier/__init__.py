"""Exact Fourier analysis of a network's output, F(x) = Σ c·exp(iΩ·x)."""

from .._support.memory import TooLargeError
from .correlations import Correlation, correlation
from .counting import Ratio, bound, closed_form, count, gamma
from .freedom import Tunability, tunability
from .harmonics import Harmonic, harmonic, power
from .listing import coefficients, spectrum
from .sampling import SampledSpectrum, count_peaks, sample_spectrum
from .series import Spectrum
from .tones import Peaks, peaks
from .unitary import Superoperator, UnitaryExpansion, superoperator, unitary_expansion

__all__ = [
    "Correlation", "Harmonic", "Peaks", "Ratio", "SampledSpectrum", "Spectrum", "Superoperator",
    "TooLargeError", "Tunability", "UnitaryExpansion", "bound", "closed_form", "coefficients", "correlation",
    "count", "count_peaks", "gamma", "harmonic", "peaks", "power", "sample_spectrum", "spectrum",
    "superoperator", "tunability", "unitary_expansion",
]  # fmt: skip

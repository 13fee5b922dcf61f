"""Exact Fourier analysis of a network's output, F(x) = Σ c·exp(iΩ·x)."""

from .._support.memory import TooLargeError as TooLargeError
from .closed_forms import closed_form as closed_form
from .counting import Ratio as Ratio
from .counting import bound as bound
from .counting import count as count
from .counting import gamma as gamma
from .freedom import Tunability as Tunability
from .freedom import tunability as tunability
from .harmonics import Harmonic as Harmonic
from .harmonics import harmonic as harmonic
from .harmonics import power as power
from .listing import coefficients as coefficients
from .listing import spectrum as spectrum
from .sampling import SampledSpectrum as SampledSpectrum
from .sampling import count_peaks as count_peaks
from .sampling import sample_spectrum as sample_spectrum
from .series import Spectrum as Spectrum
from .tones import Peaks as Peaks
from .tones import peaks as peaks
from .unitary import Superoperator as Superoperator
from .unitary import UnitaryExpansion as UnitaryExpansion
from .unitary import superoperator as superoperator
from .unitary import unitary_expansion as unitary_expansion

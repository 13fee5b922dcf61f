"""The measures by which papers compare ansätze."""

from .capacity import effective_dimension
from .ensembles import entangling_capability, expressibility
from .figures import Sampled
from .lie import lie_dimension
from .variance import Variances, gradient_variance

__all__ = [
    "Sampled",
    "Variances",
    "effective_dimension",
    "entangling_capability",
    "expressibility",
    "gradient_variance",
    "lie_dimension",
]
